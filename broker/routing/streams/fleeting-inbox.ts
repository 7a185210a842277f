import type { Delivery } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Directory } from '../tree/directory.ts';
import type { Position } from './notices.ts';
import type { Parcel, Stop } from './parcel.ts';
import { type Piece, Sequencer } from './sequencer.ts';
import { readStreamId } from './tracks.ts';

/** For a message on a longer path, which may be large or have to wait for a link to be dialled. */
const PATIENCE_MS = 3000;
/** For one that was under way when a path broke. */
const DOUBTFUL_PATIENCE_MS = 200;
/** An origin whose serial has gone down and stays so was restored from a backup, and is no echo of an earlier start. */
const ECHO_MS = 30_000;

interface Waiting extends Piece {
  arrivedAtMs: number;
}

interface InboundStream {
  sequencer: Sequencer<Waiting>;
  doubtful: number;
}

/** An origin, since it last started or changed its tracks. */
interface Source {
  incarnation: string;
  main: number;
  originSerial: number;
  begunAtMs: number;
  streams: Map<string, InboundStream>;
}

/**
 * The receiving end of QoS 0 streams. They are never repaired: a gap waits briefly, and is skipped.
 * Nothing of them is stored either, so order across a restart rests on the serials of IDs, which rise with each start.
 */
export class FleetingInbox {
  /** By origin. */
  readonly #sources = new Map<string, Source>();
  readonly #gapped = new Set<InboundStream>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly deliver: Delivery['deliver'],
  ) {}

  hasReached({ origin, stream, last }: Position): boolean {
    return (this.#sources.get(origin)?.streams.get(stream)?.sequencer.cursor ?? -1) >= last;
  }

  receive(parcel: Parcel): void {
    const stream = this.#stream(parcel);
    if (!stream) return;
    const { sequencer } = stream;
    const skewMs = this.context.calendar.nowMs - parcel.sentAtMs;
    for (const { stops, count, messages } of parcel.runs) {
      const { first, doubtful, newestSerial } = stops[0] as Stop;
      // It was sent before this broker started, and a persistent session may have had later ones since.
      if (newestSerial < this.directory.firstSerial) continue;
      stream.doubtful = Math.max(stream.doubtful, doubtful);
      if (!parcel.scattered || sequencer.full) this.#skipThrough(stream, first - 1);
      sequencer.accept({ first, count, messages, skewMs, arrivedAtMs: this.context.wheel.nowMs });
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
  #skipThrough({ sequencer }: InboundStream, number: number): void {
    const begun = sequencer.cursor > 0;
    const skipped = sequencer.skipThrough(number);
    if (begun) this.context.counters.skipped += skipped;
  }

  #stream(parcel: Parcel): InboundStream | undefined {
    const known = this.#sources.get(parcel.origin)?.streams.get(parcel.stream);
    if (known) return known;
    const source = this.#source(parcel);
    if (!source) return undefined;
    const sequencer = new Sequencer<Waiting>((messages, skewMs) => this.deliver(messages, skewMs, false));
    const stream = { sequencer, doubtful: 0 };
    source.streams.set(parcel.stream, stream);
    return stream;
  }

  /** Undefined for a late parcel from before the origin's restart, or its change of tracks. */
  #source({ origin, originSerial, stream }: Parcel): Source | undefined {
    const { nowMs } = this.context.wheel;
    const { incarnation, main } = readStreamId(stream);
    const known = this.#sources.get(origin);
    if (known?.incarnation === incarnation && main <= known.main) return main === known.main ? known : undefined;
    if (known && originSerial < known.originSerial && nowMs - known.begunAtMs < ECHO_MS) return undefined;
    for (const earlier of known?.streams.values() ?? []) {
      while (earlier.sequencer.next) this.#skipThrough(earlier, earlier.sequencer.next.first - 1);
    }
    const source = { incarnation, main, originSerial, begunAtMs: nowMs, streams: new Map() };
    this.#sources.set(origin, source);
    return source;
  }
}
