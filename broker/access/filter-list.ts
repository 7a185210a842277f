import { hasWildcard, hidesFrom, matches } from '../../topics/filters.ts';

/** Filters that topics are matched against without allocating. */
export class FilterList {
  readonly #exact: Set<string>;
  readonly #wild: string[];

  constructor(readonly filters: string[]) {
    this.#wild = filters.filter(hasWildcard);
    this.#exact = new Set(filters);
  }

  matches(topic: string): boolean {
    if (this.#exact.has(topic)) return true;
    for (const filter of this.#wild) if (matches(filter, topic)) return true;
    return false;
  }
}

/** The filter of the topics that both match, if there are any. */
export function intersect(one: string, other: string): string | undefined {
  if (hidesFrom(one, other) || hidesFrom(other, one)) return undefined;
  const [ones, others] = [one.split('/'), other.split('/')];
  const both: string[] = [];
  for (let depth = 0; depth < Math.max(ones.length, others.length); depth++) {
    const [a, b] = [ones[depth], others[depth]];
    if (a === '#' || b === '#') return [...both, ...(a === '#' ? others : ones).slice(depth)].join('/');
    if (a === undefined || b === undefined || (a !== b && a !== '+' && b !== '+')) return undefined;
    both.push(a === '+' ? b : a);
  }
  return both.join('/');
}
