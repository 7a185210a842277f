import type { Clock } from './clock.ts';
import type { Dialer, DialOutcome } from './network.ts';

const REDIAL_MS = 1000;

/**
 * Dials one peer afresh every second, because TCP's own backoff would notice a heal late.
 * Earlier attempts go on, because a slow path needs longer than that. The first to connect wins.
 */
export class Redialer {
  readonly #attempts = new Set<() => void>();
  readonly #dialledAtMs = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly dialer: Dialer,
    private readonly outcome: DialOutcome,
  ) {}

  /** May be called at any rate. */
  dial(address: string): void {
    const nowMs = this.clock.nowMs();
    for (const [known, atMs] of this.#dialledAtMs) if (nowMs - atMs >= REDIAL_MS) this.#dialledAtMs.delete(known);
    if (this.#dialledAtMs.has(address)) return;
    this.#dialledAtMs.set(address, nowMs);
    const cancel = this.dialer.dial(address, {
      connected: (stream) => {
        this.#attempts.delete(cancel);
        this.cancel();
        this.outcome.connected(stream);
      },
      failed: (reason) => {
        this.#attempts.delete(cancel);
        this.outcome.failed(reason);
      },
    });
    this.#attempts.add(cancel);
  }

  /** Something says that an address that has just been tried is worth another try now. */
  hurry(): void {
    this.#dialledAtMs.clear();
  }

  cancel(): void {
    for (const cancel of this.#attempts) cancel();
    this.#attempts.clear();
  }
}
