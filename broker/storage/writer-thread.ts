import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import Sqlite from 'better-sqlite3';
import { explainDatabaseError } from '../../wire/database.ts';
import { committerOf, type Write } from './disk.ts';

const WAL_KEPT_BYTES = 16 * 2 ** 20;

const port = parentPort as MessagePort;
const database = new Sqlite(workerData);
database.pragma('synchronous = FULL');
database.pragma(`journal_size_limit = ${WAL_KEPT_BYTES}`);
const commit = committerOf(database);

port.on('message', (writes: Write[] | undefined) => {
  if (!writes) {
    database.close();
    port.close();
    return;
  }
  try {
    commit(writes);
    port.postMessage(undefined);
  } catch (error) {
    port.postMessage((explainDatabaseError(error, database.name) as Error).message);
  }
});
