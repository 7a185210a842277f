import type { Clock } from '../clock.ts';
import type { Dialer, Stream } from '../net/network.ts';

const REDIAL_MS = 1000;

export interface DialListener {
  connected(stream: Stream, address: string, tookMs: number): void;
  failed(reason: string): void;
}

/**
 * Dials one peer afresh every second, because TCP's own backoff would notice a heal late.
 * Earlier attempts go on, because a slow path needs longer than that. For each address, the first to connect wins.
 */
export class Redialer {
  /** How to cancel each, and its address. */
  readonly #attempts = new Map<() => void, string>();
  readonly #dialledAtMs = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly dialer: Dialer,
    private readonly outcome: DialListener,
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
        this.cancel(address);
        this.outcome.connected(stream, address, this.clock.nowMs() - nowMs);
      },
      failed: (reason) => {
        this.#attempts.delete(cancel);
        this.outcome.failed(reason);
      },
    });
    this.#attempts.set(cancel, address);
  }

  /** Something says that an address that has just been tried is worth another try now. */
  hurry(only?: string): void {
    if (only === undefined) this.#dialledAtMs.clear();
    else this.#dialledAtMs.delete(only);
  }

  cancel(only?: string): void {
    for (const [cancel, address] of this.#attempts) {
      if (only !== undefined && address !== only) continue;
      cancel();
      this.#attempts.delete(cancel);
    }
  }
}
