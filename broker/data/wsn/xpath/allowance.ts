// How much a filter may do. It is counted in steps, each about the cost of looking at one node, and not in time,
// so that a busy host gives the same verdicts as an idle one.

/** What an ordinary processor does. Only the order of turns and the backstop depend on it. */
export const STEPS_PER_MS = 20_000;
/** This also bounds the memory that an evaluation can take. */
const MAX_STEPS = 60_000_000;
const GROWTH = 4;
const STEPS_BETWEEN_CLOCK_READS = 512;

export interface Allowance {
  steps: number;
  /** For work that the count underrates. It is far more than the steps should take. */
  backstopMs: number;
  /** A first attempt is quick, and one within a few passes over the payload is medium. Each has its own thread. */
  pace: 'quick' | 'medium' | 'slow';
  /** There is no further attempt. */
  last: boolean;
}

/** Attempts count from 0. Each starts afresh with more steps, so a cheap filter never waits for a long one. */
export function allowance(payloadChars: number, attempt: number): Allowance {
  const limit = Math.min(5_000_000 + 20 * payloadChars, MAX_STEPS);
  const steps = Math.min(Math.ceil(20_000 + payloadChars / 8) * GROWTH ** attempt, limit);
  const last = steps === limit;
  const later = !last && steps <= 100_000 + 8 * payloadChars ? 'medium' : 'slow';
  return {
    steps,
    backstopMs: (last ? 10_000 : 100) + (10 * steps) / STEPS_PER_MS,
    pace: attempt === 0 ? 'quick' : later,
    last,
  };
}

/** An evaluation has used up its allowance. */
export class Overrun extends Error {}

/** Cuts an evaluation off by throwing Overrun, which leaves the thread and its caches as they are. */
export class Meter {
  readonly #untilMs: number;
  #spent = 0;
  #readClockAt = STEPS_BETWEEN_CLOCK_READS;

  constructor(private readonly allowed: Allowance) {
    this.#untilMs = performance.now() + allowed.backstopMs;
  }

  spend(steps: number): void {
    this.#spent += steps;
    if (this.#spent > this.allowed.steps) throw new Overrun(`it takes more than ${this.allowed.steps} steps`);
    if (this.#spent < this.#readClockAt) return;
    this.#readClockAt = this.#spent + STEPS_BETWEEN_CLOCK_READS;
    if (performance.now() > this.#untilMs) {
      throw new Overrun(`it takes more than ${Math.round(this.allowed.backstopMs)} ms`);
    }
  }
}
