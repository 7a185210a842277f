import { CONTROL, encodeControl, FLEETING, type FrameKind, RELIABLE } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import type { Peer } from '../tree/peer.ts';
import type { Peers } from '../tree/peers.ts';
import type { Notice, Relayed } from './notices.ts';
import { countMessages, delivers, encodeParcel, type Parcel, type Stop } from './parcel.ts';
import { trackOf } from './tracks.ts';

/** What has waited this long for a link is dropped. Repair brings all that matters. */
const MAX_WAIT_MS = 10_000;
const MAX_WAITING_BYTES = 64 * 2 ** 20;
/** What waiting costs beyond the messages. */
const DEPARTURE_BYTES = 512;
/** Members that miss the same messages ask at about the same time, and one answer is multicast to all. */
export const SAME_ASK_MS = 300;
/** A member may still ask for a page while its representative is passing it on. */
const CROSSED_ASK_MS = 1000;

/** An announcement must not overtake the parcels that it counts, or they would be asked for again. */
export function kindOf(item: Notice | Parcel): FrameKind {
  if ('runs' in item) return item.reliable ? RELIABLE : FLEETING;
  return item.type === 'announce' || item.type === 'pulled' ? RELIABLE : CONTROL;
}

/** Flows take turns. Each track of each origin is one. */
export function flowOf(item: Notice | Parcel): string {
  const track = 'stream' in item ? trackOf(item.stream) : item.type === 'announce' ? item.track : undefined;
  return track ? `${item.origin}.${track}` : item.origin;
}

/** The same for each sending of a parcel, and different for each page of each stream. */
export function keyOf({ stream, runs }: Parcel): string {
  return pageKey(stream, runs[0]?.stops.find(delivers));
}

function pageKey(stream: string, stop: Stop | undefined): string {
  return `${stream} ${stop?.cluster} ${stop?.first}`;
}

export interface Departure {
  load: Parcel | Relayed;
  /** It came from another cluster. */
  passing: boolean;
  sinceMs: number;
}

/** Puts parcels and notices on links, and keeps those whose link is still being dialled. */
export class Departures {
  readonly #waiting = new Map<string, { departures: Departure[]; bytes: number }>();

  constructor(
    private readonly context: Context,
    private readonly peers: Peers,
  ) {}

  add(cluster: string, departure: Departure): void {
    const peer = this.peers.get(cluster);
    const { load, passing } = departure;
    peer.inService = true;
    if (!peer.link) this.#keep(peer, departure);
    else if ('runs' in load) this.#sendParcel(peer, load, passing);
    else this.#sendNotice(peer, load);
  }

  linkUp(cluster: string): void {
    for (const departure of this.#take(cluster)) this.add(cluster, departure);
  }

  /** Takes back what waits for any of those clusters. */
  recall(hopeless: (cluster: string) => boolean): Departure[] {
    return [...this.#waiting.keys()].filter(hopeless).flatMap((cluster) => this.#take(cluster));
  }

  tick(): void {
    const stale = ({ sinceMs }: Departure): boolean => this.context.wheel.nowMs - sinceMs > MAX_WAIT_MS;
    for (const [cluster, queue] of this.#waiting) {
      const fresh = queue.departures.findIndex((departure) => !stale(departure));
      for (const { load } of queue.departures.splice(0, fresh < 0 ? queue.departures.length : fresh)) {
        queue.bytes -= bytesOf(load);
        this.drop(load);
      }
      if (queue.departures.length > 0) this.peers.get(cluster).connect();
      else this.#waiting.delete(cluster);
    }
  }

  drop(load: Parcel | Relayed): void {
    if ('runs' in load && !load.reliable) this.context.counters.dropped += countMessages(load);
  }

  #keep(peer: Peer, departure: Departure): void {
    const queue = this.#waiting.get(peer.cluster) ?? { departures: [], bytes: 0 };
    if (queue.departures.length === 0) peer.connect();
    this.#waiting.set(peer.cluster, queue);
    if (queue.bytes >= MAX_WAITING_BYTES) this.drop(departure.load);
    else {
      queue.departures.push(departure);
      queue.bytes += bytesOf(departure.load);
    }
  }

  #take(cluster: string): Departure[] {
    const departures = this.#waiting.get(cluster)?.departures ?? [];
    this.#waiting.delete(cluster);
    return departures;
  }

  #sendParcel(peer: Peer, parcel: Parcel, passing: boolean): void {
    const { counters } = this.context;
    const sent = this.#put(peer, parcel);
    const count = sent ? countMessages(parcel) : 0;
    if (!sent) this.drop(parcel);
    counters.copiesSent += count;
    if (passing) counters.copiesRelayed += count;
    if (parcel.repair) counters.copiesForRepair += count;
  }

  /** On a slow link a page of repair, or a long parcel, is asked for before it has crossed, and must cross only once. */
  #put(peer: Peer, parcel: Parcel): boolean {
    const { stream, runs, reliable, repair } = parcel;
    const frame = encodeParcel(parcel);
    const flow = flowOf(parcel);
    // Its origin has lanes, and another's alarm may come at any time.
    if (flow !== parcel.origin) peer.link?.keepQueueShort();
    if (repair) return peer.sendOnce(frame, flow, passage(parcel, keyOf(parcel)), CROSSED_ASK_MS);
    if (!reliable || frame.length <= (peer.link?.windowBytes ?? 0)) return peer.send(frame, kindOf(parcel), flow);
    const keys = runs.flatMap(({ stops }) =>
      stops.filter(delivers).map((stop) => passage(parcel, pageKey(stream, stop))),
    );
    return peer.sendFor(frame, flow, keys, CROSSED_ASK_MS);
  }

  #sendNotice(peer: Peer, relayed: Relayed): void {
    const { notice, path } = relayed;
    const flow = flowOf(notice);
    // No answer can come before the long frame that is arriving, which is likely to be the answer.
    if (notice.type === 'ask' && (peer.link?.arrivingMsOf(flow) ?? 0) > SAME_ASK_MS) return;
    const frame = encodeControl(path.length > 0 ? relayed : notice);
    if (notice.type === 'announce') peer.sendOnce(frame, flow, passage(relayed, `${flow} ${notice.to}`), 0);
    else if (notice.type === 'pulled') peer.sendOnce(frame, flow, passage(relayed, notice.ticket), 0);
    else peer.send(frame, kindOf(notice), flow);
  }
}

/** What a detour brings to a link again is no repetition, and must not be dropped as one. */
function passage({ detoursLeft }: Parcel | Relayed, key: string): string {
  return `${detoursLeft} ${key}`;
}

function bytesOf(load: Parcel | Relayed): number {
  if ('runs' in load) return load.runs.reduce((sum, { messages }) => sum + messages.length, DEPARTURE_BYTES);
  return DEPARTURE_BYTES + (load.notice.type === 'pulled' ? load.notice.attachment.bytes.length : 0);
}
