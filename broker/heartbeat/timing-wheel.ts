export const TICK_MS = 100;
const SLOTS = 1024;

/** A timeout that starts again whenever it is touched. */
export interface Watch {
  touch(): void;
  cancel(): void;
}

class Entry implements Watch {
  deadline = 0;
  slot: Set<Entry> | undefined;

  constructor(
    private readonly wheel: TimingWheel,
    private readonly ticks: number,
    readonly expired: () => void,
  ) {
    this.touch();
  }

  touch(): void {
    this.deadline = this.wheel.ticks + this.ticks;
  }

  cancel(): void {
    this.slot?.delete(this);
  }
}

/**
 * Timeouts for any number of connections and peers. A tick visits one slot, never all of them, and a touch only
 * writes a number: the entry moves when its old slot comes up.
 *
 * Time here is counted in ticks, so a stalled event loop does not use up anybody's timeout.
 */
export class TimingWheel {
  ticks = 0;
  readonly #slots = new Map<number, Set<Entry>>();

  /** Time spent awake. */
  get nowMs(): number {
    return this.ticks * TICK_MS;
  }

  /** True on one tick in each period. */
  strikes(periodMs: number): boolean {
    return this.ticks % Math.ceil(periodMs / TICK_MS) === 0;
  }

  /** Never expires early, and at most two ticks late. */
  watch(timeoutMs: number, expired: () => void): Watch {
    const entry = new Entry(this, Math.ceil(timeoutMs / TICK_MS) + 1, expired);
    this.#place(entry);
    return entry;
  }

  tick(): void {
    const index = ++this.ticks % SLOTS;
    const due = this.#slots.get(index);
    this.#slots.delete(index);
    for (const entry of due ?? []) {
      if (entry.deadline <= this.ticks) entry.expired();
      else this.#place(entry);
    }
  }

  #place(entry: Entry): void {
    const index = entry.deadline % SLOTS;
    entry.slot = (this.#slots.get(index) ?? new Set<Entry>()).add(entry);
    this.#slots.set(index, entry.slot);
  }
}
