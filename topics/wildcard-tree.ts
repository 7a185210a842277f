import { DOLLAR } from './filters.ts';

/** One level of the filters that begin alike. */
class Level {
  /** The filter that ends here, and the one that goes on with `#`. */
  filter: string | undefined;
  rest: string | undefined;
  /** Below `+`. */
  any: Level | undefined;
  /** Most levels have one name below them or none, and a map costs as much as three levels. */
  #named: Level | Map<string, Level> | undefined;

  constructor(readonly name: string) {}

  get empty(): boolean {
    return this.filter === undefined && this.rest === undefined && !this.any && !this.#named;
  }

  get named(): Iterable<Level> {
    return this.#named instanceof Map ? this.#named.values() : this.#named ? [this.#named] : [];
  }

  below(name: string): Level | undefined {
    return name === '+' ? this.any : this.spelledIn(name, 0, name.length);
  }

  /** The level below whose name is this part of a text. */
  spelledIn(text: string, start: number, end: number): Level | undefined {
    const named = this.#named;
    if (!named) return undefined;
    if (named instanceof Map) return named.get(text.slice(start, end));
    const { name } = named;
    if (name.length !== end - start) return undefined;
    for (let at = start; at < end; at++) if (text.charCodeAt(at) !== name.charCodeAt(at - start)) return undefined;
    return named;
  }

  add(name: string): Level {
    const level = new Level(name);
    const named = this.#named;
    if (name === '+') this.any = level;
    else if (named instanceof Map) named.set(name, level);
    else this.#named = named ? new Map().set(named.name, named).set(name, level) : level;
    return level;
  }

  remove({ name }: Level): void {
    const named = this.#named;
    if (name === '+') this.any = undefined;
    else if (!(named instanceof Map) || (named.delete(name) && named.size === 0)) this.#named = undefined;
  }
}

/** A set of filters with wildcards, which finds those that match a topic without looking at the others. */
export class WildcardTree {
  readonly #root = new Level('');

  add(filter: string): void {
    const { names, end } = pathOf(filter);
    let level = this.#root;
    for (const name of names) level = level.below(name) ?? level.add(name);
    level[end] = filter;
  }

  /** For a filter that is here. */
  delete(filter: string): void {
    const { names, end } = pathOf(filter);
    const parents: Level[] = [];
    let level = this.#root;
    for (const name of names) {
      parents.push(level);
      level = level.below(name) as Level;
    }
    level[end] = undefined;
    for (let parent = parents.pop(); parent && level.empty; level = parent, parent = parents.pop())
      parent.remove(level);
  }

  match(topic: string, visit: (filter: string) => void): void {
    // A leading wildcard does not match a topic that starts with $ [MQTT-4.7.2-1].
    descend(this.#root, topic, 0, topic.charCodeAt(0) !== DOLLAR, visit);
  }

  /** Whether any filter that shares a topic with this one passes the test. */
  overlaps(filter: string, test: (filter: string) => boolean): boolean {
    const names = filter.split('/');
    const passes = (found: string | undefined): boolean => found !== undefined && test(found);
    const search = (level: Level | undefined, depth: number): boolean => {
      if (!level) return false;
      const name = names[depth];
      const top = level === this.#root;
      const hidden = top && filter.startsWith('$');
      if ((name === undefined || name === '#') && passes(level.filter)) return true;
      if (!hidden && passes(level.rest)) return true;
      if (name === undefined) return false;
      const next = name === '#' ? depth : depth + 1;
      if (!hidden && search(level.any, next)) return true;
      if (name !== '+' && name !== '#') return search(level.below(name), next);
      for (const named of level.named) if (!(top && named.name.startsWith('$')) && search(named, next)) return true;
      return false;
    };
    return search(this.#root, 0);
  }
}

function pathOf(filter: string): { names: string[]; end: 'filter' | 'rest' } {
  const names = filter.split('/');
  return names.at(-1) === '#' ? { names: names.slice(0, -1), end: 'rest' } : { names, end: 'filter' };
}

/** `level` matches the topic up to `start`. Wildcards right below it count if it is `open`. */
function descend(level: Level, topic: string, start: number, open: boolean, visit: (filter: string) => void): void {
  if (open && level.rest !== undefined) visit(level.rest);
  if (start > topic.length) {
    if (level.filter !== undefined) visit(level.filter);
    return;
  }
  const slash = topic.indexOf('/', start);
  const end = slash < 0 ? topic.length : slash;
  const named = level.spelledIn(topic, start, end);
  if (named) descend(named, topic, end + 1, true, visit);
  if (open && level.any) descend(level.any, topic, end + 1, true, visit);
}
