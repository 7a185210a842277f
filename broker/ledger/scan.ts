import { isTopic, matches } from '../../topics/filters.ts';
import type { Kind } from './entry.ts';
import type { Ledger } from './ledger.ts';

export const SLICE_KEYS = 500;

export interface Slice {
  /** Some may have no entry. */
  topics: string[];
  /** Where the next slice begins, unless this was the last. */
  next: string | undefined;
}

/** A bounded step through the topics that a filter matches. The first comes after the empty topic. */
export function scanTopics(ledger: Ledger, kind: Kind, filter: string, after: string): Slice {
  if (isTopic(filter)) return { topics: after === '' ? [filter] : [], next: undefined };
  const prefix = filter.slice(0, filter.search(/[+#]/));
  const heads = [prefix.slice(0, -1), prefix].filter((head) => head.length > after.length);
  const keys = ledger
    .keys(kind, after.length > prefix.length ? after : prefix, SLICE_KEYS)
    .filter((key) => key.startsWith(prefix));
  return {
    topics: [...heads, ...keys].filter((topic) => matches(filter, topic)),
    next: keys.length === SLICE_KEYS ? keys.at(-1) : undefined,
  };
}
