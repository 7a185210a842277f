import type { TimingWheel } from '../../heartbeat/timing-wheel.ts';

const CALM_MS = 300_000;

/** A timeout that doubles each time that it runs out, so that slow links end up with enough, and halves in calm times. */
export class Patience {
  #lastMs: number;
  #ranOutAtMs = 0;

  constructor(
    private readonly wheel: TimingWheel,
    private readonly leastMs: number,
    private readonly mostMs: number,
  ) {
    this.#lastMs = leastMs;
  }

  get ms(): number {
    return Math.max(this.leastMs, this.#lastMs / 2 ** Math.floor((this.wheel.nowMs - this.#ranOutAtMs) / CALM_MS));
  }

  ranOut(): void {
    this.#lastMs = Math.min(2 * this.ms, this.mostMs);
    this.#ranOutAtMs = this.wheel.nowMs;
  }
}
