import { MalformedError } from '../bytes.ts';
import type { Clock } from '../clock.ts';
import { Fifo } from '../fifo.ts';
import { type ChunkWriter, PING, PONG } from './chunks.ts';
import { LoopLag } from './loop-lag.ts';
import type { LinkWindow } from './window.ts';

/** How often a link looks at its timeouts. */
export const CHECK_MS = 250;
const LAG_UNIT_MS = 20;

interface Ping {
  atMs: number;
  awakeMs: number;
  bytes: number;
  unackedBytes: number;
  arrivals: (() => void)[];
}

/** One end's pings and pongs. A pong measures the round trip, and acknowledges all that was written before its ping. */
export class Pings {
  /** Counted in checks, which a stalled event loop misses. */
  awakeMs = 0;
  /** Written since the last ping. */
  unpingedBytes = 0;
  #unpingedArrivals: (() => void)[] = [];
  readonly #unanswered = new Fifo<Ping>();
  readonly #lag: LoopLag;

  constructor(
    private readonly clock: Clock,
    private readonly writer: ChunkWriter,
    private readonly window: LinkWindow,
  ) {
    this.#lag = new LoopLag(clock, CHECK_MS);
  }

  get allAnswered(): boolean {
    return this.#unanswered.length === 0;
  }

  /** Whether a slice of the window, or a caller of `whenArrived`, waits for a ping. */
  get wanted(): boolean {
    return this.unpingedBytes >= this.window.sliceBytes || this.#unpingedArrivals.length > 0;
  }

  check(): void {
    this.#lag.beat();
    this.awakeMs += CHECK_MS;
  }

  wrote(bytes: number): void {
    this.window.unackedBytes += bytes;
    this.unpingedBytes += bytes;
  }

  /** Calls back once the other end has all that is written by the next ping. */
  whenArrived(arrived: () => void): void {
    this.#unpingedArrivals.push(arrived);
  }

  ping(): void {
    this.writer.signal(PING);
    this.#unanswered.push({
      atMs: this.clock.nowMs(),
      awakeMs: this.awakeMs,
      bytes: this.unpingedBytes,
      unackedBytes: this.window.unackedBytes,
      arrivals: this.#unpingedArrivals,
    });
    this.unpingedBytes = 0;
    this.#unpingedArrivals = [];
  }

  heardPing(): void {
    this.writer.signal(PONG, Math.min(255, Math.round(this.#lag.ms / LAG_UNIT_MS)) || undefined);
  }

  heardPong(otherLagUnits: number): void {
    const ping = this.#unanswered.shift();
    if (!ping) throw new MalformedError('it answered a ping that was not sent');
    const { atMs, awakeMs, bytes, unackedBytes, arrivals } = ping;
    const nowMs = this.clock.nowMs();
    const roundTripMs = Math.min(nowMs - atMs, this.awakeMs - awakeMs + CHECK_MS);
    const lagMs = this.#lag.ms + otherLagUnits * LAG_UNIT_MS;
    this.window.acknowledge({ roundTripMs, bytes, unackedBytes, lagMs, backlog: this.writer.queue.bytes > 0 }, nowMs);
    for (const arrived of arrivals) arrived();
  }
}
