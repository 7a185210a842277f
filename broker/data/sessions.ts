import type { Context } from '../context.ts';
import type { ClientsTable } from './clients-table.ts';
import { Session, type SessionRow } from './session.ts';

/** Each origin tells of a lapse in its own time. Within this long of the first, they mean the same one. */
const SAME_LAPSE_MS = 10 * 60_000;
/** A smaller queue is not worth its session: other brokers' messages rather wait in their logs. */
const LARGE_QUEUE_BYTES = 64 * 2 ** 20;
/** The space of an ended session takes a moment to come back. */
const RECLAIM_MS = 10_000;

/** The life of this broker's sessions: begun, resumed, taken over, expired. */
export class Sessions {
  readonly #byClientId = new Map<string, Session>();
  #lastId: number;
  #lapsedAtMs = Number.NEGATIVE_INFINITY;
  #madeRoomAtMs = Number.NEGATIVE_INFINITY;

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

  isDurable(clientId: string): boolean {
    return this.#byClientId.get(clientId)?.durable ?? false;
  }

  /** The caller has closed any other connection with this client id. */
  open(clientId: string, cleanStart: boolean, expiryS: number): { session: Session; resumed: boolean } {
    const previous = this.#byClientId.get(clientId);
    if (previous && cleanStart) this.#end(previous, 'its client asked for a clean start');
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
      this.#end(session, 'its connection closed');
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
    this.#end(session, cause, true);
    outlet?.close('lost');
  }

  /** Messages were given up for subscriptions with up to this hold: to these filters, or else to any. */
  holdRanOut(holdS: number, filters: Set<string> | undefined): void {
    const nowMs = this.context.clock.nowMs();
    const repeated = nowMs - this.#lapsedAtMs < SAME_LAPSE_MS;
    if (!repeated) this.#lapsedAtMs = nowMs;
    for (const session of this.#byClientId.values()) {
      const missed = [...session.subscriptions].some(([filter, { qos }]) => qos > 0 && (filters?.has(filter) ?? true));
      const replacement = repeated && session.begunAtMs >= this.#lapsedAtMs;
      if (!missed || session.holdS > holdS || replacement) continue;
      this.lose(session, 'another broker was cut off from this one for so long that it gave up messages for it');
    }
  }

  /** Other brokers' messages wait for the disk. One session must not hold them all back with a large queue. */
  makeRoom(): void {
    const { clock, store } = this.context;
    if (store.failure !== undefined || clock.nowMs() - this.#madeRoomAtMs < RECLAIM_MS) return;
    this.#madeRoomAtMs = clock.nowMs();
    const largest = [...this.#byClientId.values()].reduce((a, b) => (b.backlogBytes > a.backlogBytes ? b : a));
    if (largest.backlogBytes < LARGE_QUEUE_BYTES) return;
    this.lose(largest, `the disk is nearly full, and its queue of ${largest.backlogBytes} bytes was the largest`);
  }

  #expireLater(session: Session): void {
    const { uptime, wheel } = this.context;
    const leftS = session.expiryS - uptime.secondsSince(session.leftAtS as number);
    session.expiry = wheel.watch(Math.max(0, leftS) * 1000, () => this.#end(session, 'it expired'));
  }

  /** A session that ends with messages owed is counted and logged. */
  #end(session: Session, cause: string, lost = false): void {
    const { counters, logger } = this.context;
    const owed = session.outbound?.owed ?? 0;
    if (lost || owed > 0) {
      counters.sessionsLost++;
      const line = `the session of client ${JSON.stringify(session.clientId)} has ended with ${owed} messages queued: ${cause}`;
      logger[lost || session.durable ? 'warn' : 'info'](line);
    }
    session.ended = true;
    session.outlet = undefined;
    session.expiry?.cancel();
    session.outbound?.discard();
    this.table.unsubscribeAll(session);
    this.#byClientId.delete(session.clientId);
    if (session.durable) this.context.store.write('DELETE FROM sessions WHERE session = ?', session.id);
  }
}
