import { isUnder } from '../../../topics/filters.ts';
import { MatchCache } from '../../../topics/match-cache.ts';
import { type Destination, destinationOf, PRESENCE_ROOT } from '../../../topics/services.ts';
import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { ClientsTable } from '../clients-table.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import type { Subscription } from '../subscription.ts';
import type { Target } from '../target.ts';
import { filterRefusal, type Refusal, serviceOf } from './admission.ts';
import { Logins } from './logins.ts';
import { Notices } from './notices.ts';
import { Post } from './post.ts';
import { PresenceTopics } from './presence.ts';
import { Reception } from './reception.ts';
import { Reports } from './reports.ts';
import { Tracker } from './tracker.ts';

/** Wires together what named services need on the side of the clients. */
export class Services {
  readonly logins: Logins;
  readonly post: Post;
  readonly tracker: Tracker;
  readonly reports: Reports;
  readonly presence: PresenceTopics;
  readonly reception: Reception;
  readonly #destinations = new MatchCache((topic) => [destinationOf(topic)] as const);

  constructor(
    context: Context,
    routing: Routing,
    table: ClientsTable,
    sessions: Sessions,
    deliver: (message: Message, target: Target) => void,
  ) {
    const notices = new Notices(context, sessions);
    this.logins = new Logins(context, routing.services, table, notices);
    this.tracker = new Tracker(context, routing, notices);
    this.reports = new Reports(context, routing, (report) => this.tracker.reported(report));
    this.reception = new Reception(context, sessions, this.logins, this.reports, this.destinationOf);
    this.post = new Post(context, routing, this.logins, this.reception, this.tracker, notices, this.destinationOf);
    this.presence = new PresenceTopics(context, routing.services, table, deliver);
  }

  /** Each message's address is read several times. */
  readonly destinationOf = (topic: string): Destination | undefined => this.#destinations.get(topic)[0];

  /** From another broker: a message to a service, or a report on some. */
  receive(message: Message): void {
    const address = this.reception.addressHere(message);
    if (address === undefined) return;
    if (message.postmark) this.reception.take(message, address, true);
    else this.reports.receive(message);
  }

  /** For a filter that is of services. */
  refusal(session: Session, filter: string, subscription: Subscription): Refusal | undefined {
    const service = serviceOf(filter);
    return (
      filterRefusal(session, filter, subscription) ?? (service ? this.logins.refusal(session, service) : undefined)
    );
  }

  resumed(session: Session): void {
    for (const [filter, subscription] of session.subscriptions) {
      if (filter[0] !== '$') continue;
      const service = serviceOf(filter);
      if (service) this.logins.resume(session, service, subscription);
      else if (isUnder(PRESENCE_ROOT, filter)) this.presence.replay(session, filter);
    }
  }

  disconnected(session: Session): void {
    this.logins.disconnected(session);
    this.reception.disconnected(session);
  }

  tick(): void {
    this.logins.tick();
    this.reports.flush();
    this.tracker.tick();
    this.presence.tick();
  }
}
