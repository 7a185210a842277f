import type { Delivery, Outcome } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Membership } from '../cluster/membership.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import type { Replica } from '../tables/record.ts';
import { Carrier } from './carrier.ts';
import { FleetingInbox } from './fleeting-inbox.ts';
import { FleetingOrigin } from './fleeting-origin.ts';
import { Lapses } from './lapses.ts';
import type { Notice } from './notices.ts';
import { ReliableInbox } from './reliable-inbox.ts';
import { ReliableOrigin } from './reliable-origin.ts';
import { Routes } from './routes.ts';

/** Both ends of this broker's streams, and the carrier between them and the network. */
export class Streams {
  readonly carrier: Carrier;
  readonly origin: ReliableOrigin;
  readonly inbox: ReliableInbox;
  readonly #lapses: Lapses;
  readonly #routes: Routes;
  readonly #fleetingOrigin: FleetingOrigin;
  readonly #fleetingInbox: FleetingInbox;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    channel: Channel,
    private readonly books: Bookkeeper,
    delivery: Delivery,
  ) {
    const { tables, directory } = books;
    const deliver: Delivery['deliver'] = (messages, mayWait) => delivery.deliver(messages, mayWait);
    const notify = (notice: Notice): void => this.carrier.notify(notice);
    this.carrier = new Carrier(context, channel, {
      parcel: (parcel) => (parcel.reliable ? this.inbox : this.#fleetingInbox).receive(parcel),
      notice: (notice) => this.#notice(notice),
    });
    this.#lapses = new Lapses(context, tables.replicas, directory, notify, (...lapse) => delivery.holdRanOut(...lapse));
    this.#routes = new Routes(context, tables, directory, this.#lapses);
    this.origin = new ReliableOrigin(context, directory, this.carrier);
    this.inbox = new ReliableInbox(context, deliver, notify);
    this.#fleetingOrigin = new FleetingOrigin(context, directory, this.carrier);
    this.#fleetingInbox = new FleetingInbox(context, directory, deliver);
  }

  publish(message: Message): Outcome {
    // A twin never joins, so what it acknowledged would reach nobody else.
    if (message.qos > 0 && this.membership.twin) return 'refused';
    const route = this.#routes.of(message.topic, message.qos > 0);
    if (route.length === 0) return 'unwanted';
    if (message.qos > 0) return this.origin.publish(message, route);
    this.#fleetingOrigin.publish(message, route);
    return 'sent';
  }

  lapsed(replica: Replica): void {
    this.#lapses.add(replica, this.origin.owes(replica.header.cluster));
  }

  tick(): void {
    if (this.books.inTouch) this.#lapses.speakForOthers();
    this.origin.tick();
    this.inbox.tick();
    this.#lapses.tick();
    this.#fleetingInbox.tick();
  }

  #notice(notice: Notice): void {
    const mine = notice.origin === this.context.self.identity;
    if (notice.type === 'announce' && !mine) this.inbox.announced(notice);
    if (notice.type === 'acknowledge' && mine) this.origin.acknowledged(notice);
    if (notice.type === 'ask' && mine) this.origin.asked(notice);
    if (notice.type === 'lapse') this.#lapses.receive(notice);
    if (notice.type === 'forget') this.books.absentees.forget({ cluster: notice.to, broker: notice.broker });
  }
}
