import { Extension, TRANSACTION_TOPIC } from '../../../topics/extensions.ts';
import { isTooDeep } from '../../../topics/filters.ts';
import { isService } from '../../../topics/services.ts';
import { MalformedError } from '../../../wire/bytes.ts';
import type { Outcome } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import { readTrail, TRAIL } from '../bridges/trail.ts';
import type { Data } from '../data.ts';
import { mayPublish, noteDenial } from '../rights.ts';
import type { Session } from '../session.ts';
import { Acknowledgements } from './acknowledgements.ts';
import { PUBACK, PUBCOMP, PUBREC, PUBREL, Reason, type Version, Violation } from './codes.ts';
import { RECEIVE_MAXIMUM } from './handshake.ts';
import { writeAcknowledgement } from './hot-packets.ts';
import { type Instructions, obey } from './instructions.ts';
import type { Line } from './line.ts';
import { type Part, readTransaction } from './transaction.ts';
import type { VisitingBridge } from './visiting-bridge.ts';

const REASONS = {
  unwanted: Reason.noMatchingSubscribers,
  sent: Reason.success,
  stored: Reason.success,
  unordered: Reason.success,
  refused: Reason.quotaExceeded,
  denied: Reason.notAuthorized,
  invalid: Reason.topicNameInvalid,
  unintelligible: Reason.implementationSpecific,
};

type Fault = 'denied' | 'invalid' | 'unintelligible';

