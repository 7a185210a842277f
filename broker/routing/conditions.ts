import type { TimingWheel, Watch } from '../heartbeat/timing-wheel.ts';

interface Waiter {
  holds(): boolean;
  action(met: boolean): void;
  patience: Watch | undefined;
}

/** Actions that wait for a condition, or until their patience ends. Its owner says when to look again. */
export class Conditions {
  readonly #waiters = new Set<Waiter>();

  constructor(private readonly wheel: TimingWheel) {}

  when(holds: () => boolean, patienceMs: number | undefined, action: (met: boolean) => void): void {
    if (holds()) {
      action(true);
      return;
    }
    const patience =
      patienceMs === undefined ? undefined : this.wheel.watch(patienceMs, () => this.#release(waiter, false));
    const waiter: Waiter = { holds, action, patience };
    this.#waiters.add(waiter);
  }

  check(): void {
    for (const waiter of this.#waiters) if (waiter.holds()) this.#release(waiter, true);
  }

  #release(waiter: Waiter, met: boolean): void {
    this.#waiters.delete(waiter);
    waiter.patience?.cancel();
    waiter.action(met);
  }
}
