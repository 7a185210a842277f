import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import Sqlite from 'better-sqlite3';
import { explainDatabaseError, isDamage } from '../../wire/program/database.ts';
import { committerOf, type Write } from './disk.ts';

const WAL_KEPT_BYTES = 16 * 2 ** 20;
const SHRINK_MS = 1000;
/** Steady traffic uses this many free pages again at once. */
const SPARE_PAGES = 256;
/** Commits get their turn between steps. */
const STEP_PAGES = 2048;

const port = parentPort as MessagePort;
const database = new Sqlite(workerData);
database.pragma('synchronous = FULL');
database.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`);
const commit = committerOf(database);
let shrinking: NodeJS.Timeout | undefined;
/** A damaged file is left as it is, for whoever can rescue it. */
let damage: string | undefined;

function attempt(action: () => void): string | undefined {
  if (damage) return damage;
  try {
    action();
    return undefined;
  } catch (error) {
    const { message } = explainDatabaseError(error, database.name) as Error;
    if (isDamage(error)) damage = message;
    return message;
  }
}

/** Gives the space of delivered messages back to the system. A failure here shows again in the next commit. */
function shrink(begun: boolean): void {
  shrinking = undefined;
  attempt(() => {
    const freePages = database.pragma('freelist_count', { simple: true }) as number;
    if (freePages > SPARE_PAGES) {
      database.exec(`PRAGMA incremental_vacuum(${STEP_PAGES})`);
      shrinking = setTimeout(shrink, 0, true);
    } else if (begun && !emptyWal()) shrinking = setTimeout(shrink, SHRINK_MS, true);
  });
}

/** False while another connection reads. Commits must not wait for that one, which may be a backup of gigabytes. */
function emptyWal(): boolean {
  const timeoutMs = database.pragma('busy_timeout', { simple: true });
  database.pragma('busy_timeout = 0');
  try {
    return database.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) === 0;
  } finally {
    database.pragma(`busy_timeout = ${timeoutMs}`);
  }
}

port.on('message', (writes: Write[] | undefined) => {
  if (writes) {
    port.postMessage(attempt(() => commit(writes)));
    shrinking ??= setTimeout(shrink, SHRINK_MS, false);
  } else {
    clearTimeout(shrinking);
    database.close();
    port.close();
  }
});
