import type { Database } from 'better-sqlite3';
import { SetupError } from '../../wire/errors.ts';

const OF_THE_NETWORK = ['records', 'brokers_table', 'groups_table', 'cursors', 'lapses', 'matched'];

/**
 * Gives the broker's lasting identity, which is on disk before anybody hears of it. Streams are numbered for
 * a cluster, so a broker that moves to another starts afresh in the network, and may only if that loses nothing.
 */
export function claimIdentity(database: Database, cluster: string, newId: () => string): string {
  const fact = database.prepare<[string], string>('SELECT value FROM facts WHERE name = ?').pluck();
  const exists = (query: string, ...values: string[]): boolean => database.prepare(query).get(...values) !== undefined;
  const [known, former] = [fact.get('identity'), fact.get('cluster')];
  if (known !== undefined && former === cluster) return known;

  if (known !== undefined) {
    const metOthers = exists(
      "SELECT 1 FROM records WHERE coalesce(header ->> 'identity', header ->> '$.members[0].identity') <> ?",
      known,
    );
    if (exists('SELECT 1 FROM debts') || (metOthers && exists('SELECT 1 FROM sessions'))) {
      throw new SetupError(
        `${database.name} has undelivered messages or persistent sessions of cluster ${former}: ` +
          `pass --cluster ${former}, or an empty --data for cluster ${cluster}`,
      );
    }
  }
  const identity = newId();
  database.transaction(() => {
    for (const table of OF_THE_NETWORK) database.exec(`DELETE FROM ${table}`);
    database.exec("DELETE FROM ledger WHERE kind IN ('session', 'will', 'mourned', 'progress')");
    database.prepare("REPLACE INTO facts VALUES ('identity', ?), ('cluster', ?)").run(identity, cluster);
  })();
  return identity;
}
