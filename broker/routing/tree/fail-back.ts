const TRY_MS = 3000;
/** A link that lasts this long clears the record. */
const STEADY_MS = 60_000;
const FIRST_HOLD_MS = 10_000;
const LONGEST_HOLD_MS = 120_000;

/**
 * When to try a cluster's better addresses. A VPN that flaps, or that passes only small packets, takes calls and then
 * loses what is sent. So where links keep breaking soon after they are made, the worse address is kept ever longer.
 */
export class FailBack {
  #linkedAtMs = 0;
  #dueAtMs = 0;
  #heldUntilMs = 0;
  #nextHoldMs = 0;

  holds(nowMs: number): boolean {
    return nowMs < this.#heldUntilMs;
  }

  /** True once for each try. */
  due(nowMs: number): boolean {
    if (nowMs < this.#dueAtMs || this.holds(nowMs)) return false;
    this.#dueAtMs = nowMs + TRY_MS;
    return true;
  }

  linked(nowMs: number): void {
    this.#linkedAtMs = this.#dueAtMs = nowMs;
  }

  broken(nowMs: number): void {
    const holdMs = nowMs - this.#linkedAtMs < STEADY_MS ? this.#nextHoldMs : 0;
    this.#heldUntilMs = nowMs + holdMs;
    this.#nextHoldMs = Math.min(LONGEST_HOLD_MS, Math.max(FIRST_HOLD_MS, 2 * holdMs));
  }
}
