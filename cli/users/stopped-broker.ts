import { randomBytes } from 'node:crypto';
import { applyChange } from '../../broker/access/changes.ts';
import type { Change, Listing } from '../../broker/access/records.ts';
import { Roster } from '../../broker/access/roster.ts';
import { Ledger } from '../../broker/ledger/ledger.ts';
import { Calendar } from '../../broker/storage/calendar.ts';
import { committerOf, type Disk } from '../../broker/storage/disk.ts';
import { MIGRATIONS } from '../../broker/storage/schema.ts';
import { Store } from '../../broker/storage/store.ts';
import { systemClock } from '../../wire/clock.ts';
import { explainDatabaseError, openDataDirectory } from '../../wire/program/database.ts';
import { UNLOGGED } from '../../wire/program/logger.ts';

/** Works on the data directory itself, as one more run of its broker. The next run passes the change on. */
export async function askStoppedBroker(directory: string, change: Change | undefined): Promise<Listing> {
  const { database, close } = openDataDirectory(directory, 'broker', MIGRATIONS);
  let store: Store | undefined;
  try {
    return await new Promise((resolve, reject) => {
      const disk: Disk = {
        reader: database,
        spareBytes: Number.POSITIVE_INFINITY,
        commit(writes, done) {
          try {
            committerOf(database)(writes);
          } catch (error) {
            return reject(explainDatabaseError(error, database.name));
          }
          done();
        },
      };
      store = new Store(systemClock, disk, UNLOGGED);
      const incarnation = randomBytes(16).toString('base64url');
      const roster = new Roster(new Ledger(store, new Calendar(systemClock, store), incarnation));
      if (!change) return resolve(roster.list());
      applyChange(roster, change);
      store.whenSynced(() => resolve(roster.list()));
    });
  } finally {
    store?.close();
    close();
  }
}
