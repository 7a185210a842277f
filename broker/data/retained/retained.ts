import { NO_BYTES } from '../../../wire/bytes.ts';
import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { type Entry, isNewer, type Kind, REMOVAL_KEPT_MS, type Version } from '../../ledger/entry.ts';
import { topicOf } from '../../ledger/shadow.ts';
import { Message } from '../../message.ts';

/** For one that has been away to hear of the deletions. */
const CATCH_UP_MS = 3600_000;
const DELETIONS = ['erased', 'cleared'] as const;

type Value = Version & Pick<Entry, 'key' | 'expiresAtMs'>;

/**
 * Retained messages in the ledger. Those published here stay in this cluster, and their deletions go everywhere.
 * Beside them is the newest of each topic that this broker knows of, from any cluster, which is what subscribers get.
 * A local topic is apart: only this cluster's own values and deletions count for it, and neither leaves.
 */
export class Retained {
  /** When somebody was last seen to be away. */
  #awayAtMs: number;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
  ) {
    const { calendar, ledger } = context;
    this.#awayAtMs = calendar.nowMs;
    if (ledger.keys('retained', '', 1).length > 0) routing.keepers.announce();
    for (const kind of DELETIONS) ledger.watch(kind, ({ key }) => this.#dropIfErased(key));
    ledger.watch('retained', ({ key }) => {
      routing.keepers.announce();
      this.#dropIfErased(key);
    });
  }

  /** Gives a message that is published here its network time. */
  stamp(message: Message): void {
    const { calendar } = this.context;
    message.stamp = stampOf(message, calendar.stamp());
    calendar.hear(message.stamp);
  }

  /** A message that is published here. A deletion stays as an empty message, to tell those who had the value. */
  keep(message: Message): void {
    const value = this.#valueOf(message);
    this.context.ledger.put({ kind: 'retained', ...value });
    if (message.empty) this.#erase(value);
    this.routing.keepers.announce();
  }

  /** A message of the sequence, whose stamps rise with its numbers. Several brokers keep it, and one may lag. */
  noteOrdered(message: Message, stamp: number, keeps: boolean): void {
    message.stamp = stampOf(message, stamp);
    if (keeps && message.stamp > (this.context.ledger.get('retained', message.topic)?.stamp ?? 0)) this.keep(message);
    this.noteLive(message);
  }

  /** Whether a live message is another cluster's, under the name of a local topic. */
  isForeign(message: Message): boolean {
    return this.routing.isLocal(message.topic) && !message.local;
  }

  /** A message is being delivered live. False if subscribers have had a newer one. */
  noteLive(message: Message): boolean {
    const value = this.#toKnow(this.#valueOf(message));
    const known = this.#known(message.topic);
    if (isNewer(value, known)) this.context.ledger.put({ ...value, kind: 'known' });
    return !known || !isNewer(known, value);
  }

  /** A value has been pulled. If it is the newest, `advanced` gets what to tell standing subscriptions, if anything. */
  notePulled(entry: Entry, advanced: (news: Message | undefined) => void): void {
    const { calendar, ledger } = this.context;
    const value = this.#toKnow(entry);
    if (!isNewer(value, this.#known(entry.key))) return;
    const had = ledger.get('known', entry.key);
    calendar.hear(entry.stamp);
    ledger.put({ ...value, kind: 'known' });
    // They had it before the topic became local.
    if (had?.stamp === entry.stamp && had.value.equals(entry.value)) return;
    const news = this.latest(entry.key);
    advanced(news?.empty && (!had || this.#view(had).empty) ? undefined : news);
  }

  /** The newest values of these topics are about to be asked for. */
  prefetch(topics: string[]): void {
    this.context.ledger.prefetch(['known', ...DELETIONS], topics);
  }

  /** What a new subscription gets. */
  current(topic: string): Message | undefined {
    const latest = this.latest(topic);
    return latest?.empty ? undefined : latest;
  }

  /** The newest value, which is empty if it was deleted. */
  latest(topic: string): Message | undefined {
    const { calendar } = this.context;
    const known = this.#known(topic);
    const message = known && this.#view(known);
    if (!message || message.empty) return message;
    return message.hasExpired(calendar.nowMs) || this.#isErased(known) ? undefined : message;
  }

  /** Ends so many of the values and deletions whose time is up. */
  sweep(count: number): void {
    const { calendar, ledger } = this.context;
    const { keepers, members } = this.routing;
    // An older value of the topic may be kept in another cluster, and must not show again. So expiry is a deletion.
    for (const entry of members.representing ? ledger.expired('retained', count) : []) {
      if (!this.#isErased(entry)) this.#erase(entry);
      this.#dropIfErased(entry.key);
    }
    if (!keepers.allPresent) this.#awayAtMs = calendar.nowMs;
    for (const kind of calendar.nowMs - this.#awayAtMs > CATCH_UP_MS ? DELETIONS : []) {
      for (const { key } of ledger.expired(kind, count)) {
        for (const entry of [ledger.get('retained', key), ledger.get('known', key)]) {
          if (entry && this.#isErased(entry)) ledger.drop(entry.kind, key);
        }
        ledger.drop(kind, key);
      }
    }
  }

  #erase(value: Value): void {
    const { calendar, ledger } = this.context;
    const { key, stamp } = value;
    // A starting broker may not know yet which topics are local.
    this.routing.whenReady(() => {
      const kind = this.#isLocal(value) ? 'cleared' : 'erased';
      if (stamp < (ledger.get(kind, key)?.stamp ?? 0)) return;
      ledger.put({ kind, key, value: NO_BYTES, stamp, expiresAtMs: calendar.nowMs + REMOVAL_KEPT_MS });
    });
  }

  #isErased(entry: Entry): boolean {
    const ends = (kind: Kind): boolean => (this.context.ledger.get(kind, entry.key)?.stamp ?? 0) >= entry.stamp;
    if (ends('cleared')) return true;
    if (!ends('erased')) return false;
    if (!this.#isLocal(entry)) return true;
    // Of a local topic, the network's deletions end only what is no value of this cluster's.
    const message = this.#read(entry);
    return message.empty || (entry.kind === 'known' && !message.local);
  }

  #dropIfErased(topic: string): void {
    const { ledger } = this.context;
    const isGone = (): boolean => {
      const entry = ledger.get('retained', topic);
      return entry !== undefined && this.#isErased(entry) && !this.#view(entry).empty;
    };
    if (isGone()) this.routing.whenReady(() => isGone() && ledger.drop('retained', topic));
  }

  #isLocal(value: Value): boolean {
    return this.routing.isLocal(topicOf(value, this.context.topics));
  }

  /** What was known of a topic before it became local may be another cluster's, and does not count. */
  #known(topic: string): Entry | undefined {
    const known = this.context.ledger.get('known', topic);
    return known && this.#isLocal(known) && !this.#read(known).local ? undefined : known;
  }

  /** Of a local topic, only this cluster's values come here. */
  #toKnow(value: Value): Value {
    if (!this.#isLocal(value)) return value;
    return { ...value, value: Object.assign(this.#read(value), { local: true }).encode() };
  }

  /** Its bytes are the same on every broker, so they can break a tie. */
  #valueOf(message: Message): Value {
    const bare = Object.assign(message.copy(), { retain: true, will: false });
    bare.clearNotes();
    const expiresAtMs = message.empty ? 0 : message.expiresAtMs;
    return { key: message.topic, stamp: message.stamp, value: bare.encode(), expiresAtMs };
  }

  #view(entry: Entry): Message {
    const { stamp, expiresAtMs } = entry;
    return Object.assign(this.#read(entry), { stamp, expiresAtMs, local: false });
  }

  #read({ value }: Value): Message {
    return new Message().read(value, 0, this.context.topics);
  }
}

/** Deletions get odd times and values even ones. A tie would go to the deletion here, and to the value when live. */
function stampOf({ empty }: Message, earliest: number): number {
  return earliest + ((earliest + Number(empty)) % 2);
}
