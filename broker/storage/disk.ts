import type { Database, Statement } from 'better-sqlite3';

export type Value = string | number | Buffer | null;
export type Write = [sql: string, ...parameters: Value[]];

/** The database, as the store sees it. */
export interface Disk {
  /** Sees what has been committed, and nothing else. */
  readonly reader: Database;
  /** How much more may be stored. */
  readonly spareBytes: number;
  /** Applies the writes as one transaction, and reports when it is synced or why it failed. One at a time. */
  commit(writes: Write[], done: (failure?: string) => void): void;
}

const ROW_BYTES = 64;

/** Roughly, in memory or on disk. */
export function bytesOf(write: Write): number {
  let bytes = ROW_BYTES - write[0].length;
  for (const value of write) if (value !== null && typeof value !== 'number') bytes += value.length;
  return bytes;
}

/** Prepares each statement once. SQLite does it anew for each run if it has `LIMIT ?`, so write `LIMIT +?`. */
export function statementsOf(database: Database): (sql: string) => Statement<Value[]> {
  const prepared = new Map<string, Statement<Value[]>>();
  return (sql) => {
    const statement = prepared.get(sql) ?? database.prepare<Value[]>(sql);
    prepared.set(sql, statement);
    return statement;
  };
}

export function committerOf(database: Database): (writes: Write[]) => void {
  const statement = statementsOf(database);
  return database.transaction((writes: Write[]) => {
    for (const [sql, ...parameters] of writes) statement(sql).run(...parameters);
  });
}
