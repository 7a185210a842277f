import { FilterIndex } from '../../topics/filter-index.ts';
import { isShared } from '../../topics/filters.ts';
import { MatchCache } from '../../topics/match-cache.ts';
import type { Access } from '../access/access.ts';
import type { Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import { Criteria, shareOf, topicJudge } from '../criteria.ts';
import { type Interest, interestOf, strongest } from '../interest.ts';
import type { Qos } from '../message.ts';
import { isRouted } from './rights.ts';
import type { Session } from './session.ts';
import { isAlike, type Subscription } from './subscription.ts';
import { type Entry, type Target, targetsOf } from './target.ts';

/** Every other broker has them in memory. This is room for a million filters of 40 bytes. */
const MAX_RECORD_BYTES = 64 * 2 ** 20;
const MAX_CRITERIA_BYTES = 64 * 2 ** 20;
/** A compiled selector may take two hundred times the bytes of its text. */
const MAX_COMPILED_BYTES = 256 * 2 ** 20;
const FEW_SUBSCRIBERS = 8;

interface Row {
  session: number;
  /** As JSON. */
  filters: string;
  qos: Qos;
  no_local: number;
  keeps_retain: number;
  replays: number;
  identifier: number;
  criteria: string;
}

/** The subscriptions of this broker's clients: in SQLite, in the matching index, and summed up for the routing module. */
export class ClientsTable {
  size = 0;
  /** Shared subscriptions are here too, where no topic matches them. */
  readonly #index = new FilterIndex<Entry>();
  readonly #targets = new MatchCache((topic) => this.match(topic, () => true), this.#index);
  readonly #latest = new Map<Session, Entry>();
  /** For filters with more than a few subscribers, how many have each interest. A change then need not visit them all. */
  readonly #tallies = new Map<string, Map<Interest, number>>();

  #permitChanges = 0;
  #recordBytes = 0;
  #criteriaBytes = 0;
  #compiledBytes = 0;
  /** How many subscriptions have each. */
  readonly #criteria = new Map<Criteria, number>();

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly access: Access,
    private readonly shared: (session: Session, share: string, subscription: Subscription | undefined) => void,
  ) {}

  /** Takes up the subscriptions of the sessions that survived a restart. */
  restore(sessions: Map<number, Session>): void {
    const { store } = this.context;
    // A row costs far more to read than a filter in a list.
    const kind = 'session, qos, no_local, keeps_retain, replays, identifier, criteria';
    const sql = `SELECT ${kind}, json_group_array(filter) AS filters FROM clients_table GROUP BY ${kind}`;
    for (const { qos, identifier, ...row } of [...store.rows<Row>(sql)]) {
      const session = sessions.get(row.session);
      if (!session) continue;
      const options = { noLocal: row.no_local === 1, keepsRetain: row.keeps_retain === 1, replays: row.replays === 1 };
      const criteria = row.criteria ? Criteria.fromText(row.criteria) : undefined;
      const subscription = { qos, identifier, criteria, ...options };
      for (const filter of JSON.parse(row.filters) as string[]) this.#set(session, filter, subscription);
    }
    store.write('DELETE FROM clients_table WHERE session NOT IN (SELECT session FROM sessions)');
  }

  /** Rises with every change of who receives what. */
  get revision(): number {
    return this.#index.revision + this.rightsRevision;
  }

  /** The same, but for changes of filters. */
  get rightsRevision(): number {
    return this.#permitChanges + this.access.revision;
  }

  watchFilters(watcher: (filter: string) => void): void {
    this.#index.watchers.push(watcher);
  }

  /** The filters under which clients take retained messages. */
  replayed(): Iterator<string> {
    return this.#index.select(({ replays, session }) => replays && session.kind === 'client');
  }

  targets(topic: string): readonly Target[] {
    return this.#targets.get(topic, this.#permitChanges + this.access.revision);
  }

  /** Whether any subscription's filter shares a topic with this one, and passes the test. */
  wants(filter: string, test: (filter: string) => boolean): boolean {
    return this.#index.overlaps(filter, (_, theirs) => test(theirs));
  }

  /** The targets of just some subscriptions. */
  match(
    topic: string,
    counts: (session: Session, filter: string, subscription: Subscription) => boolean,
  ): readonly Target[] {
    const found: Entry[] = [];
    const covers = topicJudge(topic);
    this.#index.match(topic, (entry, filter) => {
      const { session, criteria } = entry;
      if (counts(session, filter, entry) && covers(criteria) && session.permit.mayReceive(topic)) found.push(entry);
    });
    return targetsOf(found);
  }

  /** The session may now receive other topics. */
  permitChanged(): void {
    this.#permitChanges++;
  }

  /** False if the session or the broker has no room for another filter. */
  subscribe(session: Session, filter: string, subscription: Subscription): boolean {
    const { limits, store } = this.context;
    const { subscriptions, id, clientId } = session;
    if (subscriptions.size >= limits.maxSubscriptions && !subscriptions.has(filter)) return false;
    if (this.#recordBytes >= MAX_RECORD_BYTES && this.#index.count(filter) === 0) return false;
    const { qos, noLocal, keepsRetain, replays, identifier, criteria } = subscription;
    if (criteria && criteria !== subscriptions.get(filter)?.criteria && !this.#hasRoomFor(criteria)) return false;
    this.#set(session, filter, subscription);
    const row = [id, filter, clientId, qos, Number(noLocal), Number(keepsRetain), Number(replays), identifier];
    store.write('REPLACE INTO clients_table VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)', ...row, criteria?.text ?? '');
    return true;
  }

  /** False if there was no such subscription. */
  unsubscribe(session: Session, filter: string): boolean {
    if (!session.subscriptions.has(filter)) return false;
    this.#set(session, filter, undefined);
    this.context.store.write('DELETE FROM clients_table WHERE session = ? AND filter = ?', session.id, filter);
    return true;
  }

  unsubscribeAll(session: Session): void {
    this.#latest.delete(session);
    if (session.subscriptions.size === 0) return;
    this.context.store.write('DELETE FROM clients_table WHERE session = ?', session.id);
    for (const filter of session.subscriptions.keys()) this.#set(session, filter, undefined);
  }

  holdChanged(session: Session): void {
    for (const [filter, subscription] of session.subscriptions) this.#set(session, filter, subscription);
  }

  #set(session: Session, filter: string, subscription: Subscription | undefined): void {
    const index = this.#index;
    const filters = index.size;
    const previous = session.subscriptions.get(filter) as Entry | undefined;
    const entry = subscription && this.#entryOf(session, subscription);
    if (entry) session.subscriptions.set(filter, entry);
    else session.subscriptions.delete(filter);
    if (previous) index.delete(filter, previous);
    if (entry) index.add(filter, entry);
    this.size += Number(entry !== undefined) - Number(previous !== undefined);
    this.#recordBytes += (index.size - filters) * (Buffer.byteLength(JSON.stringify(filter)) + 16);
    if (entry?.criteria) this.#weigh(entry.criteria, 1);
    if (previous?.criteria) this.#weigh(previous.criteria, -1);
    if (isShared(filter)) this.#regroup(session, filter, previous, entry);
    else if (isRouted(filter)) this.routing.setInterest(filter, this.#sumUp(filter, previous, entry));
  }

  #entryOf(session: Session, subscription: Subscription): Entry {
    const { qos, noLocal, keepsRetain, replays, identifier, criteria } = subscription;
    const interest = interestOf(qos, session.holdS);
    const latest = this.#latest.get(session);
    if (latest?.interest === interest && isAlike(latest, subscription)) return latest;
    const entry = { qos, noLocal, keepsRetain, replays, identifier, criteria, session, interest, alone: undefined };
    this.#latest.set(session, entry);
    return entry;
  }

  /** The interest in a filter, after one of its entries has changed. */
  #sumUp(filter: string, before: Entry | undefined, after: Entry | undefined): Interest | undefined {
    const subscribers = this.#index.count(filter);
    let sum: Interest | undefined;
    if (subscribers <= FEW_SUBSCRIBERS) {
      if (before) this.#tallies.delete(filter);
      for (const { interest } of this.#index.owners(filter)) sum = strongest(sum, interest);
      return sum;
    }
    const tally = this.#tallies.get(filter) ?? new Map<Interest, number>();
    if (tally.size === 0) {
      this.#tallies.set(filter, tally);
      for (const { interest } of this.#index.owners(filter)) count(tally, interest, 1);
    } else {
      if (before) count(tally, before.interest, -1);
      if (after) count(tally, after.interest, 1);
    }
    for (const interest of tally.keys()) sum = strongest(sum, interest);
    return sum;
  }

  #hasRoomFor(criteria: Criteria): boolean {
    return (
      this.#criteriaBytes < MAX_CRITERIA_BYTES &&
      (this.#compiledBytes < MAX_COMPILED_BYTES || this.#criteria.has(criteria))
    );
  }

  #weigh(criteria: Criteria, change: 1 | -1): void {
    const different = this.#criteria.size;
    count(this.#criteria, criteria, change);
    this.#criteriaBytes += change * criteria.text.length;
    this.#compiledBytes += (this.#criteria.size - different) * criteria.memoryBytes;
  }

  #regroup(session: Session, filter: string, before: Subscription | undefined, after: Subscription | undefined): void {
    const [left, joined] = [before && shareOf(filter, before.criteria), after && shareOf(filter, after.criteria)];
    if (left && left !== joined) this.shared(session, left, undefined);
    if (joined) this.shared(session, joined, after);
  }
}

function count<Key>(tally: Map<Key, number>, key: Key, change: number): void {
  const total = (tally.get(key) ?? 0) + change;
  if (total > 0) tally.set(key, total);
  else tally.delete(key);
}
