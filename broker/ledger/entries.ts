import type { Store } from '../storage/store.ts';
import type { Entry, Kind } from './entry.ts';

const SELECT = 'SELECT kind, key, stamp, value, expires_ms AS expiresAtMs, author, number FROM ledger';
const REPLACE = 'REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?)';
/** What an entry costs beyond its key and value. */
const ENTRY_BYTES = 256;
const CACHE_BYTES = 16 * 2 ** 20;
const PREFETCHED_VALUE_BYTES = 2048;

interface Change {
  kind: Kind;
  key: string;
  /** Null if it was dropped. */
  entry: Entry | null;
}

/** What is in memory of one kind, by key. Null is a key with no entry. */
class Shelf {
  readonly unsynced = new Map<string, Change>();
  readonly unwritten = new Map<string, Change>();
  /** Of those that are not synced, until they change. */
  sortedKeys: string[] | undefined;
  /** Those lately read by themselves. */
  readonly cached = new Map<string, Entry | null>();
  /** Those last read together. They are apart, so that a scan does not empty the cache. */
  prefetched: Map<string, Entry | null> | undefined;
}

export function entryBytes(entry: Entry | null | undefined): number {
  return entry ? ENTRY_BYTES + entry.key.length + entry.value.length : 0;
}

/** As SQLite does, by code point. JavaScript's own order differs beyond U+FFFF. */
export function compareKeys(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

/** The ledger's table. A change shows at once, and only the last one of a key in a transaction is written. */
export class Entries {
  readonly #shelves = new Map<Kind, Shelf>();
  #cacheBytes = 0;

  constructor(private readonly store: Store) {}

  get(kind: Kind, key: string): Entry | undefined {
    const { unsynced, cached, prefetched } = this.#shelf(kind);
    const change = unsynced.get(key);
    if (change) return change.entry ?? undefined;
    const held = prefetched?.has(key) ? prefetched.get(key) : cached.get(key);
    if (held !== undefined) return held ?? undefined;
    const entry = this.store.row<Entry>(`${SELECT} WHERE kind = ? AND key = ?`, kind, key);
    this.#cache({ kind, key, entry: entry ?? null });
    return entry;
  }

  /** Reads in one statement what `get` is about to be asked for. Large values are left for then. */
  prefetch(kind: Kind, keys: string[]): void {
    if (keys.length < 2) return;
    const query = `SELECT wanted.key, stamp, iif(length(ledger.value) <= ${PREFETCHED_VALUE_BYTES}, ledger.value, NULL),
      expires_ms, author, number FROM json_each(?) AS wanted CROSS JOIN ledger ON kind = ? AND ledger.key = wanted.value`;
    type Row = [
      index: number,
      stamp: number,
      value: Buffer | null,
      expiresAtMs: number,
      author: string,
      number: number,
    ];
    const rows = this.store.tuples<Row>(query, JSON.stringify(keys), kind);
    const prefetched = new Map<string, Entry | null>();
    for (const key of keys) prefetched.set(key, null);
    for (const [index, stamp, value, expiresAtMs, author, number] of rows) {
      const key = keys[index] as string;
      if (value) prefetched.set(key, { kind, key, stamp, value, expiresAtMs, author, number });
      else prefetched.delete(key);
    }
    this.#shelf(kind).prefetched = prefetched;
  }

  set(kind: Kind, key: string, entry: Entry | null): void {
    const shelf = this.#shelf(kind);
    const change = { kind, key, entry };
    this.store.expect(entryBytes(entry) - entryBytes(shelf.unwritten.get(key)?.entry));
    if (!shelf.unsynced.has(key)) shelf.sortedKeys = undefined;
    shelf.unsynced.set(key, change);
    shelf.unwritten.set(key, change);
    this.store.beforeCommit(this.#write);
  }

  /** So many keys from one on, in the order of their bytes. */
  keys(kind: Kind, from: string, count: number): string[] {
    const query = 'SELECT key FROM ledger WHERE kind = ? AND key >= ? ORDER BY key LIMIT +?';
    const stored = this.store.tuples<[string]>(query, kind, from, count).map(([key]) => key);
    const shelf = this.#shelf(kind);
    shelf.sortedKeys ??= [...shelf.unsynced.keys()].sort(compareKeys);
    const fresh = shelf.sortedKeys;
    let low = 0;
    for (let high = fresh.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (compareKeys(fresh[middle] as string, from) < 0) low = middle + 1;
      else high = middle;
    }
    if (low === fresh.length) return stored;
    return [...new Set([...stored, ...fresh.slice(low, low + count)])].sort(compareKeys).slice(0, count);
  }

  /** Of those that are synced, with keys from one on and below another. */
  count(kind: Kind, from: string, below: string): number {
    const query = 'SELECT count(*) AS count FROM ledger WHERE kind = ? AND key >= ? AND key < ?';
    return this.store.row<{ count: number }>(query, kind, from, below)?.count ?? 0;
  }

  /** Only those that are synced, in the order of their numbers. */
  by(author: string, after: number, through: number): Iterable<Entry> {
    const query = `${SELECT} WHERE author = ? AND author <> '' AND number > ? AND number <= ? ORDER BY number`;
    return this.store.rows<Entry>(query, author, after, through);
  }

  expired(kind: Kind, nowMs: number, count: number): Entry[] {
    const query = 'SELECT key FROM ledger WHERE kind = ? AND expires_ms > 0 AND expires_ms <= ? LIMIT +?';
    return [...this.store.rows<{ key: string }>(query, kind, nowMs, count)]
      .filter(({ key }) => !this.#shelf(kind).unsynced.has(key))
      .map(({ key }) => this.get(kind, key) as Entry);
  }

  emptyCache(): void {
    this.#cacheBytes = 0;
    for (const shelf of this.#shelves.values()) {
      shelf.cached.clear();
      shelf.prefetched = undefined;
    }
  }

  #shelf(kind: Kind): Shelf {
    const shelf = this.#shelves.get(kind);
    return shelf ?? (this.#shelves.set(kind, new Shelf()).get(kind) as Shelf);
  }

  #cache({ kind, key, entry }: Change): void {
    const { cached } = this.#shelf(kind);
    this.#cacheBytes += entry ? entryBytes(entry) - entryBytes(cached.get(key)) : ENTRY_BYTES + key.length;
    cached.set(key, entry);
    if (this.#cacheBytes >= CACHE_BYTES) this.emptyCache();
  }

  readonly #write = (): void => {
    const { store } = this;
    for (const shelf of this.#shelves.values()) {
      if (shelf.unwritten.size === 0) continue;
      const changes = [...shelf.unwritten.values()];
      shelf.unwritten.clear();
      for (const { kind, key, entry } of changes) {
        store.expect(-entryBytes(entry));
        if (!entry) store.write('DELETE FROM ledger WHERE kind = ? AND key = ?', kind, key);
        else {
          const { stamp, expiresAtMs, author, number, value } = entry;
          store.write(REPLACE, kind, key, stamp, expiresAtMs, author, number, value);
        }
      }
      store.whenSynced(() => this.#synced(shelf, changes));
    }
  };

  #synced(shelf: Shelf, changes: Change[]): void {
    for (const change of changes) {
      const { key } = change;
      if (shelf.unsynced.get(key) !== change) continue;
      shelf.unsynced.delete(key);
      shelf.sortedKeys = undefined;
      shelf.prefetched?.delete(key);
      if (shelf.cached.has(key)) this.#cache(change);
    }
  }
}
