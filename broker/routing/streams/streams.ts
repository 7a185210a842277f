import type { Context } from '../../context.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Tables } from '../tables/tables.ts';
import type { Directory } from '../tree/directory.ts';
import { Carrier } from './carrier.ts';
import { FleetingInbox } from './fleeting-inbox.ts';
import type { Notice } from './notices.ts';
import { Origin } from './origin.ts';
import { ReliableInbox } from './reliable-inbox.ts';

/** Both ends of this broker's streams, and the carrier between them and the network. */
export class Streams {
  readonly carrier: Carrier;
  readonly origin: Origin;
  readonly reliable: ReliableInbox;
  readonly #fleeting: FleetingInbox;

  constructor(
    private readonly context: Context,
    channel: Channel,
    tables: Tables,
    directory: Directory,
    deliver: (messages: Buffer) => void,
  ) {
    this.carrier = new Carrier(context, channel, {
      parcel: (parcel) => (parcel.reliable ? this.reliable : this.#fleeting).receive(parcel),
      notice: (notice) => this.#notice(notice),
    });
    this.origin = new Origin(context, tables, directory, this.carrier);
    this.reliable = new ReliableInbox(context, deliver, (notice) => this.carrier.notify(notice));
    this.#fleeting = new FleetingInbox(context, deliver);
  }

  tick(): void {
    this.origin.tick();
    this.reliable.tick();
    this.#fleeting.tick();
  }

  #notice(notice: Notice): void {
    const mine = notice.origin === this.context.self.identity;
    if (notice.type === 'announce' && !mine) this.reliable.announced(notice);
    if (notice.type === 'acknowledge' && mine) this.origin.acknowledged(notice);
    if (notice.type === 'ask' && mine) this.origin.asked(notice);
  }
}
