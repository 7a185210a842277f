import type { FilterIndex } from './filter-index.ts';
import { hasWildcard } from './filters.ts';
import { WildcardTree } from './wildcard-tree.ts';

const BASE_BYTES = 32 * 2 ** 20;
/** What an entry costs beyond its topic, and each item of its match. */
const ENTRY_BYTES = 128;
const ITEM_BYTES = 64;
/** More room for each filter of the index, so that all that is subscribed to may be busy. */
const FILTER_BYTES = 256;
/** Once the changed wildcards would take more than the entries, it is cheaper to start again. */
const CHANGE_BYTES = 1024;

interface Entry<T> {
  matched: T;
  /** It is right for so many changes of wildcards. */
  changes: number;
}

/**
 * Remembers what was worked out for each topic. A filter that changes in the index affects only the topics that it
 * matches. Whatever else the matches depend on has a revision, and a new one affects all.
 */
export class MatchCache<T extends readonly unknown[]> {
  /** An object finds a name by its address. With many topics that takes a third of a map's time. */
  #entries: Record<string, Entry<T>> = Object.create(null);
  #bytes = 0;
  #revision = 0;
  /** To find a wildcard's topics takes a pass over all. So each topic looks for the wildcards when it is next used. */
  #changed = new WildcardTree();
  readonly #changedAt = new Map<string, number>();
  #changes = 0;

  constructor(
    private readonly match: (topic: string) => T,
    private readonly index?: Pick<FilterIndex<object>, 'size' | 'watchers'>,
  ) {
    index?.watchers.push((filter) => this.#filterChanged(filter));
  }

  get(topic: string, revision = 0): T {
    if (revision !== this.#revision) {
      this.#revision = revision;
      this.#clear();
    }
    const entry = this.#entries[topic];
    return entry && (entry.changes === this.#changes || this.#stillHolds(topic, entry))
      ? entry.matched
      : this.#renew(topic);
  }

  #stillHolds(topic: string, entry: Entry<T>): boolean {
    let holds = true;
    this.#changed.match(topic, (filter) => {
      holds &&= (this.#changedAt.get(filter) as number) <= entry.changes;
    });
    if (holds) entry.changes = this.#changes;
    else this.#forget(topic);
    return holds;
  }

  #renew(topic: string): T {
    if (this.#bytes > BASE_BYTES + FILTER_BYTES * (this.index?.size ?? 0)) this.#clear();
    const matched = this.match(topic);
    this.#entries[topic] = { matched, changes: this.#changes };
    this.#bytes += bytesOf(topic, matched);
    return matched;
  }

  #filterChanged(filter: string): void {
    if (this.#bytes === 0) return;
    if (!hasWildcard(filter)) this.#forget(filter);
    else if (CHANGE_BYTES * this.#changedAt.size > this.#bytes) this.#clear();
    else {
      this.#changed.add(filter);
      this.#changedAt.set(filter, ++this.#changes);
    }
  }

  #forget(topic: string): void {
    const entry = this.#entries[topic];
    if (!entry) return;
    delete this.#entries[topic];
    this.#bytes -= bytesOf(topic, entry.matched);
  }

  #clear(): void {
    this.#entries = Object.create(null);
    this.#bytes = 0;
    this.#changed = new WildcardTree();
    this.#changedAt.clear();
  }
}

function bytesOf(topic: string, matched: readonly unknown[]): number {
  return ENTRY_BYTES + topic.length + ITEM_BYTES * matched.length;
}
