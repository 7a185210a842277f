import type { Calendar } from '../storage/calendar.ts';
import type { Store } from '../storage/store.ts';
import { Entries, entryBytes } from './entries.ts';
import { authorName, type Entry, isNewer, type Kind, SCOPES, type Scope, type Vector, writesBulk } from './entry.ts';

export const PAGE_BYTES = 128 * 2 ** 10;
/** An author with no entries left is remembered for this long after its last one. */
const AUTHOR_KEPT_US = 30 * 24 * 3600 * 1e6;
/** What decides whether a retained message that comes is kept. */
const RETAINED_KINDS = ['retained', 'erased', 'cleared'] as const;

interface Author {
  author: string;
  scope: Scope;
  number: number;
  stamp: number;
  /** The number as it is on disk. Only those up to it are passed on. */
  synced: number;
}

/** What is left of one author's entries in a range of numbers. */
export interface Page {
  author: string;
  scope: Scope;
  after: number;
  through: number;
  /** Of the author's latest entry. */
  stamp: number;
  entries: Entry[];
}

type Draft = Pick<Entry, 'kind' | 'key' | 'value'> & Partial<Pick<Entry, 'stamp' | 'expiresAtMs'>>;

/**
 * State that several brokers keep, and any of them may change: of two entries for a key, the newer stands.
 * A broker that has all of each author's numbers has everything, so catching up costs only what was missed.
 */
export class Ledger {
  /** There is more to pass on. */
  grown: (() => void) | undefined;
  readonly #entries: Entries;
  readonly #authors = new Map<string, Author>();
  readonly #unsaved = new Set<Author>();
  readonly #watchers = new Map<Kind, ((entry: Entry) => void)[]>();

  constructor(
    private readonly store: Store,
    private readonly calendar: Calendar,
    private readonly incarnation: string,
  ) {
    this.#entries = new Entries(store);
    for (const author of store.rows<Author>('SELECT *, number AS synced FROM authors')) {
      this.#authors.set(author.author, author);
      calendar.hear(author.stamp);
    }
  }

  get(kind: Kind, key: string): Entry | undefined {
    return this.#entries.get(kind, key);
  }

  /** These keys are about to be read, which costs far less together. */
  prefetch(kinds: readonly Kind[], keys: string[]): void {
    for (const kind of kinds) this.#entries.prefetch(kind, keys);
  }

  /** For the kinds that fit in memory. */
  all(kind: Kind): Entry[] {
    return this.keys(kind, '', Number.MAX_SAFE_INTEGER).flatMap((key) => this.get(kind, key) ?? []);
  }

  /** From one on, in the order of their bytes. The entry of a key may have just been dropped. */
  keys(kind: Kind, from: string, count: number): string[] {
    return this.#entries.keys(kind, from, count);
  }

  /** Of those that are synced, with keys from one on and below another. */
  count(kind: Kind, from: string, below: string): number {
    return this.#entries.count(kind, from, below);
  }

  /** Up to a page of what is left of an author's synced entries in a range of numbers, and where that ends. */
  slice(author: string, after: number, through: number): Pick<Page, 'entries' | 'through'> {
    const entries: Entry[] = [];
    let bytes = 0;
    for (const entry of this.#entries.by(author, after, through)) {
      entries.push(entry);
      bytes += entryBytes(entry);
      if (bytes >= PAGE_BYTES) return { entries, through: entry.number };
    }
    return { entries, through };
  }

  /** Some of those whose time is up. What becomes of them is up to the owner of the kind. */
  expired(kind: Kind, count: number): Entry[] {
    return this.#entries.expired(kind, this.calendar.nowMs, count);
  }

  /** Writes an entry, as of now unless it has a stamp. It joins the store's open transaction. */
  put({ kind, key, value, stamp = this.calendar.stamp(), expiresAtMs = 0 }: Draft): void {
    const scope = SCOPES[kind];
    const author = this.authorOf(kind);
    const number = this.numberOf(author) + 1;
    if (author) this.#advance(author, scope, number, stamp);
    this.#entries.set(kind, key, { kind, key, value, stamp, expiresAtMs, author, number });
  }

