import type { Context } from '../context.ts';
import type { ClientsTable } from './clients-table.ts';
import { Session, type SessionRow } from './session.ts';

/** The life of this broker's sessions: begun, resumed, taken over, expired. */
export class Sessions {
  readonly #byClientId = new Map<string, Session>();
  #lastId: number;

  constructor(
    private readonly context: Context,
    private readonly table: ClientsTable,
  ) {
    const { store } = context;
    // Rows of clean sessions are still there after a crash, so their ids cannot be used again yet.
    const highest = store.row<{ id: number | null }>(
      `SELECT max(id) AS id FROM (SELECT max(session) AS id FROM sessions UNION SELECT max(session) FROM queues)`,
    );
    this.#lastId = highest?.id ?? 0;
    const rows = [...store.rows<SessionRow>('SELECT * FROM sessions WHERE expiry_s > 0')];
    const restored = new Map(rows.map((row) => [row.session, Session.restore(context, row)]));
    store.write('DELETE FROM sessions WHERE expiry_s = 0');
    store.write('DELETE FROM queues WHERE session NOT IN (SELECT session FROM sessions)');
    table.restore(restored);
    for (const session of restored.values()) {
      this.#byClientId.set(session.clientId, session);
      this.#expireLater(session);
    }
  }

  get all(): IterableIterator<Session> {
    return this.#byClientId.values();
  }

  isDurable(clientId: string): boolean {
    return this.#byClientId.get(clientId)?.durable ?? false;
  }

  /** The caller has closed any other connection with this client id. */
  open(clientId: string, cleanStart: boolean, expiryS: number): { session: Session; resumed: boolean } {
    const previous = this.#byClientId.get(clientId);
    if (previous && cleanStart) this.#end(previous);
    const session = previous && !cleanStart ? previous : new Session(this.context, ++this.#lastId, clientId, expiryS);
    this.#byClientId.set(clientId, session);
    session.expiry?.cancel();
    session.leftAtS = null;
    this.setExpiry(session, expiryS);
    return { session, resumed: session === previous };
  }

  setExpiry(session: Session, expiryS: number): void {
    const { holdS } = session;
    session.expiryS = expiryS;
    session.save();
    if (session.holdS !== holdS) this.table.holdChanged(session);
  }

  /** The session's connection has closed. */
  leave(session: Session): void {
    if (session.ended) return;
    if (session.expiryS === 0) {
      this.#end(session);
      return;
    }
    session.detach();
    session.leftAtS = this.context.uptime.nowS;
    session.save();
    this.#expireLater(session);
  }

  /** Ends a session that cannot be given all that it is owed. Its client learns so when it connects again. */
  lose(session: Session, cause: string): void {
    const { outlet } = session;
    this.context.counters.sessionsLost++;
    this.context.logger.warn(`the session of client ${JSON.stringify(session.clientId)} has ended: ${cause}`);
    this.#end(session);
    outlet?.close('lost');
  }

  #expireLater(session: Session): void {
    const { uptime, wheel } = this.context;
    const leftS = session.expiryS - uptime.secondsSince(session.leftAtS as number);
    session.expiry = wheel.watch(Math.max(0, leftS) * 1000, () => {
      const owed = session.outbound?.owed ?? 0;
      if (owed > 0) this.lose(session, `it expired with ${owed} messages queued`);
      else this.#end(session);
    });
  }

  #end(session: Session): void {
    session.ended = true;
    session.outlet = undefined;
    session.expiry?.cancel();
    session.outbound?.discard();
    this.table.unsubscribeAll(session);
    this.#byClientId.delete(session.clientId);
    if (session.durable) this.context.store.write('DELETE FROM sessions WHERE session = ?', session.id);
  }
}
