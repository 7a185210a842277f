import { Fifo } from '../../../wire/fifo.ts';
import type { Context } from '../../context.ts';

/** So many filters take some tens of milliseconds, in a turn of the event loop or in a transaction. */
export const SLICE_FILTERS = 4096;

/**
 * Work on the filters of records, in the order given. It is done at once, unless that is more than a slice for one
 * transaction of the store. So a large record holds up neither heartbeats nor other commits.
 */
export class Chores {
  /** Each does a step, and says whether it is done. */
  readonly #waiting = new Fifo<() => boolean>();
  #transaction = -1;
  #left = 0;

  constructor(
    private readonly context: Context,
    private readonly progressed: () => void,
  ) {}

  get idle(): boolean {
    return this.#waiting.length === 0;
  }

  forEach(filters: Iterable<string>, step: (filter: string) => void): void {
    const iterator = filters[Symbol.iterator]();
    this.#add(() => {
      for (; this.#left > 0; this.#left--) {
        const next = iterator.next();
        if (next.done) return true;
        step(next.value);
      }
      return false;
    });
  }

  /** Runs `action` once all that was given so far is done, which may be at once. */
  after(action: () => void): void {
    this.#add(() => {
      action();
      return true;
    });
  }

  /** Does all in this turn, for a broker that nobody waits for yet. */
  finish(): void {
    while (!this.#work(SLICE_FILTERS));
  }

  #add(chore: () => boolean): void {
    this.#waiting.push(chore);
    if (this.#waiting.length > 1) return;
    const fresh = this.#transaction !== this.context.store.transaction;
    if (!this.#work(fresh ? SLICE_FILTERS : this.#left)) this.#pause();
  }

  /** True if nothing is left. */
  #work(filters: number): boolean {
    this.#transaction = this.context.store.transaction;
    this.#left = filters;
    while (this.#waiting.at(0)?.()) this.#waiting.shift();
    return this.idle;
  }

  /** The index must not wait for a disk that has failed. */
  #pause(): void {
    const { store, wheel } = this.context;
    let paused = true;
    const resume = (): void => {
      if (!paused) return;
      paused = false;
      patience.cancel();
      if (!this.#work(SLICE_FILTERS)) this.#pause();
      this.progressed();
    };
    const patience = wheel.watch(0, resume);
    store.afterCommit(resume);
  }
}
