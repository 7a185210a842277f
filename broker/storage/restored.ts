import type { Database } from 'better-sqlite3';
import { timeAt } from './calendar.ts';

/** What a restore has given up. */
export interface Losses {
  sessions: number;
  messages: number;
}

/** What a restore leaves on disk for the broker's next start. */
export interface Restored extends Losses {
  /** Sessions with a higher id have begun since. */
  lastSession: number;
  keptQueues: boolean;
}

/**
 * Makes a backup fit to start from. Its broker has gone on since, and nothing here says how far. Its log, its cursors
 * and its ledger are mended by the other brokers. The rest would be done twice, or hide a gap, and is given up.
 */
export function prepareRestore(database: Database, wallMs: number, keepQueues: boolean): Losses {
  const nowMs = timeAt(
    database.prepare<[], string>("SELECT value FROM facts WHERE name = 'calendar'").pluck().get(),
    wallMs,
  );
  // No member remembers any more whether these were withdrawn.
  run(database, "DELETE FROM ledger WHERE kind = 'will' AND expires_ms <= ?", nowMs);
  run(
    database,
    `UPDATE facts SET value = json_set(json_remove(value, '$.promisedTo'), '$.forgetful', json('true'))
       WHERE name = 'vote'`,
  );
  const losses = keepQueues ? { sessions: 0, messages: 0 } : giveUpQueues(database, nowMs);
  const lastSession = database.prepare<[], number | null>('SELECT max(session) FROM sessions').pluck().get() ?? 0;
  const restored: Restored = { ...losses, lastSession, keptQueues: keepQueues };
  run(database, "REPLACE INTO facts VALUES ('restored', ?)", JSON.stringify(restored));
  return losses;
}

function giveUpQueues(database: Database, nowMs: number): Losses {
  const unordered = database.prepare<[], number>('SELECT total(count) FROM outbox').pluck().get() as number;
  run(database, 'DELETE FROM outbox');
  run(database, "UPDATE facts SET value = json_set(value, '$.owed', json('false')) WHERE name = 'sequence'");
  run(database, "DELETE FROM ledger WHERE kind = 'overdue'");
  return {
    // A bridge delivers at least once. The broker deletes the queues and subscriptions of the others when it starts.
    sessions: run(database, "DELETE FROM sessions WHERE kind <> 'bridge' AND expiry_s > 0"),
    messages: unordered + run(database, 'DELETE FROM delayed WHERE due_ms <= ?', nowMs),
  };
}

function run(database: Database, sql: string, ...values: (string | number)[]): number {
  return database.prepare(sql).run(...values).changes;
}

export function describeLosses({ sessions, messages }: Losses): string {
  return `persistent sessions ended: ${sessions}; delayed or ordered messages dropped: ${messages}`;
}
