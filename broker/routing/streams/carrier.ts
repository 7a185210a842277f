import { encodeControl } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import type { Channel } from '../cluster/channel.ts';
import { flowOf, kindOf } from './departures.ts';
import { type Branch, type Gateway, NO_BRANCHES } from './gateway.ts';
import type { Notice } from './notices.ts';
import { countMessages, delivers, encodeParcel, type Parcel, PROBE, restrict } from './parcel.ts';

/** How a parcel went through this broker. */
export interface Passage {
  /** The cluster that sent it, unless it came over the LAN or began here. */
  from: string | undefined;
  onward: readonly Branch[];
}

export interface Recipient {
  /** Each run has one stop, which is this cluster. */
  parcel(parcel: Parcel): void;
  notice(notice: Notice): void;
  probe(parcel: Parcel, passage: Passage): void;
}

/** Moves parcels and notices one step: over the LAN channel, through the gateway, or to this broker itself. */
export class Carrier {
  /** Only the representative has one. */
  gateway: Gateway | undefined;

  constructor(
    private readonly context: Context,
    private readonly channel: Channel,
    private readonly recipient: Recipient,
  ) {}

  /** From this broker's origin. A member multicasts once, for its fellow members and the representative alike. */
  send(parcel: Parcel): void {
    this.#multicast(this.gateway ? this.#local(parcel) : parcel);
    this.#passed(parcel, undefined, this.gateway?.send(this.#remote(parcel)));
  }

  fromMember(parcel: Parcel): void {
    this.#passed(parcel, undefined, this.gateway?.send(this.#remote(parcel)));
    this.#take(this.#local(parcel));
  }

  fromCluster(cluster: string, parcel: Parcel): void {
    const local = this.#local(parcel);
    this.context.counters.copiesReceived += countMessages(parcel);
    this.#passed(parcel, cluster, this.gateway?.relay(this.#remote(parcel)));
    if (parcel.addressee !== this.context.self.identity) this.#multicast(local);
    this.#take(local);
  }

  /** From this broker's origin or inbox. */
  notify(notice: Notice): void {
    if (this.gateway && notice.to !== this.context.self.cluster) this.gateway.notify(notice);
    else this.channel.send(encodeControl(notice), kindOf(notice), flowOf(notice));
  }

  noticeFromMember(notice: Notice): void {
    if (notice.to === this.context.self.cluster) this.recipient.notice(notice);
    else this.gateway?.notify(notice);
  }

  noticeFromCluster(notice: Notice): void {
    const { self } = this.context;
    if (notice.to !== self.cluster) return;
    const forRepresentative = notice.type === 'pull' || notice.type === 'echo';
    if (notice.origin !== self.identity && !forRepresentative) this.notify(notice);
    this.recipient.notice(notice);
  }

  #passed(parcel: Parcel, from: string | undefined, onward = NO_BRANCHES): void {
    if (parcel.addressee === PROBE) this.recipient.probe(parcel, { from, onward });
  }

  #local(parcel: Parcel): Parcel {
    return restrict(parcel, (stop) => stop.cluster === this.context.self.cluster && delivers(stop));
  }

  #remote(parcel: Parcel): Parcel {
    return restrict(parcel, ({ cluster }) => cluster !== this.context.self.cluster);
  }

  #take(parcel: Parcel): void {
    if (parcel.runs.length > 0 && parcel.origin !== this.context.self.identity) this.recipient.parcel(parcel);
  }

  #multicast(parcel: Parcel): void {
    if (parcel.runs.length === 0 || !this.channel.heard) return;
    const queued = this.channel.send(encodeParcel(parcel), kindOf(parcel), flowOf(parcel));
    if (!queued && !parcel.reliable) this.context.counters.dropped += countMessages(parcel);
  }
}
