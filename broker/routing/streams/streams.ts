import type { Delivery, Obstacle, Outcome, TrackRouting } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Membership } from '../cluster/membership.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import type { Replica } from '../tables/record.ts';
import { Carrier, type Recipient } from './carrier.ts';
import { FleetingInbox } from './fleeting-inbox.ts';
import { FleetingOrigin } from './fleeting-origin.ts';
import { Lapses } from './lapses.ts';
import type { Notice, Position } from './notices.ts';
import type { Parcel } from './parcel.ts';
import { ReliableInbox } from './reliable-inbox.ts';
import { ReliableOrigin } from './reliable-origin.ts';
import { type Route, Routes } from './routes.ts';
import { Tracks } from './tracks.ts';

interface StreamsListener extends Pick<Delivery, 'deliver' | 'holdRanOut'>, Pick<Recipient, 'probe'> {
  /** A parcel has been taken. */
  progressed(): void;
  /** Every notice for this cluster. */
  notice(notice: Notice): void;
  /** A parcel that is in no stream. */
  letter(parcel: Parcel): void;
}

/** Both ends of this broker's streams, and the carrier between them and the network. */
export class Streams implements TrackRouting {
  readonly carrier: Carrier;
  readonly origin: ReliableOrigin;
  readonly inbox: ReliableInbox;
  readonly #tracks: Tracks;
  readonly #lapses: Lapses;
  readonly #routes: Routes;
  readonly #fleetingOrigin: FleetingOrigin;
  readonly #fleetingInbox: FleetingInbox;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    channel: Channel,
    private readonly books: Bookkeeper,
    private readonly listener: StreamsListener,
  ) {
    const { tables, directory } = books;
    const { deliver, holdRanOut } = listener;
    const notify = (notice: Notice): void => this.carrier.notify(notice);
    this.carrier = new Carrier(context, channel, {
      parcel: (parcel) => {
        if (parcel.addressee !== undefined) return listener.letter(parcel);
        (parcel.reliable ? this.inbox : this.#fleetingInbox).receive(parcel);
        listener.progressed();
      },
      notice: (notice) => this.#notice(notice),
      probe: listener.probe,
    });
    this.#lapses = new Lapses(context, tables.replicas, directory, notify, holdRanOut);
    this.#routes = new Routes(context, tables, directory, this.#lapses);
    this.#tracks = new Tracks(context.store);
    this.origin = new ReliableOrigin(context, directory, this.carrier, this.#tracks);
    this.inbox = new ReliableInbox(context, deliver, notify);
    this.#fleetingOrigin = new FleetingOrigin(context, directory, this.carrier, this.#tracks);
    this.#fleetingInbox = new FleetingInbox(context, directory, deliver);
  }

  obstacle(message: Message): Obstacle | undefined {
    return this.#obstacle(message, this.#routes.of(message));
  }

  publish(message: Message, admitted: boolean): Outcome {
    const route = this.#routes.of(message);
    const obstacle = admitted ? undefined : this.#obstacle(message, route);
    if (obstacle || route.length === 0) return obstacle ?? 'unwanted';
    (message.qos > 0 ? this.origin : this.#fleetingOrigin).publish(message, route);
    return message.qos > 0 ? 'stored' : 'sent';
  }

  assign(rules: string[]): number[] {
    this.origin.flush();
    this.#fleetingOrigin.across(() => this.#tracks.assign(rules));
    return this.#tracks.numbers;
  }

  loggedBytes(tracks: ReadonlySet<number>): number {
    return this.origin.log.bytesOn((track) => tracks.has(track));
  }

  staysBehind(track: number, earlier: number): boolean {
    const tracks = this.#tracks;
    if (tracks.follows(track, earlier)) return true;
    this.origin.flush();
    return this.origin.log.bytesOn((other) => tracks.follows(tracks.resolve(earlier), other)) === 0;
  }

  /** Whether its messages would go to any other broker. */
  isWanted(message: Message): boolean {
    return this.#routes.of(message).length > 0;
  }

  /** How far this broker's streams to a cluster have come. */
  positions(cluster: string): Position[] {
    return [...this.origin.position(cluster), ...this.#fleetingOrigin.position(cluster)];
  }

  hasReached(position: Position): boolean {
    const inbox = position.reliable ? this.inbox : this.#fleetingInbox;
    return position.origin === this.context.self.identity || inbox.hasReached(position);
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

  #obstacle(message: Message, route: Route): Obstacle | undefined {
    if (message.qos === 0) return undefined;
    // A twin never joins, so what it acknowledged would reach nobody else.
    if (this.membership.twin) return 'refused';
    return route.length === 0 ? undefined : this.origin.obstacle(message, route);
  }

  #notice(notice: Notice): void {
    const mine = notice.origin === this.context.self.identity;
    if (notice.type === 'announce' && !mine) this.inbox.announced(notice);
    if (notice.type === 'acknowledge' && mine) this.origin.acknowledged(notice);
    if (notice.type === 'ask' && mine) this.origin.asked(notice);
    if (notice.type === 'lapse') this.#lapses.receive(notice);
    if (notice.type === 'forget') this.books.absentees.forget({ cluster: notice.to, broker: notice.broker });
    this.listener.notice(notice);
  }
}
