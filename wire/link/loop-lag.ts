import type { Clock } from '../clock.ts';

/** A beat catches a long turn at a random point, so the worst of several is kept. */
const BEATS_KEPT = 8;

/** How late this process's event loop has lately been running, judged by a timer's beats. */
export class LoopLag {
  #dueAtMs: number;
  readonly #lagsMs: number[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly periodMs: number,
  ) {
    this.#dueAtMs = clock.nowMs() + periodMs;
  }

  get ms(): number {
    return Math.max(0, this.clock.nowMs() - this.#dueAtMs, ...this.#lagsMs);
  }

  beat(): void {
    const nowMs = this.clock.nowMs();
    if (this.#lagsMs.push(nowMs - this.#dueAtMs) > BEATS_KEPT) this.#lagsMs.shift();
    this.#dueAtMs = nowMs + this.periodMs;
  }
}
