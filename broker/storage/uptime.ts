import type { Clock } from '../../wire/clock.ts';
import type { Store } from './store.ts';

const SAVE_EVERY_S = 60;

/**
 * How long this broker has run, over all of its starts. Holds and sessions expire by it, so that neither a wrong
 * calendar nor the broker's own absence ends one early.
 */
export class Uptime {
  readonly #zeroMs: number;
  #savedS: number;

  constructor(
    private readonly clock: Clock,
    private readonly store: Store,
  ) {
    this.#savedS = store.fact<number>('uptime_s') ?? 0;
    this.#zeroMs = clock.nowMs() - this.#savedS * 1000;
  }

  get nowS(): number {
    return Math.floor((this.clock.nowMs() - this.#zeroMs) / 1000);
  }

  /** A stored time may be a little ahead, if the broker was killed between two saves. */
  secondsSince(thenS: number): number {
    return Math.max(0, this.nowS - thenS);
  }

  tick(): void {
    if (this.nowS - this.#savedS >= SAVE_EVERY_S) this.save();
  }

  save(): void {
    this.#savedS = this.nowS;
    this.store.saveFact('uptime_s', this.#savedS);
  }
}
