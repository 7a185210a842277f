import { hasWildcard, matches } from './filters.ts';
import { WildcardTree } from './wildcard-tree.ts';

/** Finds the filters that match a topic. Each filter has owners, which may be anything but sets. */
export class FilterIndex<Owner extends NonNullable<unknown>> {
  /** Rises with every change. */
  revision = 0;
  /** They hear of each filter that changes. */
  readonly watchers: ((filter: string) => void)[] = [];
  /** Most filters have one owner, and a set would cost several times what all else does. */
  readonly #owners = new Map<string, Owner | Set<Owner>>();
  readonly #wildcards = new WildcardTree();

  /** How many filters have an owner. */
  get size(): number {
    return this.#owners.size;
  }

  get empty(): boolean {
    return this.#owners.size === 0;
  }

  /** The filters of which some owner passes the test. They may change while they are gone through. */
  *select(test: (owner: Owner) => boolean): Generator<string> {
    for (const [filter, owners] of this.#owners) {
      if (owners instanceof Set ? [...owners].some(test) : test(owners)) yield filter;
    }
  }

  count(filter: string): number {
    const owners = this.#owners.get(filter);
    return owners instanceof Set ? owners.size : Number(owners !== undefined);
  }

  owners(filter: string): Iterable<Owner> {
    const owners = this.#owners.get(filter);
    return owners instanceof Set ? owners : owners === undefined ? [] : [owners];
  }

  add(filter: string, owner: Owner): void {
    const owners = this.#owners.get(filter);
    if (owners === undefined) {
      this.#owners.set(filter, owner);
      if (hasWildcard(filter)) this.#wildcards.add(filter);
    } else if (owners instanceof Set) owners.add(owner);
    else if (owners !== owner) this.#owners.set(filter, new Set([owners, owner]));
    this.touch(filter);
  }

  delete(filter: string, owner: Owner): void {
    const owners = this.#owners.get(filter);
    if (owners === owner) {
      this.#owners.delete(filter);
      if (hasWildcard(filter)) this.#wildcards.delete(filter);
    } else if (!(owners instanceof Set && owners.delete(owner))) return;
    else if (owners.size === 1) this.#owners.set(filter, [...owners][0] as Owner);
    this.touch(filter);
  }

  /** What an owner makes of this filter has changed. */
  touch(filter: string): void {
    this.revision++;
    for (const watcher of this.watchers) watcher(filter);
  }

  /** Visits each owner once for each of its filters that matches. */
  match(topic: string, visit: (owner: Owner, filter: string) => void): void {
    const found = (filter: string): void => {
      const owners = this.#owners.get(filter);
      if (owners instanceof Set) for (const owner of owners) visit(owner, filter);
      else if (owners !== undefined) visit(owners, filter);
    };
    found(topic);
    this.#wildcards.match(topic, found);
  }

  /** Whether any filter that shares a topic with this one passes the test. A wildcard costs a pass over the topics. */
  overlaps(filter: string, test: (owner: Owner, filter: string) => boolean): boolean {
    const passes = (theirs: string): boolean => {
      for (const owner of this.owners(theirs)) if (test(owner, theirs)) return true;
      return false;
    };
    for (const topic of hasWildcard(filter) ? this.#owners.keys() : [filter]) {
      if (matches(filter, topic) && !hasWildcard(topic) && passes(topic)) return true;
    }
    return this.#wildcards.overlaps(filter, passes);
  }
}
