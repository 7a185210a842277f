import type { Context } from '../../context.ts';
import type { Parcel, Stop } from './parcel.ts';
import { type Piece, Sequencer } from './sequencer.ts';

/** For a message on a longer path, which may be large or have to wait for a link to be dialled. */
const PATIENCE_MS = 3000;
/** For one that was under way when a path broke. */
const DOUBTFUL_PATIENCE_MS = 200;
const KEPT_STREAMS = 4;

interface Waiting extends Piece {
  arrivedAtMs: number;
}

interface Stream {
  sequencer: Sequencer<Waiting>;
  doubtful: number;
}

/** The receiving end of QoS 0 streams. They are never repaired: a gap waits briefly, and is skipped. */
export class FleetingInbox {
  /** By origin, then by incarnation. */
  readonly #origins = new Map<string, Map<string, Stream>>();
  readonly #gapped = new Set<Stream>();

  constructor(
    private readonly context: Context,
    private readonly deliver: (messages: Buffer) => void,
  ) {}

  receive(parcel: Parcel): void {
    const stream = this.#stream(parcel);
    const { sequencer } = stream;
    for (const { stops, count, messages } of parcel.runs) {
      const { first, doubtful } = stops[0] as Stop;
      stream.doubtful = Math.max(stream.doubtful, doubtful);
      if (!parcel.scattered || sequencer.full) this.#skipThrough(stream, first - 1);
      sequencer.accept({ first, count, messages, arrivedAtMs: this.context.wheel.nowMs });
    }
    if (sequencer.next) this.#gapped.add(stream);
  }

  tick(): void {
    for (const stream of this.#gapped) {
      const { sequencer } = stream;
      for (let next = sequencer.next; next; next = sequencer.next) {
        const waitedMs = this.context.wheel.nowMs - next.arrivedAtMs;
        if (waitedMs > PATIENCE_MS) this.#skipThrough(stream, next.first - 1);
        else if (waitedMs > DOUBTFUL_PATIENCE_MS) this.#skipThrough(stream, Math.min(next.first - 1, stream.doubtful));
        if (sequencer.next === next) break;
      }
      if (!sequencer.next) this.#gapped.delete(stream);
    }
  }

  /** What was sent before this broker first heard of the stream is not counted as missed. */
  #skipThrough({ sequencer }: Stream, number: number): void {
    const begun = sequencer.cursor > 0;
    const skipped = sequencer.skipThrough(number);
    if (begun) this.context.counters.skipped += skipped;
  }

  #stream({ origin, stream: id }: Parcel): Stream {
    const streams = this.#origins.get(origin) ?? new Map<string, Stream>();
    const known = streams.get(id);
    if (known) return known;
    // The origin has restarted, and what it sent before must not come after what it sends now.
    for (const earlier of streams.values()) {
      for (let next = earlier.sequencer.next; next; next = earlier.sequencer.next)
        this.#skipThrough(earlier, next.first - 1);
    }
    if (streams.size >= KEPT_STREAMS) streams.delete(streams.keys().next().value as string);
    const stream = { sequencer: new Sequencer<Waiting>(0, this.deliver), doubtful: 0 };
    this.#origins.set(origin, streams.set(id, stream));
    return stream;
  }
}
