import type { Store } from '../storage/store.ts';
import type { Entry, Kind } from './entry.ts';

const SELECT = 'SELECT kind, key, stamp, value, expires_ms AS expiresAtMs, author, number FROM ledger';
/** What an entry costs beyond its key and value. */
const ENTRY_BYTES = 256;
const CACHE_BYTES = 16 * 2 ** 20;

interface Change {
  kind: Kind;
  key: string;
  /** Undefined if it was dropped. */
  entry: Entry | undefined;
}

export function entryBytes(entry: Entry | undefined): number {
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
  readonly #unsynced = new Map<string, Change>();
  readonly #unwritten = new Map<string, Change>();

  /** Of those that are not synced, until they change. */
  readonly #sortedKeys = new Map<Kind, string[]>();
  /** Of the rest, those lately read or written. Null is a key with no entry. */
  readonly #cache = new Map<string, Entry | null>();
  #cacheBytes = 0;

  constructor(private readonly store: Store) {}

  get(kind: Kind, key: string): Entry | undefined {
    const id = `${kind} ${key}`;
    const change = this.#unsynced.get(id);
    if (change) return change.entry;
    const cached = this.#cache.get(id);
    if (cached !== undefined) return cached ?? undefined;
    const entry = this.store.row<Entry>(`${SELECT} WHERE kind = ? AND key = ?`, kind, key);
    this.#remember(id, entry);
    return entry;
  }

  set(kind: Kind, key: string, entry: Entry | undefined): void {
    const id = `${kind} ${key}`;
    const change = { kind, key, entry };
    this.store.expect(entryBytes(entry) - entryBytes(this.#unwritten.get(id)?.entry));
    if (!this.#unsynced.has(id)) this.#sortedKeys.delete(kind);
    this.#unsynced.set(id, change);
    this.#unwritten.set(id, change);
    this.store.beforeCommit(this.#write);
  }

  /** So many keys from one on, in the order of their bytes. */
  keys(kind: Kind, from: string, count: number): string[] {
    const query = 'SELECT key FROM ledger WHERE kind = ? AND key >= ? ORDER BY key LIMIT ?';
    const stored = Array.from(this.store.rows<{ key: string }>(query, kind, from, count), ({ key }) => key);
    const fresh = this.#freshKeys(kind);
    let low = 0;
    for (let high = fresh.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (compareKeys(fresh[middle] as string, from) < 0) low = middle + 1;
      else high = middle;
    }
    if (low === fresh.length) return stored;
    return [...new Set([...stored, ...fresh.slice(low, low + count)])].sort(compareKeys).slice(0, count);
  }

  /** Only those that are synced, in the order of their numbers. */
  by(author: string, after: number, through: number): Iterable<Entry> {
    const query = `${SELECT} WHERE author = ? AND author <> '' AND number > ? AND number <= ? ORDER BY number`;
    return this.store.rows<Entry>(query, author, after, through);
  }

  expired(kind: Kind, nowMs: number, count: number): Entry[] {
    const query = 'SELECT key FROM ledger WHERE kind = ? AND expires_ms > 0 AND expires_ms <= ? LIMIT ?';
    return [...this.store.rows<{ key: string }>(query, kind, nowMs, count)]
      .filter(({ key }) => !this.#unsynced.has(`${kind} ${key}`))
      .map(({ key }) => this.get(kind, key) as Entry);
  }

  #freshKeys(kind: Kind): string[] {
    const sorted =
      this.#sortedKeys.get(kind) ??
      [...this.#unsynced.values()].flatMap((change) => (change.kind === kind ? change.key : [])).sort(compareKeys);
    this.#sortedKeys.set(kind, sorted);
    return sorted;
  }

  #remember(id: string, entry: Entry | undefined): void {
    this.#cacheBytes += entry ? entryBytes(entry) : ENTRY_BYTES + id.length;
    this.#cache.set(id, entry ?? null);
    if (this.#cacheBytes < CACHE_BYTES) return;
    this.#cache.clear();
    this.#cacheBytes = 0;
  }

  readonly #write = (): void => {
    const { store } = this;
    const changes = [...this.#unwritten];
    this.#unwritten.clear();
    for (const [, { kind, key, entry }] of changes) {
      store.expect(-entryBytes(entry));
      if (!entry) store.write('DELETE FROM ledger WHERE kind = ? AND key = ?', kind, key);
      else {
        const { stamp, expiresAtMs, author, number, value } = entry;
        const row = [kind, key, stamp, expiresAtMs, author, number, value];
        store.write('REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?)', ...row);
      }
    }
    store.whenSynced(() => {
      for (const [id, change] of changes) {
        if (this.#unsynced.get(id) !== change) continue;
        this.#unsynced.delete(id);
        this.#sortedKeys.delete(change.kind);
        this.#remember(id, change.entry);
      }
    });
  };
}
