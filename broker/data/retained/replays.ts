import { oncePerTurn } from '../../../wire/clock.ts';
import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { Entry } from '../../ledger/entry.ts';
import { SLICE_KEYS, scanTopics } from '../../ledger/scan.ts';
import type { Message } from '../../message.ts';
import type { ClientsTable } from '../clients-table.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import { grantOf } from '../subscription.ts';
import { Refresher } from './refresher.ts';
import type { Retained } from './retained.ts';

/** After this, a new subscription gets what is known, and the rest as it comes. */
const PATIENCE_MS = 5000;
/** After a late older value, the newest is sent again once the topic has been quiet for this long. */
const RESTATE_MS = 200;
const PACE_BYTES = 2 ** 20;

/** The retained messages for one new subscription. Its moments are counts of changes. */
interface Replay {
  session: Session;
  filter: string;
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
  /** How many replays wait for their pulls, by session and filter. */
  readonly #waiting = new Map<string, number>();
  readonly #serving = new Set<Replay>();
  /** While there are replays, the topics that have changed. */
  readonly #changed = new Map<string, { at: number; live: boolean }>();
  #changes = 0;
  readonly #restatements = new Map<string, Watch>();
  readonly #serveSoon: () => void;

  constructor(
    private readonly context: Context,
    routing: Routing,
    private readonly retained: Retained,
    private readonly table: ClientsTable,
    sessions: Sessions,
  ) {
    this.#serveSoon = oncePerTurn(context.clock, () => this.#serve());
    this.#refresher = new Refresher(context, routing, {
      pulled: (entry) => this.#pulled(entry),
      standingFilters: () => {
        const filters = new Set<string>();
        for (const { subscriptions } of sessions.clients.values()) {
          for (const [filter, { replays }] of subscriptions) if (replays) filters.add(filter);
        }
        return [...filters];
      },
    });
  }

  /** A subscription has just been made. Gives the function to call once it has been acknowledged. */
  prepare(session: Session, filter: string): () => void {
    const replay: Replay = { session, filter, subscribedAt: this.#changes, servedFrom: 0, topics: [], next: '' };
    const key = keyOf(session, filter);
    this.#waiting.set(key, (this.#waiting.get(key) ?? 0) + 1);
    return () => {
      let begun = false;
      const begin = (): void => {
        if (begun) return;
        begun = true;
        patience.cancel();
        const others = (this.#waiting.get(key) as number) - 1;
        if (others > 0) this.#waiting.set(key, others);
        else this.#waiting.delete(key);
        replay.servedFrom = this.#changes;
        this.#serving.add(replay);
        this.#serveSoon();
      };
      const patience = this.context.wheel.watch(PATIENCE_MS, begin);
      this.#refresher.refresh(filter, begin);
    };
  }

  /** A retained message is about to be delivered live. False if it is not worth that. */
  passing(message: Message): boolean {
    const { topic, qos } = message;
    const restatement = this.#restatements.get(topic);
    if (this.retained.noteLive(message)) {
      restatement?.cancel();
      this.#restatements.delete(topic);
      this.#note(topic, true);
      return true;
    }
    // An older one that is owed must be delivered, and must not be the last.
    if (qos === 0) return false;
    if (restatement) restatement.touch();
    else
      this.#restatements.set(
        topic,
        this.context.wheel.watch(RESTATE_MS, () => this.#restate(topic)),
      );
    return true;
  }

  tick(): void {
    this.#refresher.tick();
    if (this.#serving.size > 0) this.#serveSoon();
  }

  #pulled(entry: Entry): void {
    const advance = this.retained.notePulled(entry);
    if (!advance) return;
    if (this.#serving.size > 0 || this.#changed.has(entry.key)) this.#note(entry.key, false);
    if (advance.news) this.#tell(advance.news, false);
  }

  #restate(topic: string): void {
    this.#restatements.delete(topic);
    const latest = this.retained.latest(topic);
    if (latest) this.#tell(latest, true);
  }

  #tell(message: Message, all: boolean): void {
    const targets = this.table.match(
      message.topic,
      (session, filter, { replays }) => (all || replays) && !this.#waiting.has(keyOf(session, filter)),
    );
    for (const { session, grant } of targets) session.replay(message, grant);
  }

  #note(topic: string, live: boolean): void {
    if (this.#waiting.size + this.#serving.size > 0) this.#changed.set(topic, { at: ++this.#changes, live });
  }

  /** A bounded amount in each turn, shared out in rotation, and no faster than each client reads. */
  #serve(): void {
    let work = 0;
    let advanced = false;
    for (const replay of [...this.#serving]) {
      if (work >= 4 * SLICE_KEYS) break;
      this.#serving.delete(replay);
      const steps = this.#step(replay);
      if (replay.topics.length > 0 || replay.next !== undefined) this.#serving.add(replay);
      advanced ||= steps > 0;
      work += steps;
    }
    if (this.#waiting.size + this.#serving.size === 0) this.#changed.clear();
    else if (advanced && this.#serving.size > 0) this.#serveSoon();
  }

  /** Gives a measure of the work done. */
  #step(replay: Replay): number {
    const { ledger, store } = this.context;
    const { session, filter } = replay;
    const subscription = session.subscriptions.get(filter);
    if (!subscription) {
      Object.assign(replay, { topics: [], next: undefined });
      return 1;
    }
    const isFull = (): boolean =>
      session.outlet ? session.outlet.congested || session.backlogBytes > PACE_BYTES : store.congested;
    let work = 0;
    if (replay.topics.length === 0 && replay.next !== undefined) {
      const { topics, next } = scanTopics(ledger, 'known', filter, replay.next);
      Object.assign(replay, { topics: topics.reverse(), next });
      work = next === undefined ? 1 : SLICE_KEYS;
    }
    const grant = grantOf([subscription]);
    for (; replay.topics.length > 0 && !isFull(); work++) {
      const topic = replay.topics.pop() as string;
      const change = this.#changed.get(topic);
      const had = change !== undefined && change.at > (change.live ? replay.subscribedAt : replay.servedFrom);
      const message = had || !session.permit.mayReceive(topic) ? undefined : this.retained.current(topic);
      if (message) session.replay(message, grant);
    }
    return work;
  }
}

function keyOf({ id }: Session, filter: string): string {
  return `${id} ${filter}`;
}
