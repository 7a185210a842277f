const SLASH = 0x2f;
const PLUS = 0x2b;
const HASH = 0x23;
const DOLLAR = 0x24;

/** Filters that topics are matched against without allocating. */
export class FilterList {
  readonly #exact: Set<string>;
  readonly #wild: string[];

  constructor(readonly filters: string[]) {
    this.#wild = filters.filter((filter) => /[+#]/.test(filter));
    this.#exact = new Set(filters);
  }

  matches(topic: string): boolean {
    if (this.#exact.has(topic)) return true;
    for (const filter of this.#wild) if (matchesInPlace(filter, topic)) return true;
    return false;
  }
}

function matchesInPlace(filter: string, topic: string): boolean {
  if (hidesFrom(filter, topic)) return false;
  let at = 0;
  for (let index = 0; index < filter.length; index++) {
    const wanted = filter.charCodeAt(index);
    if (wanted === HASH) return true;
    if (wanted === PLUS) while (at < topic.length && topic.charCodeAt(at) !== SLASH) at++;
    else if (at === topic.length) return wanted === SLASH && filter.charCodeAt(index + 1) === HASH;
    else if (wanted !== topic.charCodeAt(at++)) return false;
  }
  return at === topic.length;
}

/** A leading wildcard does not match a topic that starts with $ [MQTT-4.7.2-1]. */
function hidesFrom(filter: string, topic: string): boolean {
  return topic.charCodeAt(0) === DOLLAR && (filter.charCodeAt(0) === PLUS || filter.charCodeAt(0) === HASH);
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