/** Handles one connected client's PUBLISH packets, and the acknowledgements of both directions. */
export class Publishing {
  readonly acknowledgements: Acknowledgements;
  /**
   * QoS 2 messages of this connection that are not released. QoS 1 is slowed instead of counted: it is unacknowledged
   * only while the broker syncs, and widely used clients pay no heed to the Receive Maximum.
   */
  #unreleased = 0;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
    private readonly session: Session,
    private readonly line: Line,
    private readonly version: Version,
    private readonly visitingBridge: VisitingBridge | undefined,
  ) {
    this.acknowledgements = new Acknowledgements(context, line, data.routing.ordered);
  }

  /** A `deferred` packet has not been answered, and must be handled again. */
  publish(message: Message, packetId: number, instructions: Instructions | undefined): Outcome | Fault {
    const { session, version } = this;
    const { qos } = message;
    const earlier = qos === 2 ? session.outcomeOf(packetId) : undefined;
    const repeated = earlier !== undefined;
    // [MQTT-3.3.4-7]
    if (this.#unreleased >= RECEIVE_MAXIMUM && qos > 0 && version === 5 && !repeated) {
      throw new Violation(Reason.receiveMaximumExceeded, `it has over ${RECEIVE_MAXIMUM} messages unacknowledged`);
    }
    // The first copy may still be on its way to the disk, and its answer may have been lost.
    const outcome = !repeated ? this.#take(message, instructions) : earlier === 'sent' ? 'stored' : earlier;
    if (qos === 0 || outcome === 'deferred') return outcome;
    if (outcome === 'refused' && version < 5) {
      throw new Violation(Reason.quotaExceeded, `there is no room for its message to ${JSON.stringify(message.topic)}`);
    }
    const awaitsRelease = qos === 2 && REASONS[outcome] < Reason.failure;
    if (awaitsRelease) session.markReceived(packetId, outcome as Outcome);
    if (awaitsRelease && !repeated) this.#unreleased++;
    const stored = outcome === 'stored' || (awaitsRelease && session.durable);
    const out = outcome === 'unordered' ? this.acknowledgements.onceOrdered() : this.acknowledgements.next(stored);
    writeAcknowledgement(out, qos === 1 ? PUBACK : PUBREC, packetId, REASONS[outcome], version);
    return outcome;
  }

  acknowledgement(type: number, packetId: number, reason: number): void {
    const { session, version, line } = this;
    if (type === PUBREL) {
      const answer = session.markReleased(packetId) ? Reason.success : Reason.packetIdentifierNotFound;
      if (answer === Reason.success && this.#unreleased > 0) this.#unreleased--;
      // After PUBCOMP the client uses the id again, and a broker that had forgotten the release would drop that message.
      writeAcknowledgement(this.acknowledgements.behindDisk(session.durable), PUBCOMP, packetId, answer, version);
    } else if (type !== PUBREC || reason >= Reason.failure) {
      const answer = type === PUBACK ? 'taken' : type === PUBREC ? 'declined' : 'completed';
      session.backlog?.of(packetId)?.answered(packetId, answer, type !== PUBCOMP && reason >= Reason.failure);
    } else if (!session.backlog?.of(packetId)?.received(packetId)) {
      writeAcknowledgement(line.now, PUBREL, packetId, Reason.packetIdentifierNotFound, version);
    }
  }

  #take(message: Message, instructions: Instructions | undefined): Outcome | Fault {
    if (message.special && message.topic === TRANSACTION_TOPIC) return this.#commit(message);
    const { visitingBridge } = this;
    if (visitingBridge?.absorbs(message) || (instructions && this.#hasLooped(message, instructions))) return 'sent';
    const outcome = this.#prepare(message, instructions) ?? this.data.distributor.publish(message, this.session);
    if (outcome === 'stored' || outcome === 'unordered') visitingBridge?.published(message);
    const unsaid = outcome === 'unwanted' && message.postmark && (message.qos === 0 || this.version < 5);
    if (unsaid) this.data.services.post.bounce(message, 'offline');
    return outcome;
  }

  /** It has left this network by a bridge. */
  #hasLooped(message: Message, instructions: Instructions): boolean {
    const trail = readTrail(instructions.get(TRAIL), message.topic, message.payload);
    if (!trail.some((name) => this.data.routing.site.knows(name))) return false;
    this.context.counters.looped++;
    return true;
  }

  #commit(transaction: Message): Outcome | Fault {
    let parts: Part[];
    try {
      parts = readTransaction(transaction, this.context);
    } catch (error) {
      if (!(error instanceof MalformedError || error instanceof Violation)) throw error;
      return this.#misunderstand(`a transaction: ${error.message}`);
    }
    for (const { message, instructions } of parts) {
      const fault = this.#prepare(message, instructions);
      if (fault) return fault;
    }
    return this.data.distributor.publishAll(
      parts.map(({ message }) => message),
      this.session,
    );
  }

  /** Before MQTT 5 a denied message is acknowledged, since its client would only send it again [MQTT-3.3.5-2]. */
  #prepare(message: Message, instructions: Instructions | undefined): Fault | undefined {
    const { session, context } = this;
    const { services } = this.data;
    const { topic } = message;
    if (isTooDeep(topic)) return this.#invalid(message, 'its topic has too many levels');
    const addressed = message.special && isService(topic);
    if (addressed && !services.destinationOf(topic))
      return this.#invalid(message, 'its topic is not the address of a service');
    if (!mayPublish(session.permit, topic)) return this.#deny(topic, '');
    const unsigned = addressed && services.post.sign(message, session, instructions?.get(Extension.as));
    if (unsigned) return this.#deny(topic, `: ${unsigned}`);
    const unclear = instructions && obey(instructions, message, context.calendar.nowMs);
    return unclear ? this.#misunderstand(`a message: its ${unclear} is not a whole number of milliseconds`) : undefined;
  }

  #invalid({ qos }: Message, why: string): Fault {
    if (qos > 0 && this.version === 5) return 'invalid';
    throw new Violation(Reason.topicNameInvalid, why);
  }

  #deny(topic: string, why: string): Fault {
    const { name } = this.session;
    noteDenial(this.context, name, `${name} may not publish to ${JSON.stringify(topic)}${why}`);
    return 'denied';
  }

  #misunderstand(what: string): Fault {
    const { name } = this.session;
    if (this.version < 5) throw new Violation(Reason.implementationSpecific, `cannot take ${what}`);
    this.context.warnings.warn(`unintelligible ${name}`, `refusing ${name} ${what}`);
    return 'unintelligible';
  }
}
