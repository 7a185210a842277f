import { type Clock, oncePerTurn, type Timer } from '../../wire/clock.ts';
import { explainDatabaseError } from '../../wire/program/database.ts';
import type { Logger } from '../../wire/program/logger.ts';
import { bytesOf, type Disk, statementsOf, type Value, type Write } from './disk.ts';

const RETRY_MS = 1000;
const MAX_LINGER_MS = 50;
const MAX_UNSYNCED_BYTES = 32 * 2 ** 20;

class Transaction {
  readonly preparations = new Set<() => void>();
  readonly writes: Write[] = [];
  readonly waiters: (() => void)[] = [];
  writtenBytes = 0;
  expectedBytes = 0;
  /** It is to be committed as soon as the disk is free. */
  due = false;
  lingering: Timer | undefined;

  get bytes(): number {
    return this.writtenBytes + this.expectedBytes;
  }

  get empty(): boolean {
    return this.writes.length + this.preparations.size + this.waiters.length === 0;
  }
}

/**
 * Group commit. All that is written in a turn of the event loop, or while the last commit is syncing, becomes one
 * transaction. Transactions reach the disk in order, and a failed one is tried until it succeeds.
 */
export class Store {
  /** Why the disk cannot be written, while that is so. */
  failure: string | undefined;
  /** Names the open transaction. */
  transaction = 0;
  #open = new Transaction();
  #syncing: Transaction | undefined;
  #lastSyncMs = 0;
  #closed = false;
  readonly #statement: ReturnType<typeof statementsOf>;
  readonly #commitSoon: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly disk: Disk,
    private readonly logger: Logger,
  ) {
    this.#statement = statementsOf(disk.reader);
    this.#commitSoon = oncePerTurn(clock, () => this.#commit());
  }

  /** Whoever can wait should, until `whenSynced`. */
  get congested(): boolean {
    return this.#open.bytes + (this.#syncing?.bytes ?? 0) > MAX_UNSYNCED_BYTES;
  }

  /** What the open transaction has so far. */
  get openBytes(): number {
    return this.#open.bytes;
  }

  get file(): string {
    return this.disk.reader.name;
  }

  /** How much more of messages may be stored. The rest of the disk is kept for delivering those that are. */
  get spareBytes(): number {
    return this.failure === undefined ? this.disk.spareBytes - this.#open.bytes : 0;
  }

  /** Why there is no room for some messages. */
  get shortage(): string {
    return this.failure ?? `the disk of ${this.file} has no more room for them; free some space`;
  }

  get problem(): string | undefined {
    if (this.spareBytes > 0) return undefined;
    return this.failure ?? `the disk of ${this.file} is nearly full, so messages are refused: free some space`;
  }

  /** A read that fails throws a SetupError. The broker cannot go on from there without breaking a promise. */
  *rows<Row>(sql: string, ...parameters: Value[]): Generator<Row> {
    try {
      yield* this.#statement(sql).iterate(...parameters) as IterableIterator<Row>;
    } catch (error) {
      throw explainDatabaseError(error, this.file);
    }
  }

  row<Row>(sql: string, ...parameters: Value[]): Row | undefined {
    try {
      return this.#statement(sql).get(...parameters) as Row | undefined;
    } catch (error) {
      throw explainDatabaseError(error, this.file);
    }
  }

  /** All rows at once, each as a list of its columns, which is the quickest way to read many. */
  tuples<Row extends Value[]>(sql: string, ...parameters: Value[]): Row[] {
    try {
      return this.#statement(sql)
        .raw()
        .all(...parameters) as Row[];
    } catch (error) {
      throw explainDatabaseError(error, this.file);
    }
  }

  write(...write: Write): void {
    this.#open.writes.push(write);
    this.#open.writtenBytes += bytesOf(write);
    this.#hurry();
  }

  /** Counts what a preparation is going to write, or with a negative count, that it is doing so now. */
  expect(bytes: number): void {
    this.#open.expectedBytes += bytes;
  }

  /** Runs `prepare` once, just before the open transaction closes: state that changes often is written only then. */
  beforeCommit(prepare: () => void): void {
    this.#open.preparations.add(prepare);
    this.#hurry();
  }

  /**
   * The same, for progress that nobody waits for. A commit of its own would keep the next message from the disk for
   * the length of a sync, so it waits that long for one to share.
   */
  withNextCommit(prepare: () => void): void {
    const open = this.#open;
    open.preparations.add(prepare);
    if (!open.due) open.lingering ??= this.clock.after(Math.min(this.#lastSyncMs, MAX_LINGER_MS), () => this.#hurry());
  }

  /** Runs `action` once all that was written so far is synced, which may be at once. */
  whenSynced(action: () => void): void {
    if (!this.#open.empty) this.afterCommit(action);
    else if (this.#syncing) this.#syncing.waiters.push(action);
    else action();
  }

  /** The same, for code that awaits. If the disk fails, it waits for that to come back. */
  synced(): Promise<void> {
    return new Promise((resolve) => this.whenSynced(resolve));
  }

  /** Runs `action` once the open transaction is synced, even if nothing is in it yet. */
  afterCommit(action: () => void): void {
    this.#open.waiters.push(action);
    this.#hurry();
  }

  fact<T extends string | number>(name: string): T | undefined {
    return this.row<{ value: T }>('SELECT value FROM facts WHERE name = ?', name)?.value;
  }

  saveFact(name: string, value: string | number): void {
    this.write('REPLACE INTO facts VALUES (?, ?)', name, value);
  }

  /** Nothing is committed or reported after this. */
  close(): void {
    this.#closed = true;
  }

  #hurry(): void {
    this.#open.due = true;
    this.#commitSoon();
  }

  #commit(): void {
    if (this.#closed || this.#syncing || !this.#open.due) return;
    this.#open.lingering?.cancel();
    for (const prepare of this.#open.preparations) prepare();
    this.#syncing = this.#open;
    this.#open = new Transaction();
    this.transaction++;
    this.#attempt(this.#syncing);
  }

  #attempt(transaction: Transaction): void {
    if (this.#closed) return;
    const begunAtMs = this.clock.nowMs();
    this.disk.commit(transaction.writes, (failure) => {
      if (this.#closed) return;
      this.#lastSyncMs = this.clock.nowMs() - begunAtMs;
      if (failure && failure !== this.failure) this.logger.error(failure);
      if (!failure && this.failure) this.logger.info('the disk can be written again');
      this.failure = failure;
      if (failure) {
        this.clock.after(RETRY_MS, () => this.#attempt(transaction));
        return;
      }
      // A waiter that waits again joins the end of this list, and so keeps its place behind the others.
      for (const waiter of transaction.waiters) waiter();
      this.#syncing = undefined;
      if (this.#open.due) this.#commitSoon();
    });
  }
}
