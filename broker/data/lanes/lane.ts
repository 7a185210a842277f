import { fits } from '../../../wire/patterns.ts';
import type { Obstacle, Outcome } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Session } from '../session.ts';
import { Pace } from './pace.ts';
import type { LanePlan } from './settings.ts';
import { Turns } from './turns.ts';

const STANDSTILL_MS = 2000;
/** What a lane may put into one transaction. More would make the other lanes wait long for their syncs. */
const TRANSACTION_BYTES = 2 ** 20;

/** What a client's lane is chosen by. */
export interface Badge {
  user: string | undefined;
  clientId: string;
  /** The lane whose own port it has come to. */
  port: string | undefined;
}

/** What has happened since the lane began. */
export class LaneCounters {
  published = 0;
  refused = 0;
  delivered = 0;
  dropped = 0;
  bytesReceived = 0;
  bytesSent = 0;
  /** Connections past its limit. */
  turnedAway = 0;
  /** Threads that crashed or hung. */
  restarts = 0;
}

/** The clients of one application: who they are, their limits, and their share of the main thread and the disk. */
export class Lane {
  readonly counters = new LaneCounters();
  readonly turns: Turns;
  pace: Pace | undefined;
  /** All that it has had since the broker started. */
  readonly tracks = new Set<number>();
  track = 0;
  connections = 0;
  /** As last measured, and what it has published since. */
  #queuedBytes = 0;
  #movedAtMs = 0;
  /** Of the bytes in its sessions' queues. */
  #leastWhileFull = Number.POSITIVE_INFINITY;
  #transaction = -1;
  #storedBytes = 0;
  /** The size of the open transaction before the publish that is under way. */
  #openBytes = 0;

  constructor(
    private readonly context: Context,
    public plan: LanePlan,
  ) {
    this.turns = new Turns(context.clock);
  }

  get name(): string {
    return this.plan.name;
  }

  /** It has had its share of the open transaction. */
  get overdrawn(): boolean {
    return this.#storedBytes > TRANSACTION_BYTES && this.#transaction === this.context.store.transaction;
  }

  /** Undefined is for a lane that has been removed. */
  setPace(perS: number | undefined): void {
    if (perS === undefined) this.pace?.release();
    this.pace = perS === undefined ? undefined : Object.assign(this.pace ?? new Pace(perS), { perS });
  }

  takes({ user, clientId }: Badge): boolean {
    const { users, clientIds } = this.plan;
    const isUser = user !== undefined && users.some((pattern) => fits(pattern, user));
    return isUser || clientIds.some((pattern) => fits(pattern, clientId));
  }

  /** Puts a message on its track. While full queues still drain it is slowed, and once they stand, refused. */
  admit(message: Message, publisher: Session): Obstacle | undefined {
    const { store, warnings, wheel } = this.context;
    const { maxQueuedBytes } = this.plan;
    message.track = publisher.track ??= this.track;
    this.#openBytes = store.openBytes;
    if (message.qos === 0 || maxQueuedBytes === undefined || this.#queuedBytes < maxQueuedBytes) return undefined;
    if (wheel.nowMs - this.#movedAtMs < STANDSTILL_MS) return 'deferred';
    const cause = `it has ${maxQueuedBytes} bytes queued, which is its max_queued_bytes`;
    warnings.warn(`full lane ${this.name}`, `refusing the messages of lane ${this.name}: ${cause}`);
    return 'refused';
  }

  /** For each message that `admit` was asked about. */
  account(message: Message, outcome: Outcome): void {
    const { transaction, openBytes } = this.context.store;
    if (outcome === 'refused') this.counters.refused++;
    if (outcome === 'refused' || outcome === 'deferred') return;
    this.counters.published++;
    if (message.qos > 0 && outcome !== 'unwanted') this.#queuedBytes += message.bytes;
    if (transaction !== this.#transaction) this.#storedBytes = 0;
    this.#transaction = transaction;
    this.#storedBytes += openBytes - this.#openBytes;
    this.#openBytes = openBytes;
  }

  /** True if others have sent it as much again as its limit, since it reached that. */
  measured(loggedBytes: number, sessionBytes: number): boolean {
    const { maxQueuedBytes = Number.POSITIVE_INFINITY } = this.plan;
    const queuedBytes = loggedBytes + sessionBytes;
    const full = queuedBytes >= maxQueuedBytes;
    if (!full || queuedBytes < this.#queuedBytes) this.#movedAtMs = this.context.wheel.nowMs;
    this.#queuedBytes = queuedBytes;
    this.#leastWhileFull = full ? Math.min(this.#leastWhileFull, sessionBytes) : Number.POSITIVE_INFINITY;
    return sessionBytes - this.#leastWhileFull > maxQueuedBytes;
  }
}