  /** From this broker alone. The others must have their own reason to drop it. */
  drop(kind: Kind, key: string): void {
    this.#entries.set(kind, key, null);
  }

  /** Tells of each entry that comes from another broker and stands. */
  watch(kind: Kind, watcher: (entry: Entry) => void): void {
    this.#watchers.set(kind, [...(this.#watchers.get(kind) ?? []), watcher]);
  }

  /** This broker, as an author. */
  authorOf(kind: Kind): string {
    return authorName(kind, this.incarnation);
  }

  /** How far this broker has written. */
  get ownVector(): Vector {
    const own = [...this.#authors.values()].filter(({ author }) => author.endsWith(this.incarnation));
    return Object.fromEntries(own.map(({ author, number }) => [author, number]));
  }

  numberOf(author: string): number {
    return this.#authors.get(author)?.number ?? 0;
  }

  vector(scopes: readonly Scope[]): Vector {
    const authors = [...this.#authors.values()].filter(({ scope }) => scopes.includes(scope));
    return Object.fromEntries(authors.map(({ author, number }) => [author, number]));
  }

  /** The next that somebody lacks, who has come this far. */
  pageAfter(theirs: Vector, scopes: readonly Scope[], bulk: boolean): Page | undefined {
    for (const { author, scope, stamp, synced } of this.#authors.values()) {
      const after = theirs[author] ?? 0;
      if (after >= synced || !scopes.includes(scope) || writesBulk(author) !== bulk) continue;
      return { author, scope, after, stamp, ...this.slice(author, after, synced) };
    }
    return undefined;
  }

  /** False if earlier pages are missing. */
  merge({ author, scope, after, through, stamp, entries }: Page): boolean {
    const had = this.numberOf(author);
    if (after > had) return false;
    if (through <= had) return true;
    this.calendar.hear(stamp);
    this.#advance(author, scope, through, stamp);
    const news = entries.filter(({ number }) => number > had);
    const keys = news.map(({ key }) => key);
    if (writesBulk(author)) this.prefetch(RETAINED_KINDS, keys);
    for (const entry of news) {
      if (!isNewer(entry, this.get(entry.kind, entry.key))) continue;
      this.#entries.set(entry.kind, entry.key, entry);
      for (const watcher of this.#watchers.get(entry.kind) ?? []) watcher(entry);
    }
    return true;
  }

  /** What is in use is soon read again, and the rest gives its memory back. */
  emptyCache(): void {
    this.#entries.emptyCache();
  }

  forgetIdleAuthors(): void {
    const now = this.calendar.stamp();
    for (const { author, stamp, number } of this.#authors.values()) {
      if (now - stamp < AUTHOR_KEPT_US || author.endsWith(this.incarnation)) continue;
      const [remaining] = this.#entries.by(author, 0, number);
      if (remaining) continue;
      this.#authors.delete(author);
      this.store.write('DELETE FROM authors WHERE author = ?', author);
    }
  }

  #advance(name: string, scope: Scope, number: number, stamp: number): void {
    const author = this.#authors.get(name) ?? { author: name, scope, number, stamp, synced: 0 };
    author.number = number;
    author.stamp = Math.max(author.stamp, stamp);
    this.#authors.set(name, author);
    this.#unsaved.add(author);
    this.store.beforeCommit(this.#save);
  }

  readonly #save = (): void => {
    for (const author of this.#unsaved) {
      const { scope, number, stamp } = author;
      this.store.write('REPLACE INTO authors VALUES (?, ?, ?, ?)', author.author, scope, number, stamp);
      this.store.whenSynced(() => {
        author.synced = number;
        this.grown?.();
      });
    }
    this.#unsaved.clear();
  };
}
