import { crc32 } from 'node:zlib';
import { covers } from '../../topics/expression/covering.ts';
import { hidesFrom, matches } from '../../topics/filters.ts';
import { MatchCache } from '../../topics/match-cache.ts';
import { intersect } from '../access/filter-list.ts';
import type { Context } from '../context.ts';
import type { Entry } from '../ledger/entry.ts';
import { topicOf } from '../ledger/shadow.ts';
import type { Message } from '../message.ts';
import type { Bookkeeper } from './tables/bookkeeper.ts';

/** The topics that stay in this cluster. What other clusters publish under the same names still comes in. */
export class LocalTopics {
  readonly #matches = new MatchCache((topic) => this.filters.filter((filter) => matches(filter, topic)));

  constructor(
    private readonly context: Context,
    private readonly books: Bookkeeper,
  ) {}

  get filters(): readonly string[] {
    return this.books.directory.policy.local;
  }

  /** Equal on all members for equal filters, and 0 for none. */
  get digest(): number {
    return this.filters.reduce((sum, filter) => (sum + crc32(filter)) >>> 0, 0);
  }

  has(topic: string): boolean {
    return this.filters.length > 0 && this.#matches.get(topic, this.books.directory.revision).length > 0;
  }

  /** For a message that has been picked for a group. */
  keeps({ local, topic }: Message): boolean {
    return local && this.has(topic);
  }

  hasRetained(entry: Entry): boolean {
    return this.filters.length > 0 && this.has(topicOf(entry, this.context.topics));
  }

  hasAll(filter: string): boolean {
    return this.filters.some((local) => !hidesFrom(local, filter) && covers(local, filter));
  }

  /** Whether any of the topics that two overlapping filters share may leave the cluster. It errs towards yes. */
  letsOut(filter: string, other: string): boolean {
    return this.filters.length === 0 || !this.hasAll(intersect(filter, other) ?? filter);
  }

  /** Whether what is published here under a filter may reach a broker that subscribes to an overlapping one. */
  reaches(filter: string, theirs: string): boolean {
    if (this.letsOut(filter, theirs)) return true;
    const subscribers = [...this.books.tables.index.owners(theirs)];
    return subscribers.some((record) => record.isBroker() && record.counted(record.filters.get(theirs)) !== undefined);
  }
}
