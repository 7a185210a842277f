import type { Database } from 'better-sqlite3';
import type { Context } from '../context.ts';
import { timeAt } from './calendar.ts';

/** What a restore has given up. It stays on disk until the broker has counted and logged it. */
export interface Losses {
  sessions: number;
  messages: number;
}

/**
 * Makes a backup fit to start from. Its broker has gone on since, and nothing here says how far. Its log, its cursors
 * and its ledger are mended by the other brokers. The rest would be done twice, or hide a gap, and is given up.
 */
export function prepareRestore(database: Database, wallMs: number, keepQueues: boolean): Losses {
  const run = (sql: string, ...values: (string | number)[]): number => database.prepare(sql).run(...values).changes;
  const nowMs = timeAt(
    database.prepare<[], string>("SELECT value FROM facts WHERE name = 'calendar'").pluck().get(),
    wallMs,
  );
  // No member remembers any more whether these were withdrawn.
  run("DELETE FROM ledger WHERE kind = 'will' AND expires_ms <= ?", nowMs);
  run(`UPDATE facts SET value = json_set(json_remove(value, '$.promisedTo'), '$.forgetful', json('true'))
       WHERE name = 'vote'`);
  if (keepQueues) return { sessions: 0, messages: 0 };

  const unordered = database.prepare<[], number>('SELECT total(count) FROM outbox').pluck().get() as number;
  run('DELETE FROM outbox');
  run("UPDATE facts SET value = json_set(value, '$.owed', json('false')) WHERE name = 'sequence'");
  run("DELETE FROM ledger WHERE kind = 'overdue'");
  const losses = {
    // A bridge delivers at least once. The broker deletes the queues and subscriptions of the others when it starts.
    sessions: run("DELETE FROM sessions WHERE kind <> 'bridge' AND expiry_s > 0"),
    messages: unordered + run('DELETE FROM delayed WHERE due_ms <= ?', nowMs),
  };
  run("REPLACE INTO facts VALUES ('restored', ?)", JSON.stringify(losses));
  return losses;
}

export function describeLosses({ sessions, messages }: Losses): string {
  return `persistent sessions ended: ${sessions}; delayed or ordered messages dropped: ${messages}`;
}

export function reportRestore({ counters, logger, store }: Context): void {
  const fact = store.fact<string>('restored');
  if (!fact) return;
  const losses: Losses = JSON.parse(fact);
  counters.sessionsLost += losses.sessions;
  counters.expired += losses.messages;
  logger.warn(`starting from a backup (${describeLosses(losses)})`);
  store.write("DELETE FROM facts WHERE name = 'restored'");
}
