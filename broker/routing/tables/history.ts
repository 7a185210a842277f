import { Fifo } from '../../../wire/fifo.ts';
import { type Change, gradeOf } from './record.ts';

/** A smaller record is cheap enough to send whole. */
const LARGE_RECORD_FILTERS = 1000;
/** What a change takes in memory beyond its filters, counted in filters. */
const CHANGE_FILTERS = 32;

/**
 * The latest changes of a large record, for a partner that is only a little behind. While a record keeps changing,
 * every partner seems so. They are dropped once the record itself is less to send.
 */
export class History {
  readonly #changes = new Fifo<Change>();
  #filters = 0;

  static suits(recordFilters: number): boolean {
    return recordFilters >= LARGE_RECORD_FILTERS;
  }

  add(change: Change, recordFilters: number): void {
    this.#changes.push(change);
    this.#filters += weightOf(change);
    while (this.#filters > recordFilters) this.#filters -= weightOf(this.#changes.shift() as Change);
  }

  /** All that follows a copy of this grade, if that is here. */
  since(grade: number): Change[] | undefined {
    const changes: Change[] = [];
    for (let index = this.#changes.length - 1; index >= 0; index--) {
      const change = this.#changes.at(index) as Change;
      changes.push(change);
      if (gradeOf(change.base, false, true) === grade) return changes.reverse();
    }
    return undefined;
  }
}

function weightOf({ filters }: Change): number {
  return CHANGE_FILTERS + filters.length;
}
