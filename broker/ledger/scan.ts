import { isTopic, matches } from '../../topics/filters.ts';
import { compareKeys } from './entries.ts';
import type { Kind } from './entry.ts';
import type { Ledger } from './ledger.ts';

const SLICE_KEYS = 32;
/** A few milliseconds' worth. */
export const SLICES_PER_TURN = 32;

interface Slice {
  /** Some may have no entry. */
  topics: string[];
  /** Where the next slice begins, unless this was the last. */
  next: string | undefined;
}

/** A small step through the topics that a filter matches, which leaps over branches that cannot. It begins at ''. */
export function scanTopics(ledger: Ledger, kind: Kind, filter: string, from: string): Slice {
  if (isTopic(filter)) return { topics: compareKeys(from, filter) <= 0 ? [filter] : [], next: undefined };
  const keys = ledger.keys(kind, from || filter.slice(0, Math.max(0, filter.search(/[+#]/) - 1)), SLICE_KEYS);
  const last = keys[SLICE_KEYS - 1];
  return { topics: keys.filter((key) => matches(filter, key)), next: last && leap(filter, last) };
}

/** The first key that sorts after a topic. */
export function justAfter(topic: string): string {
  return `${topic}\0`;
}

/** The first key after this one that may match, if there can be any. */
function leap(filter: string, key: string): string | undefined {
  const wanted = filter.split('/');
  let branch = '';
  let wild = false;
  for (const [depth, level] of key.split('/').entries()) {
    const name = wanted[depth];
    if (name === '#') break;
    if (name !== '+' && name !== level) {
      const starts = name === undefined ? [] : [branch + name, `${branch}${name}/`];
      // "0" follows "/", so it sorts after all of a branch.
      return starts.find((start) => compareKeys(start, key) > 0) ?? (wild ? `${branch.slice(0, -1)}0` : undefined);
    }
    wild ||= name === '+';
    branch += `${level}/`;
  }
  return justAfter(key);
}
