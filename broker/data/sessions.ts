import { isShared } from '../../topics/filters.ts';
import type { Access } from '../access/access.ts';
import type { Permit } from '../access/permit.ts';
import type { Context } from '../context.ts';
import { filterOfShare } from '../criteria.ts';
import type { ClientsTable } from './clients-table.ts';
import type { Farewell } from './outlet.ts';
import { isRouted } from './rights.ts';
import { Session, type SessionKind, type SessionRow } from './session.ts';

/** Each origin tells of a lapse in its own time. Within this long of the first, they mean the same one. */
const SAME_LAPSE_MS = 10 * 60_000;
/** A smaller queue is not worth its session: other brokers' messages rather wait in their logs. */
const LARGE_QUEUE_BYTES = 64 * 2 ** 20;
/** The space of an ended session takes a moment to come back. */
const RECLAIM_MS = 10_000;

/** What a connection asks of its session. */
interface Opening {
  clientId: string;
  cleanStart: boolean;
  expiryS: number;
  user: string | null;
  purpose: string | undefined;
  stamp: number;
}

interface SessionsListener {
  /** Its client has gone, and it stays. */
  left(session: Session): void;
  ended(session: Session): void;
}

/** The life of this broker's sessions: begun, resumed, taken over, expired. */
export class Sessions {
  readonly clients = new Map<string, Session>();
  /** The queues of shared groups, by name. */
  readonly groups = new Map<string, Session>();
  readonly mailboxes = new Map<string, Session>();
  readonly bridges = new Map<string, Session>();
  #lastId = 0;
  #lapsedAtMs = Number.NEGATIVE_INFINITY;
  #madeRoomAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly table: ClientsTable,
    private readonly access: Access,
    private readonly listener: SessionsListener,
  ) {}

  restore(): void {
    const { calendar, store } = this.context;
    // No id is used twice: rows of clean sessions are still there after a crash, and messages to services name theirs.
    const highest = store.row<{ id: number | null }>(
      `SELECT max(id) AS id FROM (SELECT max(session) AS id FROM sessions UNION SELECT max(session) FROM queues
                                   UNION SELECT -min(session) FROM queues)`,
    );
    this.#lastId = Math.max(calendar.freshSerial, highest?.id ?? 0);
    const restored = [...store.rows<SessionRow>('SELECT * FROM sessions WHERE expiry_s > 0')].map((row) =>
      Session.restore(this.context, row, this.access.permit(row.user, row.kind === 'client' ? row.client_id : '')),
    );
    store.write('DELETE FROM sessions WHERE expiry_s = 0');
    store.write('DELETE FROM queues WHERE abs(session) NOT IN (SELECT session FROM sessions)');
    for (const session of restored) {
      this.#listOf(session).set(session.clientId, session);
      if (session.kind === 'client') this.#expireLater(session);
    }
    this.table.restore(new Map(restored.map((session) => [session.id, session])));
  }

  /** The caller has closed any other connection with this client id. */
  open({ clientId, cleanStart, expiryS, user, purpose, stamp }: Opening): { session: Session; resumed: boolean } {
    const previous = this.clients.get(clientId);
    const permit = this.access.permit(user, clientId);
    // Another user may not be allowed all of the queue, and must not leave a gap in it.
    const foreign =
      previous && previous.user !== null && previous.user !== user && !isCommon(previous, purpose, permit);
    if (previous && cleanStart) this.end(previous, 'its client asked for a clean start');
    else if (foreign) this.end(previous, 'another user has taken its client id');
    else if (previous && purpose !== undefined && purpose !== previous.purpose) {
      this.end(previous, 'its client has given it another purpose');
    }
    const kept = previous?.ended ? undefined : previous;
    const session = kept ?? new Session(this.context, ++this.#lastId, 'client', clientId, permit, expiryS);
    if (kept && kept.user !== user) this.table.permitChanged();
    this.clients.set(clientId, session);
    session.expiry?.cancel();
    Object.assign(session, { leftAtS: null, permit, user, stamp, purpose: purpose ?? session.purpose });
    this.setExpiry(session, expiryS);
    return { session, resumed: session === kept };
  }

  /** One that has no client, and lasts until its owner ends it. */
  openQueue(kind: Exclude<SessionKind, 'client'>, name: string, user: string | null, holdS: number): Session {
    const session = new Session(this.context, ++this.#lastId, kind, name, this.access.permit(user, ''), holdS);
    session.user = user;
    this.#listOf(session).set(name, session);
    session.save();
    return session;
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
      this.end(session, 'its connection closed');
      return;
    }
    session.detach();
    session.leftAtS = this.context.uptime.nowS;
    session.save();
    this.#expireLater(session);
    this.listener.left(session);
  }

  /** Ends a session that cannot be given all that it is owed. Its client learns so when it connects again. */
  lose(session: Session, cause: string): void {
    this.end(session, cause, 'lost');
  }

  /** After a message was queued. */
  enforceLimit(session: Session): void {
    const { maxQueueBytes } = this.context.limits;
    if (session.backlogBytes > maxQueueBytes) this.lose(session, `its queue grew past ${maxQueueBytes} bytes`);
  }

  /** A session that ends with messages owed is counted and logged. */
  end(session: Session, cause: string, farewell?: Farewell): void {
    const { counters, logger, store } = this.context;
    const { outlet } = session;
    if (session.ended) return;
    session.ended = true;
    session.outlet = undefined;
    session.expiry?.cancel();
    session.backlog?.discard();
    this.#listOf(session).delete(session.clientId);
    this.table.unsubscribeAll(session);
    this.listener.ended(session);
    if (session.durable) store.write('DELETE FROM sessions WHERE session = ?', session.id);
    const owed = session.backlog?.owed ?? 0;
    if (farewell === 'lost' || owed > 0) {
      counters.sessionsLost++;
      const line = `the session of ${session.name} has ended with ${owed} messages queued: ${cause}`;
      logger[farewell === 'lost' || session.durable ? 'warn' : 'info'](line);
    }
    if (farewell) outlet?.close(farewell);
  }

  /** Messages were given up for subscriptions with up to this hold: to these filters, or else to any. */
  holdRanOut(holdS: number, filters: Set<string> | undefined): void {
    const nowMs = this.context.clock.nowMs();
    const repeated = nowMs - this.#lapsedAtMs < SAME_LAPSE_MS;
    if (!repeated) this.#lapsedAtMs = nowMs;
    for (const session of [...this.clients.values(), ...this.mailboxes.values()]) {
      const missed = [...session.subscriptions].some(
        ([filter, { qos }]) => qos > 0 && (filters?.has(filter) ?? isRouted(filter)),
      );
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
    const [largest] = [this.clients, this.groups, this.mailboxes, this.bridges]
      .flatMap((list) => [...list.values()])
      .filter(({ backlogBytes }) => backlogBytes >= LARGE_QUEUE_BYTES)
      .sort((a, b) => b.backlogBytes - a.backlogBytes);
    if (!largest) return;
    this.lose(largest, `the disk is nearly full, and its queue of ${largest.backlogBytes} bytes was the largest`);
  }

  #listOf({ kind }: Session): Map<string, Session> {
    if (kind === 'client') return this.clients;
    return kind === 'group' ? this.groups : kind === 'mailbox' ? this.mailboxes : this.bridges;
  }

  #expireLater(session: Session): void {
    const { uptime, wheel } = this.context;
    const leftS = session.expiryS - uptime.secondsSince(session.leftAtS as number);
    session.expiry = wheel.watch(Math.max(0, leftS) * 1000, () => this.end(session, 'it expired'));
  }
}

/** A session that only keeps shared groups alive serves all who may join them. To end it would end their messages. */
function isCommon(session: Session, purpose: string | undefined, permit: Permit): boolean {
  const filters = [...session.subscriptions.keys()];
  return (
    purpose === session.purpose && filters.every((filter) => isShared(filter) && permit.mayShare(filterOfShare(filter)))
  );
}
