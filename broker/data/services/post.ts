import { type Destination, EVERYWHERE, GUEST, HERE } from '../../../topics/services.ts';
import type { Obstacle, Outcome, Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { type Message, NO_PICKS, type Pick } from '../../message.ts';
import type { Postmark } from '../../postmark.ts';
import type { Session } from '../session.ts';
import { fitsAddress } from './admission.ts';
import type { Logins } from './logins.ts';
import type { Notices } from './notices.ts';
import type { Reception } from './reception.ts';
import { slipOf } from './slip.ts';
import type { Tracker } from './tracker.ts';

/** Sends what is published to services at this broker. A message is signed, then addressed, then sent. */
export class Post {
  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly logins: Logins,
    private readonly reception: Reception,
    private readonly tracker: Tracker,
    private readonly notices: Notices,
    private readonly destinationOf: (topic: string) => Destination | undefined,
  ) {}

  /** A door says who has sent it, and `as` which service. Gives what is wrong with that, if anything is. */
  sign(message: Message, session: Session, as: string | undefined): string | undefined {
    const login = as === undefined ? this.logins.oldestOf(session) : this.logins.get(as, session.clientId);
    if (!login && as !== undefined) return `it is not logged in as ${JSON.stringify(as)}`;
    if (!login && !fitsAddress(session)) return 'its client id is too long for an address';
    if (!login) this.reception.guests.add(session);
    message.postmark = this.#postmark(login?.service ?? GUEST, session.clientId, session.id);
    return undefined;
  }

  /** Gives the message its picks, and says what keeps it from being sent now, unless it has been `admitted`. */
  address(message: Message, admitted: boolean): Obstacle | undefined {
    // A will gets no second try if its client is back.
    const picks = this.#choose(message.topic, !admitted && !message.will);
    if (picks === 'deferred') return picks;
    message.postmark ??= this.#postmark(GUEST, '', 0);
    Object.assign(message, { picks: picks.length > 0 ? picks : NO_PICKS, groupsOnly: true, retain: false });
    if (admitted || message.qos === 0) return undefined;
    for (const pick of picks) {
      const obstacle = this.tracker.obstacle(message, pick);
      if (obstacle) return obstacle;
    }
    return this.#lacksDisk(message) ?? this.routing.obstacle(message);
  }

  send(message: Message): Outcome {
    const { picks, qos } = message;
    this.context.counters.published++;
    if (picks === NO_PICKS) return 'unwanted';
    if (qos > 0) this.tracker.follow(message);
    const logged = this.routing.publish(message, true) === 'stored';
    const address = this.reception.addressHere(message);
    const queued = address !== undefined && this.reception.take(message, address, logged);
    return logged || queued ? 'stored' : 'sent';
  }

  /** For one that was not sent, where no acknowledgement says so. */
  bounce(message: Message, reason: 'offline' | 'expired'): void {
    this.notices.undelivered(slipOf(message), reason, undefined);
  }

  #choose(topic: string, mayWait: boolean): Pick[] | 'deferred' {
    const destination = this.destinationOf(topic);
    if (!destination) return [];
    if (!this.routing.isLocal(topic)) return this.routing.services.choose(destination, mayWait);
    const { cluster = HERE } = destination;
    const mayBeHere = cluster === HERE || cluster === EVERYWHERE || cluster === this.context.self.cluster;
    return mayBeHere ? this.routing.services.choose({ ...destination, cluster: HERE }, mayWait) : [];
  }

  #lacksDisk(message: Message): Obstacle | undefined {
    const { store, warnings } = this.context;
    const session = this.reception.storingSession(message);
    if (!session || session.backlogBytes + message.bytes <= store.spareBytes) return undefined;
    warnings.warn(`room ${session.name}`, `refusing messages for ${session.name}: ${store.shortage}`);
    return 'refused';
  }

  #postmark(service: string, clientId: string, session: number): Postmark {
    const { cluster, identity: broker } = this.context.self;
    return { service, cluster, broker, clientId, session, ticket: 0 };
  }
}
