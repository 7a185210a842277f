import type { Outcome } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Tables } from '../tables/tables.ts';
import type { Directory } from '../tree/directory.ts';
import { Carrier } from './carrier.ts';
import { FleetingInbox } from './fleeting-inbox.ts';
import { FleetingOrigin } from './fleeting-origin.ts';
import type { Notice } from './notices.ts';
import { ReliableInbox } from './reliable-inbox.ts';
import { ReliableOrigin } from './reliable-origin.ts';
import { Routes } from './routes.ts';

/** Both ends of this broker's streams, and the carrier between them and the network. */
export class Streams {
  readonly carrier: Carrier;
  readonly origin: ReliableOrigin;
  readonly inbox: ReliableInbox;
  readonly #routes: Routes;
  readonly #fleetingOrigin: FleetingOrigin;
  readonly #fleetingInbox: FleetingInbox;

  constructor(
    private readonly context: Context,
    channel: Channel,
    tables: Tables,
    directory: Directory,
    deliver: (messages: Buffer) => void,
  ) {
    this.carrier = new Carrier(context, channel, {
      parcel: (parcel) => (parcel.reliable ? this.inbox : this.#fleetingInbox).receive(parcel),
      notice: (notice) => this.#notice(notice),
    });
    this.#routes = new Routes(context, tables, directory);
    this.origin = new ReliableOrigin(context, directory, this.carrier);
    this.inbox = new ReliableInbox(context, deliver, (notice) => this.carrier.notify(notice));
    this.#fleetingOrigin = new FleetingOrigin(context, directory, this.carrier);
    this.#fleetingInbox = new FleetingInbox(context, directory, deliver);
  }

  publish(message: Message): Outcome {
    const route = this.#routes.of(message.topic, message.qos > 0);
    if (route.length === 0) return 'unwanted';
    if (message.qos > 0) return this.origin.publish(message, route) ? 'stored' : 'refused';
    this.#fleetingOrigin.publish(message, route);
    return 'sent';
  }

  tick(): void {
    this.origin.tick();
    this.inbox.tick();
    this.#fleetingInbox.tick();
  }

  #notice(notice: Notice): void {
    const mine = notice.origin === this.context.self.identity;
    if (notice.type === 'announce' && !mine) this.inbox.announced(notice);
    if (notice.type === 'acknowledge' && mine) this.origin.acknowledged(notice);
    if (notice.type === 'ask' && mine) this.origin.asked(notice);
  }
}
