import { bytesOf, type Entry, lastOf } from './entry.ts';
import type { Ring } from './ring.ts';

const MAX_BYTES = 32 * 2 ** 20;

/** Stands for the epoch of an entry that is in every ring's log. */
export const COMMITTED = Number.POSITIVE_INFINITY;

/** Entries that this broker has heard of and not stored, each with the epoch of the log that it was in. */
export class Early {
  readonly #byFirst = new Map<number, { entry: Entry; epoch: number }>();
  #bytes = 0;

  get full(): boolean {
    return this.#bytes >= MAX_BYTES;
  }

  add(entry: Entry, epoch: number): void {
    if (this.#byFirst.get(entry.first)?.epoch === COMMITTED) return;
    this.remove(entry.first);
    this.#byFirst.set(entry.first, { entry, epoch });
    this.#bytes += bytesOf(entry);
  }

  /** The entry that follows a number in a ring's log. Another epoch may have given that number to other messages. */
  after(number: number, ring: Ring): Entry | undefined {
    const { entry, epoch } = this.#byFirst.get(number + 1) ?? {};
    const adopted = entry !== undefined && epoch === ring.from && lastOf(entry) <= ring.base;
    return adopted || epoch === COMMITTED || epoch === ring.epoch ? entry : undefined;
  }

  /** All that follow without a gap. */
  chain(number: number, ring: Ring): Entry[] {
    const entries: Entry[] = [];
    for (let entry = this.after(number, ring); entry; entry = this.after(lastOf(entry), ring)) entries.push(entry);
    return entries;
  }

  remove(first: number): void {
    const { entry } = this.#byFirst.get(first) ?? {};
    if (entry) this.#bytes -= bytesOf(entry);
    this.#byFirst.delete(first);
  }

  /** Drops what has been passed, and what no ring can adopt any more. */
  prune(cursor: number, ring: Ring): void {
    for (const [first, { epoch }] of this.#byFirst) {
      if (first <= cursor || (epoch < ring.epoch && !this.after(first - 1, ring))) this.remove(first);
    }
  }

  clear(): void {
    this.#byFirst.clear();
    this.#bytes = 0;
  }
}
