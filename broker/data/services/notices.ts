import { type Failure, NOTICES_TOPIC, type Notice } from '../../../topics/services.ts';
import type { Context } from '../../context.ts';
import { writeHeaders } from '../../headers.ts';
import { Message, type Qos } from '../../message.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import { grantOf } from '../subscription.ts';
import type { Slip } from './slip.ts';

export const FAILURES: Record<Failure, string> = {
  offline: 'nobody is online at that address',
  gone: 'the instance had logged out',
  expired: 'the message expired before the instance could take it',
  rejected: 'the instance refused the message, or it is too large for it, or the rules keep it from it',
  unacknowledged: 'the instance disconnected without acknowledging the message, and may have handled it',
  unreachable: "the instance's broker was lost or cut off, and the message may have been handled",
  parked: 'the instance has disconnected, and its persistent session keeps the message until it returns',
};

export const JSON_HEADERS = writeHeaders({ isText: true, contentType: 'application/json' });

/** Tells this broker's clients what has gone wrong, whether they subscribe to that or not. */
export class Notices {
  constructor(
    private readonly context: Context,
    private readonly sessions: Sessions,
  ) {}

  /** `address` is the instance that was chosen. */
  undelivered(slip: Slip, reason: Failure, address: string | undefined): void {
    const { counters, warnings } = this.context;
    const { clientId, reliable, topic, correlation, messageId, excerpt } = slip;
    const text = FAILURES[reason];
    const sender = this.sessions.clients.get(clientId);
    counters.undelivered++;
    // Another session may have the client id by now, and another user.
    if (sender?.id === slip.session) {
      const notice: Notice = { type: 'undelivered', reason, text, topic, address, messageId, excerpt };
      this.#tell(sender, notice, reliable ? 1 : 0, correlation);
    } else if (reliable) {
      warnings.warn('undelivered', `a message to ${JSON.stringify(topic)} has no sender left to tell that ${text}`);
    }
  }

  /** At QoS 0 it goes out at once, ahead of a DISCONNECT. */
  loggedOut(session: Session, service: string, text: string): void {
    this.#tell(session, { type: 'logged-out', service, text }, session.durable ? 1 : 0, '');
  }

  #tell(session: Session, notice: Notice, qos: Qos, correlation: string): void {
    const properties = Buffer.concat([JSON_HEADERS, Buffer.from(correlation, 'latin1')]);
    const message = Message.of(NOTICES_TOPIC, Buffer.from(JSON.stringify(notice)), properties);
    const subscription = session.subscriptions.get(NOTICES_TOPIC);
    const grant = subscription && grantOf([subscription]);
    const expedited = qos > 0 && session.outlet?.answerPrefix !== undefined;
    Object.assign(message, { qos, expedited }, grant && { identifiers: grant.identifiers });
    session.deliver(message, Math.min(qos, grant?.qos ?? qos) as Qos, false, undefined);
    this.sessions.enforceLimit(session);
  }
}
