/** A queue is short up to this, plus a quarter of the path's round trip. */
const SHORT_MS = 10;
const ROUND_MS = 40;
const SHRINK = 0.85;
const GROW = 1.25;

/**
 * A limit on a link's window that keeps its bytes from queueing along the path, where nothing can overtake them. A delay
 * this short could as well be jitter or another's queue, so the limit moves in every round, and it falls only if the
 * round trip moved with it.
 */
export class ShortQueue {
  #round = { sinceMs: 0, samples: 0, sumMs: 0 };
  #last = { limitBytes: 0, roundTripMs: 0 };

  constructor(
    public limitBytes: number,
    private bestRoundTripMs: number,
  ) {}

  /** How far a round trip is beyond one with half of a short queue. */
  excessMs(roundTripMs: number): number {
    return roundTripMs - this.bestRoundTripMs - this.#shortMs / 2;
  }

  /** `windowBytes` is what the link has under way, and 0 if it has no more to send. */
  measure(roundTripMs: number, windowBytes: number, nowMs: number): void {
    const round = this.#round;
    this.bestRoundTripMs = Math.min(this.bestRoundTripMs, roundTripMs);
    // What left before the round began says nothing about its limit.
    const elapsedMs = nowMs - roundTripMs - round.sinceMs;
    if (windowBytes === 0 || elapsedMs < 0) return;
    round.samples++;
    round.sumMs += roundTripMs;
    if (elapsedMs < Math.max(ROUND_MS, roundTripMs / 2)) return;
    this.#move(round.sumMs / round.samples, windowBytes);
    this.#round = { sinceMs: nowMs, samples: 0, sumMs: 0 };
  }

  get #shortMs(): number {
    return SHORT_MS + this.bestRoundTripMs / 4;
  }

  #move(roundTripMs: number, limitBytes: number): void {
    const queueingMs = roundTripMs - this.bestRoundTripMs;
    const followed = Math.log(roundTripMs / this.#last.roundTripMs) / Math.log(limitBytes / this.#last.limitBytes);
    this.#last = { limitBytes, roundTripMs };
    if (queueingMs < this.#shortMs / 4) this.limitBytes = 2 * limitBytes;
    else this.limitBytes = Math.floor(limitBytes * (queueingMs > this.#shortMs && followed > 0.5 ? SHRINK : GROW));
  }
}
