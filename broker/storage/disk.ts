import type { Database, Statement } from 'better-sqlite3';

export type Value = string | number | Buffer | null;
export type Write = [sql: string, ...parameters: Value[]];

/** The database, as the store sees it. */
export interface Disk {
  /** Sees what has been committed, and nothing else. */
  readonly reader: Database;
  /** Applies the writes as one transaction, and reports when it is synced or why it failed. One at a time. */
  commit(writes: Write[], done: (failure?: string) => void): void;
}

/** Prepares each statement once. */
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
