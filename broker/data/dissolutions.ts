import { NO_BYTES } from '../../wire/bytes.ts';
import type { Context } from '../context.ts';
import { REMOVAL_KEPT_MS } from '../ledger/entry.ts';
import type { Session } from './session.ts';
import type { Sessions } from './sessions.ts';

/**
 * Ends a session in every cluster. A shared durable subscription is kept by a session in each cluster where it was
 * used, and whoever unsubscribes cannot know which those are.
 */
export class Dissolutions {
  constructor(
    private readonly context: Context,
    sessions: Sessions,
  ) {
    context.ledger.watch('dissolved', ({ key, stamp }) => {
      const session = sessions.clients.get(key.slice(key.indexOf(' ') + 1));
      if (!session || session.purpose === null || keyOf(session) !== key || session.stamp >= stamp) return;
      sessions.end(session, 'its user has ended it everywhere', 'taken-over');
    });
  }

  /** The session is a new one, and takes the place of those that end. */
  announce(session: Session): void {
    const { calendar, ledger } = this.context;
    const expiresAtMs = calendar.nowMs + REMOVAL_KEPT_MS;
    ledger.put({ kind: 'dissolved', key: keyOf(session), value: NO_BYTES, stamp: session.stamp, expiresAtMs });
  }
}

function keyOf({ user, clientId }: Session): string {
  return `${encodeURIComponent(user ?? '')} ${clientId}`;
}
