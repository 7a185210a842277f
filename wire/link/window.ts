import { ShortQueue } from './short-queue.ts';

/** Assumed until one is measured: long enough for a satellite. */
const UNKNOWN_ROUND_TRIP_MS = 2000;
const MIN_WINDOW_BYTES = 4096;
const MAX_WINDOW_BYTES = 8 * 2 ** 20;
/** Each slice of the window is acknowledged by itself, so that a long path never runs empty. */
const MIN_SLICES = 4;
/** Large slices arrive in bursts, which would pass for a queue. */
const SHORT_QUEUE_SLICES = 16;
const SLICE_MS = 50;
const MIN_SLICE_BYTES = MIN_WINDOW_BYTES / MIN_SLICES;

/** When the path queues for longer than the first, the window opens gently. Past the second, it shrinks. */
const FILLING_MS = 100;
const QUEUEING_MS = 200;

/** 40 Mbit/s. Above this, compressing would take much of a core. */
const FAST_BYTES_PER_MS = 5000;
const SIGNS_OF_SLOWNESS = 3;
const STAYS_SLOW_MS = 5000;
/** Bytes may wait out one long turn of an event loop, be read in a second, and be answered after a third. */
const TURNS_PER_ANSWER = 3;

/** What the answer to one ping shows. */
export interface Sample {
  roundTripMs: number;
  /** Those that it acknowledges, and all that were under way when it left. */
  bytes: number;
  unackedBytes: number;
  /** How late the event loops of both ends have been running, together. */
  lagMs: number;
  /** Whether frames wait for the window. */
  backlog: boolean;
}

/** How many bytes a link may have under way, and whether its path is what holds them up. */
export class LinkWindow {
  roundTripMs = UNKNOWN_ROUND_TRIP_MS;
  unackedBytes = 0;

  #bytes = MIN_WINDOW_BYTES;
  #shortQueue: ShortQueue | undefined;
  #bestRoundTripMs = Number.POSITIVE_INFINITY;
  #signsOfSlowness = 0;
  #slowUntilMs = Number.NEGATIVE_INFINITY;

  get bytes(): number {
    return Math.max(MIN_WINDOW_BYTES, Math.min(this.#bytes, this.#shortQueue?.limitBytes ?? MAX_WINDOW_BYTES));
  }

  get roomBytes(): number {
    return this.bytes - this.unackedBytes;
  }

  get sliceBytes(): number {
    const slices = Math.max(this.#shortQueue ? SHORT_QUEUE_SLICES : MIN_SLICES, this.roundTripMs / SLICE_MS);
    return Math.max(MIN_SLICE_BYTES, Math.floor(this.bytes / slices));
  }

  pathIsSlow(nowMs: number): boolean {
    return nowMs < this.#slowUntilMs;
  }

  keepQueueShort(): void {
    this.#shortQueue ??= new ShortQueue(this.#bytes, this.#bestRoundTripMs);
  }

  acknowledge(sample: Sample, nowMs: number): void {
    const { roundTripMs, bytes, backlog } = sample;
    const first = this.#bestRoundTripMs === Number.POSITIVE_INFINITY;
    this.roundTripMs = first ? roundTripMs : 0.8 * this.roundTripMs + 0.2 * roundTripMs;
    // The best round trip creeps up, so that a path that became longer is not taken for a full one for ever.
    this.#bestRoundTripMs = Math.min(this.#bestRoundTripMs + 1, roundTripMs);
    const queueingMs = roundTripMs - this.#bestRoundTripMs;
    if (queueingMs > QUEUEING_MS) {
      // Within a round trip this takes off a little more than what queues, so that the best one is seen again.
      const share = Math.min(0.5, (queueingMs + FILLING_MS) / roundTripMs);
      this.#bytes = Math.max(MIN_WINDOW_BYTES, this.#bytes - Math.floor(share * bytes));
    } else if (backlog) {
      const nearlyFull = queueingMs > FILLING_MS || this.pathIsSlow(nowMs);
      this.#bytes = Math.min(MAX_WINDOW_BYTES, this.#bytes + (nearlyFull ? bytes >> 3 : bytes));
    }
    this.unackedBytes -= bytes;
    this.#shortQueue?.measure(roundTripMs, backlog ? this.bytes : 0, nowMs);
    this.#judgePath(sample, this.#shortQueue?.excessMs(roundTripMs) ?? queueingMs - FILLING_MS, nowMs);
  }

  /** A window that is still opening makes no queue, and one that a busy process makes is not the path's. */
  #judgePath({ roundTripMs, unackedBytes, lagMs }: Sample, excessMs: number, nowMs: number): void {
    const fast = unackedBytes > FAST_BYTES_PER_MS * roundTripMs;
    if (fast) this.#slowUntilMs = nowMs;
    if (fast || excessMs <= TURNS_PER_ANSWER * lagMs) this.#signsOfSlowness = 0;
    else if (++this.#signsOfSlowness >= SIGNS_OF_SLOWNESS) this.#slowUntilMs = nowMs + STAYS_SLOW_MS + 4 * roundTripMs;
  }
}
