import { oncePerTurn } from '../../../wire/clock.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import { highestSerial } from '../cluster/ids.ts';
import type { Directory } from '../tree/directory.ts';
import { Batch } from './batch.ts';
import type { Carrier } from './carrier.ts';
import type { Position } from './notices.ts';
import { newParcel, SCATTERED_MS, type Stop } from './parcel.ts';
import type { Route } from './routes.ts';
import { streamId, type Tracks } from './tracks.ts';

/** Relays may use a broken path for this long after the origin has heard of the break. */
const UNSETTLED_MS = 1500;

interface OutboundStream {
  last: number;
  doubtful: number;
  /** As they were when the last number was given. */
  sentAtMs: number;
  newestSerial: number;
}

/** The sending end of QoS 0 streams, which are numbered only so that receivers can put them in order. */
export class FleetingOrigin {
  readonly #batch = new Batch();
  /** By their id, and then by cluster. */
  readonly #streams = new Map<string, Map<string, OutboundStream>>();
  #relayedAtMs = Number.NEGATIVE_INFINITY;
  readonly #sendSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly carrier: Carrier,
    private readonly tracks: Tracks,
  ) {
    this.#sendSoon = oncePerTurn(context.clock, () => this.#send());
  }

  publish(message: Message, route: Route): void {
    const batch = this.#batch;
    const track = this.tracks.resolve(message.track);
    if (track !== batch.track) this.#send();
    batch.track = track;
    batch.add(message, route);
    if (batch.full) this.#send();
    else this.#sendSoon();
  }

  /** Runs a change of the tracks. All begin new streams then, and receivers take no more of the old ones. */
  across(change: () => void): void {
    const { main } = this.tracks;
    this.#send();
    change();
    if (this.tracks.main !== main) this.#streams.clear();
  }

  /** Nothing if all that it sent there has long arrived, or never will. */
  position(cluster: string): Position[] {
    const { self, wheel } = this.context;
    this.#send();
    return [...this.#streams].flatMap(([id, streams]) => {
      const stream = streams.get(cluster);
      if (!stream || wheel.nowMs - stream.sentAtMs > UNSETTLED_MS) return [];
      return [{ origin: self.identity, cluster, stream: id, reliable: false, last: stream.last }];
    });
  }

  #send(): void {
    if (this.#batch.empty) return;
    const { limits, self, wheel } = this.context;
    const id = streamId(self.incarnation, this.#batch.track, this.tracks.main);
    const streams = this.#streams.get(id) ?? new Map<string, OutboundStream>();
    this.#streams.set(id, streams);
    const runs = this.#batch.take((cluster, count) => this.#number(streams, cluster, count));
    const relayed = runs.some(({ stops }) => stops.length - Number(stops[0]?.cluster === self.cluster) > limits.fanOut);
    if (relayed) this.#relayedAtMs = wheel.nowMs;
    this.carrier.send({
      ...newParcel(this.context, runs),
      stream: id,
      scattered: wheel.nowMs - this.#relayedAtMs < SCATTERED_MS,
      originSerial: this.directory.firstSerial,
    });
  }

  #number(streams: Map<string, OutboundStream>, cluster: string, count: number): Stop {
    const sentAtMs = this.context.wheel.nowMs;
    const newestSerial = highestSerial(this.directory.members(cluster));
    const stream = streams.get(cluster) ?? { last: 0, doubtful: 0, sentAtMs, newestSerial };
    streams.set(cluster, stream);
    // A new member has missed all so far.
    if (stream.newestSerial !== newestSerial || stream.sentAtMs < this.directory.disruptedAtMs + UNSETTLED_MS) {
      stream.doubtful = stream.last;
    }
    stream.newestSerial = newestSerial;
    stream.sentAtMs = sentAtMs;
    stream.last += count;
    return { cluster, span: 0, first: stream.last - count + 1, doubtful: stream.doubtful, newestSerial };
  }
}
