import { Fifo } from '../../../wire/fifo.ts';
import type { Context } from '../../context.ts';
import { bytesOf, ENTRY_BYTES, type Entry, lastOf, upTo } from './entry.ts';

/** So that giving up a day's backlog does not hold up the disk. */
const TRIMMED_AT_ONCE = 20_000;

interface Saved {
  /** False while this broker has no place in the sequence. */
  placed: boolean;
  /** The numbers after this one are here. */
  start: number;
  /** Those through this one are committed, and have been delivered. */
  cursor: number;
  /** That of the message at the cursor, or 0 if it is not known. */
  cursorStamp: number;
  /** Nobody needs those through this one any more. */
  floor: number;
  /** Of the ring whose log this broker holds as a voter, or 0. */
  epoch: number;
  lineage: string;
  /** The others hold messages for this broker's subscribers, so a gap would be a loss. */
  owed: boolean;
}

const NOTHING: Saved = {
  placed: false,
  start: 0,
  cursor: 0,
  cursorStamp: 0,
  floor: 0,
  epoch: 0,
  lineage: '',
  owed: false,
};

const COLUMNS = 'ticket, first, last - first + 1 AS count, stamp, skew_ms AS skewMs, messages';

/** This broker's part of the sequence: what it has delivered and others may lack, and on a voter the _tail_ after that. */
export class SequenceLog {
  readonly tail = new Fifo<Entry>();
  bytes = 0;
  readonly #state: Saved;
  /** Committed entries that cannot be read from the disk yet, and the last number that can. */
  #unsynced = new Fifo<Entry>();
  #readable: number;

  constructor(private readonly context: Context) {
    const fact = context.store.fact<string>('sequence');
    this.#state = fact ? JSON.parse(fact) : { ...NOTHING };
    this.#readable = this.cursor;
    if (!this.#state.placed) return;
    for (const entry of this.#rows(this.cursor, Number.MAX_SAFE_INTEGER)) this.tail.push(entry);
    this.bytes = this.#weigh(0, Number.MAX_SAFE_INTEGER, -1).bytes;
    context.calendar.hear(this.#state.cursorStamp);
  }

  get state(): Readonly<Saved> {
    return this.#state;
  }

  get cursor(): number {
    return this.#state.cursor;
  }

  get last(): number {
    const newest = this.tail.at(this.tail.length - 1);
    return newest ? lastOf(newest) : this.cursor;
  }

  /** It leaves as much of the disk as it takes. */
  get hasRoom(): boolean {
    return this.bytes < this.context.store.spareBytes;
  }

  set(changes: Partial<Pick<Saved, 'floor' | 'owed'>>): void {
    this.#change(changes);
  }

  /** Drops all entries, and goes on after a number. */
  restart(cursor: number, cursorStamp = 0): void {
    this.#clear();
    this.#readable = cursor;
    this.#change({ placed: true, start: cursor, cursor, cursorStamp });
  }

  /** Drops all entries, and the place. */
  leave(): void {
    this.#clear();
    this.#change({ ...NOTHING, floor: this.#state.floor });
  }

  append(entry: Entry): void {
    const { ticket, first, stamp, skewMs, messages } = entry;
    const row = [lastOf(entry), first, ticket, stamp, skewMs, messages];
    this.context.store.write('REPLACE INTO sequence VALUES (?, ?, ?, ?, ?, ?)', ...row);
    this.tail.push(entry);
    this.bytes += bytesOf(entry);
  }

  /** Moves the cursor past the first entry of the tail, in the open transaction. */
  commit(): Entry {
    const entry = this.tail.shift() as Entry;
    this.#unsynced.push(entry);
    this.#change({ cursor: lastOf(entry), cursorStamp: entry.stamp + 2 * entry.count });
    return entry;
  }

  /** In one transaction, so that no crash leaves a voter with less than it has promised to keep. */
  replaceTail(entries: Entry[], epoch: number, lineage: string): void {
    this.context.store.write('DELETE FROM sequence WHERE last > ?', this.cursor);
    for (let entry = this.tail.shift(); entry; entry = this.tail.shift()) this.bytes -= bytesOf(entry);
    for (const entry of entries) this.append(entry);
    this.#change({ epoch, lineage });
  }

  /** About so many bytes of what follows a number. */
  read(after: number, bytes: number): Entry[] {
    return this.#state.placed && after >= this.#state.start ? upTo(bytes, this.#following(after)) : [];
  }

  trim(): void {
    const { start, floor } = this.#state;
    if (start >= Math.min(floor, this.#readable)) return;
    const { bytes, last } = this.#weigh(start, Math.min(floor, this.#readable), TRIMMED_AT_ONCE);
    if (last === null) return;
    this.context.store.write('DELETE FROM sequence WHERE last <= ?', last);
    this.bytes -= bytes;
    this.#change({ start: last });
  }

  *#following(after: number): Generator<Entry> {
    yield* this.#rows(after, this.#readable);
    for (const entries of [this.#unsynced, this.tail])
      for (const entry of entries) if (entry.first > after) yield entry;
  }

  #rows(after: number, through: number): Generator<Entry> {
    const sql = `SELECT ${COLUMNS} FROM sequence WHERE last > ? AND last <= ? ORDER BY last`;
    return this.context.store.rows<Entry>(sql, after, through);
  }

  #weigh(after: number, through: number, entries: number): { bytes: number; last: number | null } {
    const sql = `SELECT total(bytes + ?) AS bytes, max(last) AS last FROM (
      SELECT length(messages) AS bytes, last FROM sequence WHERE last > ? AND last <= ? ORDER BY last LIMIT +?)`;
    const weighed = this.context.store.row(sql, ENTRY_BYTES, after, through, entries);
    return weighed as { bytes: number; last: number | null };
  }

  #clear(): void {
    this.context.store.write('DELETE FROM sequence');
    while (this.tail.shift());
    this.#unsynced = new Fifo();
    this.bytes = 0;
  }

  #change(changes: Partial<Saved>): void {
    Object.assign(this.#state, changes);
    this.context.store.beforeCommit(this.#save);
  }

  readonly #save = (): void => {
    const { store } = this.context;
    store.saveFact('sequence', JSON.stringify(this.#state));
    const unsynced = this.#unsynced;
    const { cursor } = this;
    store.afterCommit(() => {
      if (unsynced !== this.#unsynced) return;
      while ((unsynced.at(0)?.first ?? Number.POSITIVE_INFINITY) <= cursor) unsynced.shift();
      this.#readable = cursor;
    });
  };
}
