import { CONTROL, encodeControl, FLEETING, type FrameKind, RELIABLE } from '../../../wire/frames.ts';
import type { Context } from '../../context.ts';
import type { Directory } from '../tree/directory.ts';
import type { Peers } from '../tree/peers.ts';
import { branches } from './fan-out.ts';
import type { Acknowledge, Notice } from './notices.ts';
import { countMessages, encodeParcel, type Parcel, type Run, type Stop } from './parcel.ts';

/** Members that miss the same messages ask at about the same time, and one answer is multicast to all. */
const SAME_ASK_MS = 300;
/** A member may still ask for a page while its representative is passing it on. */
const CROSSED_ASK_MS = 1000;

/** An announcement must not overtake the parcels that it counts, or they would be asked for again. */
export function kindOf(item: Notice | Parcel): FrameKind {
  if ('runs' in item) return item.reliable ? RELIABLE : FLEETING;
  return item.type === 'announce' || item.type === 'pulled' ? RELIABLE : CONTROL;
}

/** The representative's way out to other clusters. It holds nothing that matters, and may die at any time. */
export class Gateway {
  readonly #acknowledgements = new Map<string, Acknowledge>();
  readonly #askedAtMs = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly peers: Peers,
  ) {}

  /** Sends each branch of the parcel's fan-out trees to its head. */
  forward(parcel: Parcel, relayed: boolean): void {
    const { counters } = this.context;
    const byHead = new Map<string, Run[]>();
    for (const run of parcel.runs) {
      for (const stops of branches(run.stops, parcel.fanOut)) {
        const { cluster } = stops[0] as Stop;
        const runs = byHead.get(cluster) ?? [];
        runs.push({ ...run, stops });
        byHead.set(cluster, runs);
      }
    }
    for (const [cluster, runs] of byHead) {
      const part = { ...parcel, hopsLeft: parcel.hopsLeft - 1, runs };
      const count = countMessages(part);
      if (parcel.hopsLeft > 0 && this.#sendParcel(cluster, part)) {
        counters.copiesSent += count;
        if (relayed) counters.copiesRelayed += count;
        if (parcel.repair) counters.copiesForRepair += count;
      } else if (!parcel.reliable) counters.dropped += count;
    }
  }

  /** The members' acknowledgements and requests are merged on the way. */
  notify(notice: Notice): void {
    if (notice.type === 'acknowledge') {
      this.#merge(notice);
      return;
    }
    if (notice.type === 'ask') {
      const key = `${notice.stream} ${notice.after}`;
      if (this.#askedAtMs.has(key)) return;
      this.#askedAtMs.set(key, this.context.wheel.nowMs);
    }
    this.#send(notice);
  }

  tick(): void {
    for (const acknowledgement of this.#acknowledgements.values()) this.#send(acknowledgement);
    this.#acknowledgements.clear();
    for (const [key, atMs] of this.#askedAtMs)
      if (this.context.wheel.nowMs - atMs >= SAME_ASK_MS) this.#askedAtMs.delete(key);
  }

  #merge(notice: Acknowledge): void {
    const merged = this.#acknowledgements.get(notice.origin) ?? { ...notice, cursors: [] };
    this.#acknowledgements.set(notice.origin, merged);
    for (const { stream, cursor, brokers } of notice.cursors) {
      const same = merged.cursors.find((entry) => entry.stream === stream && entry.cursor === cursor);
      if (same) same.brokers = [...new Set([...same.brokers, ...brokers])];
      else merged.cursors.push({ stream, cursor, brokers });
    }
  }

  /** On a slow link a page of repair is asked for many times before it has crossed, and must cross only once. */
  #sendParcel(cluster: string, parcel: Parcel): boolean {
    const peer = this.peers.get(cluster);
    if (!parcel.repair) return peer.send(encodeParcel(parcel), kindOf(parcel));
    return peer.sendOnce(encodeParcel(parcel), `${parcel.stream} ${parcel.runs[0]?.stops[0]?.first}`, CROSSED_ASK_MS);
  }

  #send(notice: Notice): void {
    if (!this.directory.reachable(notice.to)) return;
    const peer = this.peers.get(notice.to);
    // No answer can come before the long frame that is arriving, which is likely to be the answer.
    if (notice.type === 'ask' && (peer.link?.arrivingMs ?? 0) > SAME_ASK_MS) return;
    if (notice.type === 'announce') peer.sendOnce(encodeControl(notice), notice.origin, 0);
    else if (notice.type === 'pulled') peer.sendOnce(encodeControl(notice), notice.ticket, 0);
    else peer.send(encodeControl(notice), kindOf(notice));
  }
}
