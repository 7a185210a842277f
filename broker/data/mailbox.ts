import { MAX_IN_FLIGHT } from '../../topics/extensions.ts';
import { oncePerTurn } from '../../wire/clock.ts';
import type { Context } from '../context.ts';
import type { Criteria } from '../criteria.ts';
import { Message, type Qos } from '../message.ts';
import type { Data } from './data.ts';
import type { Outlet } from './outlet.ts';
import { MAX_QOS0_BACKLOG_BYTES, type Session } from './session.ts';

/** How long other brokers keep a mailbox's messages while they cannot reach this one. */
const HOLD_S = 30 * 24 * 3600;

const STALLED_MS = 2000;
/** A resting mailbox keeps its first letter if that is no larger, so that trying it again reads nothing. */
export const SMALL_LETTER_BYTES = 16 * 2 ** 10;

/** A message in a mailbox. */
export interface Letter {
  readonly message: Message;
  readonly packetId: number;
}

interface MailboxListener {
  /** There may be a letter to `peek` at. */
  arrived(): void;
  /** It could not be given all that it was owed, and is gone. That has been logged. */
  lost(): void;
}

/**
 * A queue on disk for a bridge, or a door whose clients do not stay connected. It is a session without a connection:
 * its owner looks at the first letters, and settles them when they have arrived.
 * Every change joins the store's open transaction.
 */
export class Mailbox implements Outlet {
  readonly window = MAX_IN_FLIGHT;
  #letters: Letter[] = [];
  #bytes = 0;
  /** One letter is read ahead, which is how an arrival is noticed. */
  #wanted = { count: 1, bytes: 1 };
  /** The queue is not being read, so it holds no memory. */
  #resting = false;
  #movedAtMs = 0;
  readonly #tell: () => void;

