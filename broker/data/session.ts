import type { Permit } from '../access/permit.ts';
import type { Outcome } from '../boundary.ts';
import type { Context } from '../context.ts';
import type { Watch } from '../heartbeat/timing-wheel.ts';
import { MIN_HOLD_S } from '../interest.ts';
import type { Message, Qos } from '../message.ts';
import { Backlog, type SavedBacklog } from './backlog.ts';
import type { Badge, Lane } from './lanes/lane.ts';
import type { Outbound } from './outbound.ts';
import type { Outlet } from './outlet.ts';
import { MEMORY_BYTES } from './queue.ts';
import type { SharedPage } from './shared-pages.ts';
import type { Grant, Subscription } from './subscription.ts';

/** Past this backlog, messages for QoS 0 subscriptions are dropped. */
export const MAX_QOS0_BACKLOG_BYTES = 64 * 2 ** 20;

/** The queue of a shared group is kept as a session is, under the group's name. So are mailboxes and bridges. */
export type SessionKind = 'client' | 'group' | 'mailbox' | 'bridge';

export interface SessionRow {
  session: number;
  kind: SessionKind;
  client_id: string;
  user: string | null;
  purpose: string | null;
  stamp: number;
  expiry_s: number;
  left_at_s: number | null;
  progress: string;
}

interface Saved {
  backlog?: SavedBacklog;
  unreleased: [packetId: number, outcome: Outcome][];
  replays: string[];
}

/** What the broker keeps for one client id. A durable session outlives its connection and the broker's process. */
export class Session {
  readonly durable: boolean;
  outlet: Outlet | undefined;
  /** Undefined in a broker without lanes, and for all but clients. */
  lane: Lane | undefined;
  /** What its last connection came with. Undefined if that says no more than its user and client id. */
  badge: Badge | undefined;
  /** Undefined until it publishes. It is its lane's, once that can overtake none of its earlier messages. */
  track: number | undefined;
  /** Of its latest connection, with the network time at which that began. */
  user: string | null = null;
  stamp = 0;
  /** What its client says that it is for. */
  purpose: string | null = null;
  readonly subscriptions = new Map<string, Subscription>();
  /** By the broker's uptime. Null while connected. */
  leftAtS: number | null = null;
  expiry: Watch | undefined;
  ended = false;
  /** In this run of the broker. */
  readonly begunAtMs: number;
  // Most sessions never need these three, and a broker has tens of thousands.
  backlog: Backlog | undefined;
  /** The filters that are still owed retained messages, with where to go on if that was interrupted. */
  replays: Map<string, string | undefined> | undefined;
  #unreleased: Map<number, Outcome> | undefined;

  constructor(
    private readonly context: Context,
    readonly id: number,
    readonly kind: SessionKind,
    readonly clientId: string,
    public permit: Permit,
    public expiryS: number,
  ) {
    this.durable = expiryS > 0;
    this.begunAtMs = context.clock.nowMs();
  }

  static restore(context: Context, row: SessionRow, permit: Permit): Session {
    const session = new Session(context, row.session, row.kind, row.client_id, permit, row.expiry_s);
    session.user = row.user;
    session.purpose = row.purpose;
    session.stamp = row.stamp;
    const { backlog, unreleased, replays } = JSON.parse(row.progress) as Saved;
    session.leftAtS = row.left_at_s ?? context.uptime.nowS;
    session.#unreleased = new Map(unreleased);
    if (replays.length > 0) session.replays = new Map(replays.map((filter) => [filter, '']));
    if (backlog) session.#ensureBacklog().restore(backlog, row.left_at_s === null);
    if (row.left_at_s === null) session.save();
    return session;
  }

  get name(): string {
    return `${this.kind} ${JSON.stringify(this.clientId)}`;
  }

  /** For how long other brokers keep messages for this session while they cannot reach this broker. */
  get holdS(): number {
    return Math.max(MIN_HOLD_S, this.expiryS);
  }

  get backlogBytes(): number {
    return this.backlog?.bytes ?? 0;
  }

  get queuesOnDisk(): boolean {
    return this.durable || this.backlogBytes > MEMORY_BYTES;
  }

  attach(outlet: Outlet): void {
    this.outlet = outlet;
    this.backlog?.attach(outlet);
  }

  detach(): void {
    this.outlet = undefined;
    this.backlog?.detach();
  }

  /**
   * Sends or queues a message at the QoS granted. Whatever was published at QoS 1 or 2 queues, also for a QoS 0
   * subscription, since it must not overtake the same publisher's earlier messages. False if it was dropped at once.
   */
  deliver(message: Message, qos: Qos, gated: boolean, shared: SharedPage | undefined): boolean {
    if (qos === 0 && !this.outlet) return false;
    // A mailbox queues it in its turn by itself.
    const direct =
      message.qos === 0 && (this.kind === 'mailbox' || !(message.ordered || this.backlog?.ordinary.holdsBack(message)));
    if (direct) return this.outlet?.send(message, 0, 0, false) ?? false;
    const fits = qos > 0 || this.backlogBytes < MAX_QOS0_BACKLOG_BYTES;
    if (fits) this.#ensureBacklog().add(message, qos, gated, shared);
    else this.context.counters.dropped++;
    return fits;
  }

  /** Where a message of QoS 1 or 2 would wait. */
  queueFor(message: Message): Outbound {
    return this.#ensureBacklog().queueFor(message);
  }

  /** Delivers a retained message that is not being published now. */
  replay(message: Message, { qos, identifiers }: Grant): void {
    if (this.outlet?.has?.(message)) return;
    message.retain = true;
    message.identifiers = identifiers;
    this.deliver(message, Math.min(message.qos, qos) as Qos, false, undefined);
  }

  /** What became of the QoS 2 publish with this id. Undefined unless one was taken, and has not been released. */
  outcomeOf(packetId: number): Outcome | undefined {
    return this.#unreleased?.get(packetId);
  }

  markReceived(packetId: number, outcome: Outcome): void {
    this.#unreleased ??= new Map();
    this.#unreleased.set(packetId, outcome);
    this.save();
  }

  markReleased(packetId: number): boolean {
    this.save();
    return this.#unreleased?.delete(packetId) ?? false;
  }

  save(): void {
    if (this.durable) this.context.store.beforeCommit(this.#write);
  }

  readonly #write = (): void => {
    if (this.ended) return;
    const saved: Saved = {
      backlog: this.backlog?.saved,
      unreleased: [...(this.#unreleased ?? [])],
      replays: [...(this.replays?.keys() ?? [])],
    };
    const { id, kind, clientId, user, purpose, stamp, expiryS, leftAtS } = this;
    const row = [id, kind, clientId, user, purpose, stamp, expiryS, leftAtS, JSON.stringify(saved)];
    this.context.store.write('REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)', ...row);
  };

  #ensureBacklog(): Backlog {
    if (this.backlog) return this.backlog;
    this.backlog = new Backlog(this.context, this.id, this.durable, () => {
      if (this.durable) this.context.store.withNextCommit(this.#write);
    });
    if (this.outlet) this.backlog.attach(this.outlet);
    this.save();
    return this.backlog;
  }
}
