import { oncePerTurn } from '../../../wire/clock.ts';
import { Fifo } from '../../../wire/fifo.ts';
import { ignore } from '../../../wire/ignore.ts';
import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Entry } from '../../ledger/entry.ts';
import { SLICES_PER_TURN, scanTopics } from '../../ledger/scan.ts';
import type { Message } from '../../message.ts';
import type { ClientsTable } from '../clients-table.ts';
import type { Session } from '../session.ts';
import { grantOf } from '../subscription.ts';
import { Previews } from './previews.ts';
import { Refresher } from './refresher.ts';
import { Restatements } from './restatements.ts';
import type { Retained } from './retained.ts';

/** After this, a new subscription gets what is known, and the rest as it comes. */
const PATIENCE_MS = 5000;
const PACE_BYTES = 2 ** 20;

/** The retained messages for one new subscription. */
interface Replay {
  session: Session;
  filter: string;
  /** As counts of changes. It has had what came live since the first, and what was pulled since the second. */
  subscribedAt: number;
  servedFrom: number;
  /** What is left of the current slice, last first, and where the next begins. */
  topics: string[];
  next: string | undefined;
}

/**
 * Gives retained messages to subscriptions. A standing one has had every value that this broker knows: a live one as it
 * came, and a pulled one at once. A new one waits for the pulls, and then gets those that have not reached it live.
 */
export class Replays {
  readonly #refresher: Refresher;
  readonly #previews: Previews;
  /** How many replays wait for their pulls, by session and filter. */
  readonly #waiting = new Map<string, number>();
  readonly #serving = new Fifo<Replay>();
  /** While there are replays, the topics that have changed. */
  readonly #changed = new Map<string, { at: number; live: boolean }>();
  #changes = 0;
  readonly #restatements: Restatements;
  readonly #serveSoon: () => void;

