import type { Clock } from '../../wire/clock.ts';
import type { Store } from './store.ts';

const SAVE_EVERY_MS = 60_000;
const JUMP_MS = 1000;

interface Saved {
  atMs: number;
  wallMs: number;
  leadUs: number;
}

function read(fact: string | undefined): Saved {
  return fact ? JSON.parse(fact) : { atMs: 1, wallMs: 0, leadUs: 0 };
}

/** What a saved calendar shows if its broker starts at this time of day. */
export function timeAt(fact: string | undefined, wallMs: number): number {
  const saved = read(fact);
  return saved.atMs + Math.max(0, wallMs - saved.wallMs);
}

/**
 * Two times that no step of the wall clock disturbs. This broker's own runs by the monotonic clock, and consults
 * the wall only for how long the broker was down. Network time leads it by enough to be the highest heard of.
 */
export class Calendar {
  readonly #zeroMs: number;
  #leadUs: number;
  #lastStamp = 0;
  #saved: Saved;

  constructor(
    private readonly clock: Clock,
    private readonly store: Store,
  ) {
    const fact = store.fact<string>('calendar');
    this.#zeroMs = clock.nowMs() - timeAt(fact, clock.wallMs());
    this.#leadUs = read(fact).leadUs;
    this.#saved = this.#save();
  }

  /** Messages expire by this. It means nothing to another broker. */
  get nowMs(): number {
    return Math.floor(this.clock.nowMs() - this.#zeroMs);
  }

  /** To count on from, so that no earlier start has used the numbers. Unlike network time, no other broker can move it. */
  get freshSerial(): number {
    return 1000 * this.nowMs;
  }

  /** Network time in microseconds, later than any that this broker has given or heard. */
  stamp(): number {
    this.#lastStamp = Math.max(this.#lastStamp + 1, this.#networkUs);
    return this.#lastStamp;
  }

  hear(stamp: number): void {
    this.#lastStamp = Math.max(this.#lastStamp, stamp);
    this.#leadUs += Math.max(0, stamp - this.#networkUs);
  }

  tick(): void {
    const { atMs, wallMs, leadUs } = this.#saved;
    const passedMs = this.nowMs - atMs;
    const jumpMs = Math.abs(this.clock.wallMs() - wallMs - passedMs) + (this.#leadUs - leadUs) / 1000;
    if (passedMs >= SAVE_EVERY_MS || jumpMs >= JUMP_MS) this.#saveNow();
  }

  /** After the open transaction, no restart takes the calendar back behind this moment, whatever the wall clock does. */
  pin(): void {
    this.store.beforeCommit(this.#saveNow);
  }

  readonly #saveNow = (): void => {
    this.#saved = this.#save();
  };

  get #networkUs(): number {
    return Math.floor((this.clock.nowMs() - this.#zeroMs) * 1000) + this.#leadUs;
  }

  #save(): Saved {
    const saved = { atMs: this.nowMs, wallMs: this.clock.wallMs(), leadUs: this.#leadUs };
    this.store.saveFact('calendar', JSON.stringify(saved));
    return saved;
  }
}
