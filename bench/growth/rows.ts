// What is in the database of a running broker.
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';

export const DELETIONS = 'ledger: erased';

export function readDatabase({ settings: { data } }, read) {
  const database = new Sqlite(join(data, 'broker.db'), { readonly: true });
  try {
    return read(database);
  } finally {
    database.close();
  }
}

/** By table and, in the ledger, by kind. */
export function countRows(broker) {
  return readDatabase(broker, (database) => {
    const tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'ledger'").pluck();
    const counts = [
      ...tables.all().map((table) => [table, database.prepare(`SELECT count(*) FROM ${table}`).pluck().get()]),
      ...database.prepare("SELECT 'ledger: ' || kind, count(*) FROM ledger GROUP BY kind").raw().all(),
    ];
    return Object.fromEntries(counts.filter(([, count]) => count > 0));
  });
}

/** The deletion of a retained message is remembered for 30 days. This is their share of a copy, in the pages in use. */
export function bytesPerDeletion(broker) {
  const file = `${broker.settings.data}.db`;
  const usedBytes = readDatabase(broker, (database) => {
    database.prepare('VACUUM INTO ?').run(file);
    return database.prepare('SELECT sum(pgsize) FROM dbstat').pluck().get();
  });
  const copy = new Sqlite(file);
  const bytes = () => copy.exec('VACUUM').serialize().length;
  const deleted = "SELECT key FROM ledger WHERE kind = 'erased'";
  const [before, count] = [bytes(), copy.prepare(deleted).all().length];
  copy.exec(`DELETE FROM ledger WHERE kind IN ('erased', 'retained', 'known') AND key IN (${deleted})`);
  const share = 1 - bytes() / before;
  copy.close();
  return (share * usedBytes) / Math.max(1, count);
}