  constructor(
    private readonly context: Context,
    routing: Routing,
    private readonly retained: Retained,
    private readonly table: ClientsTable,
  ) {
    this.#serveSoon = oncePerTurn(context.clock, () => this.#serve());
    this.#restatements = new Restatements(context, (topic) => this.#restate(topic));
    this.#previews = new Previews(context.ledger, routing.ordered);
    this.#refresher = new Refresher(context, routing, {
      pulled: (entries) => {
        retained.prefetch(entries.map(({ key }) => key));
        for (const entry of entries) this.#pulled(entry);
      },
      standingFilters: () => table.replayed(),
    });
  }

  /** A subscription has just been made. Gives the function to call once it has been acknowledged. */
  prepare(session: Session, filter: string, next = ''): () => void {
    session.replays = (session.replays ?? new Map()).set(filter, undefined);
    session.save();
    const replay: Replay = { session, filter, subscribedAt: this.#changes, servedFrom: 0, topics: [], next };
    const key = keyOf(session, filter);
    this.#waiting.set(key, (this.#waiting.get(key) ?? 0) + 1);
    return () => {
      this.refresh(filter, () => {
        const others = (this.#waiting.get(key) as number) - 1;
        if (others > 0) this.#waiting.set(key, others);
        else this.#waiting.delete(key);
        replay.servedFrom = this.#changes;
        this.#serving.push(replay);
        this.#serveSoon();
      });
    };
  }

  /** Runs `action` once the reachable clusters have said what they keep under a filter, or have had their time. */
  refresh(filter: string, action: () => void): void {
    let begun = false;
    const begin = (): void => {
      if (begun) return;
      begun = true;
      patience.cancel();
      action();
    };
    const patience = this.context.wheel.watch(PATIENCE_MS, begin);
    this.#refresher.refresh(filter, begin);
  }

  /** The session's client is back. */
  resume(session: Session): void {
    for (const [filter, next] of session.replays ?? []) if (next !== undefined) this.prepare(session, filter, next)();
  }

  /** A retained message is about to be delivered live. False if it is not worth that. */
  passing(message: Message): boolean {
    const { topic, qos } = message;
    if (this.retained.isForeign(message)) {
      // Not even a subscriber that keeps the flag, such as a bridge, may take it for the topic's value.
      message.retain = false;
      return true;
    }
    if (this.retained.noteLive(message)) {
      this.#restatements.settle(topic);
      this.#note(topic, true);
      return true;
    }
    // The newer one follows in the sequence.
    if (message.ordered) return true;
    // An older one that is owed must be delivered, and must not be the last.
    if (qos === 0) return false;
    this.#restatements.owe(topic);
    return true;
  }

  tick(): void {
    this.#refresher.tick();
    for (const topic of this.#previews.takeMissed()) this.#refresher.refresh(topic, ignore);
    if (this.#serving.length > 0) this.#serveSoon();
  }

  #pulled(entry: Entry): void {
    if (this.#previews.note(entry)) return;
    this.retained.notePulled(entry, (news) => {
      if (this.#serving.length > 0 || this.#changed.has(entry.key)) this.#note(entry.key, false);
      if (news) this.#tell(news, false);
    });
  }

  #restate(topic: string): void {
    const latest = this.retained.latest(topic);
    if (latest) this.#tell(latest, true);
  }

  #tell(message: Message, all: boolean): void {
    const targets = this.table.match(
      message.topic,
      (session, filter, { replays, criteria }) =>
        (all || (replays && !this.#waiting.has(keyOf(session, filter)))) && criteria?.admits(message) !== false,
    );
    for (const { session, grant } of targets) session.replay(message, grant);
  }

  #note(topic: string, live: boolean): void {
    if (this.#waiting.size + this.#serving.length > 0) this.#changed.set(topic, { at: ++this.#changes, live });
  }

  /** A bounded amount in each turn, shared out in rotation, and no faster than each client reads. */
  #serve(): void {
    let slices = 0;
    let stalled = 0;
    while (slices < SLICES_PER_TURN && stalled < this.#serving.length) {
      const replay = this.#serving.shift() as Replay;
      const advanced = this.#step(replay);
      slices += Number(advanced);
      stalled = advanced ? 0 : stalled + 1;
      if (replay.topics.length > 0 || replay.next !== undefined) this.#serving.push(replay);
    }
    if (this.#waiting.size + this.#serving.length === 0) this.#changed.clear();
    else if (slices > 0) this.#serveSoon();
  }

  /** Sends up to one slice. False if the client has no room. */
  #step(replay: Replay): boolean {
    const { session, filter } = replay;
    const { outlet } = session;
    const subscription = session.subscriptions.get(filter);
    if (!subscription || !outlet) {
      this.#end(replay, subscription && (replay.topics.at(-1) ?? replay.next));
      return true;
    }
    const hasRoom = (): boolean => !outlet.congested && session.backlogBytes < PACE_BYTES;
    if (!hasRoom()) return false;
    if (replay.topics.length === 0) {
      const { topics, next } = scanTopics(this.context.ledger, 'known', filter, replay.next as string);
      Object.assign(replay, { topics: topics.reverse(), next });
    }
    this.retained.prefetch(replay.topics);
    const grant = grantOf([subscription]);
    while (replay.topics.length > 0 && hasRoom()) {
      const topic = replay.topics.pop() as string;
      const change = this.#changed.get(topic);
      const had = change !== undefined && change.at > (change.live ? replay.subscribedAt : replay.servedFrom);
      const message = had || !session.permit.mayReceive(topic) ? undefined : this.retained.latest(topic);
      if (!message || (message.empty && !outlet.keeps?.(topic))) continue;
      if (subscription.criteria?.admits(message) !== false) session.replay(message, grant);
    }
    if (replay.topics.length === 0 && replay.next === undefined) this.#end(replay, undefined);
    return true;
  }

  /** With `rest`, it goes on from there when the client returns. */
  #end(replay: Replay, rest: string | undefined): void {
    const { session, filter } = replay;
    Object.assign(replay, { topics: [], next: undefined });
    if (rest !== undefined) session.replays = (session.replays ?? new Map()).set(filter, rest);
    else if (session.replays?.delete(filter) && session.replays.size === 0) session.replays = undefined;
    session.save();
  }
}

function keyOf({ id }: Session, filter: string): string {
  return `${id} ${filter}`;
}