  private constructor(
    private readonly context: Context,
    private readonly data: Data,
    readonly session: Session,
    private readonly listener: MailboxListener,
  ) {
    this.#tell = oncePerTurn(context.clock, () => session.ended || listener.arrived());
    session.outlet = this;
    this.#resting = Boolean(session.backlog?.owed);
    if (this.#resting) this.#tell();
    else session.backlog?.attach(this);
  }

  /** Takes up the one with this id that an earlier run left, or else begins one that has this user's rights. */
  static open(context: Context, data: Data, id: string, user: string | null, listener: MailboxListener): Mailbox {
    const session = data.sessions.mailboxes.get(id) ?? data.sessions.openQueue('mailbox', id, user, HOLD_S);
    return new Mailbox(context, data, session, listener);
  }

  static ofBridge(context: Context, data: Data, name: string, listener: MailboxListener): Mailbox {
    const session = data.sessions.bridges.get(name) ?? data.sessions.openQueue('bridge', name, null, HOLD_S);
    return new Mailbox(context, data, session, listener);
  }

  get owed(): number {
    return this.session.backlog?.owed ?? 0;
  }

  get congested(): boolean {
    return this.#letters.length >= this.#wanted.count || this.#bytes >= this.#wanted.bytes;
  }

  /** Its letters have been waiting for a while, so it had better `rest`. */
  get stalled(): boolean {
    return !this.#resting && this.#letters.length > 0 && this.context.wheel.nowMs - this.#movedAtMs >= STALLED_MS;
  }

  /** It gets one copy of what any of its filters match. False if the broker has no room for them all. */
  subscribe(filters: readonly string[], criteria: Criteria | undefined): boolean {
    const subscription = {
      qos: 1,
      noLocal: false,
      keepsRetain: false,
      replays: false,
      identifier: 0,
      criteria,
    } as const;
    return filters.every((filter) => this.data.table.subscribe(this.session, filter, subscription));
  }

  /** Whether `put` may be given so much. */
  hasRoom(bytes: number): boolean {
    const { limits, store } = this.context;
    return this.session.backlogBytes + bytes <= Math.min(limits.maxQueueBytes, store.spareBytes);
  }

  /** Adds a message that no subscription brought. */
  put(message: Message): void {
    this.session.deliver(Object.assign(message.copy(), { qos: 1 }), 1, true, undefined);
  }

  /**
   * The first letters, until there are so many or they pass so many bytes. They stay, so the next call gives them
   * again, but for those that have expired or that the rules no longer allow. It may give none, and tell of more later.
   */
  peek(count: number, bytes: number): Letter[] {
    this.#dropDead();
    this.#wanted = { count, bytes };
    if (this.#letters.length < count) this.#read();
    this.#wanted = { count: 1, bytes: 1 };
    const live = this.#dropDead();
    let total = 0;
    return live.slice(0, count).filter(({ message }) => {
      total += message.bytes;
      return total - message.bytes < bytes;
    });
  }

  /** They may be from before a rest. */
  settle(letters: readonly Letter[]): void {
    if (letters.length === 0 || this.session.ended) return;
    const settled = new Set(letters.map(({ packetId }) => packetId));
    for (const packetId of settled) this.session.backlog?.of(packetId)?.settled(packetId);
    this.#hold(this.#letters.filter(({ packetId }) => !settled.has(packetId)));
    this.#movedAtMs = this.context.wheel.nowMs;
    this.#read();
  }

  /** Leaves the letters on disk until they are next asked for. Otherwise each mailbox holds megabytes of them. */
  rest(): void {
    const [first] = this.#letters;
    if (!first || this.#resting || this.session.ended) return;
    this.#resting = true;
    this.session.backlog?.detach();
    this.#hold(first.message.bytes > SMALL_LETTER_BYTES ? [] : [first]);
  }

  end(cause: string): void {
    this.data.sessions.end(this.session, cause);
  }

  send(message: Message, qos: Qos, packetId: number): boolean {
    if (qos === 0) return this.#queueFleeting(message);
    if (this.#letters.length === 0) this.#movedAtMs = this.context.wheel.nowMs;
    // A message is a view of its page, and would keep all of that in memory.
    const isSliver = message.buffer.length > 2 * message.bytes;
    const kept = isSliver ? new Message().read(message.encode(), 0, this.context.topics) : message.copy();
    this.#letters.push({ message: kept, packetId });
    this.#bytes += message.bytes;
    this.#tell();
    return true;
  }

  close(): void {
    this.listener.lost();
  }

  #read(): void {
    if (!this.#resting) return void this.session.backlog?.pump();
    this.#resting = false;
    this.#hold([]);
    this.session.backlog?.attach(this);
  }

  #hold(letters: Letter[]): void {
    this.#letters = letters;
    this.#bytes = letters.reduce((sum, { message }) => sum + message.bytes, 0);
  }

  /** Gives the letters that were looked at and are left. Others may have been read in place of the dead. */
  #dropDead(): Letter[] {
    const { calendar, counters } = this.context;
    const [live, dead]: [Letter[], Letter[]] = [[], []];
    for (const letter of this.#letters) {
      const expired = letter.message.hasExpired(calendar.nowMs);
      if (expired) counters.outdated++;
      (expired || !this.#mayReceive(letter.message) ? dead : live).push(letter);
    }
    this.settle(dead);
    return live;
  }

  /** The messages of a pull point or a bridge were checked on their way to it. */
  #mayReceive({ topic }: Message): boolean {
    return this.session.subscriptions.size === 0 || this.session.permit.mayReceive(topic);
  }

  /** Nobody is ever there to take QoS 0 at once, so it queues with the rest for as long as that costs little. */
  #queueFleeting(message: Message): boolean {
    const { counters, store } = this.context;
    const fits = this.session.backlogBytes < MAX_QOS0_BACKLOG_BYTES && !store.congested && this.hasRoom(message.bytes);
    if (fits) this.put(message);
    else counters.dropped++;
    return fits;
  }
}
