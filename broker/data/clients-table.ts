import { FilterIndex } from '../../topics/filter-index.ts';
import { MatchCache } from '../../topics/match-cache.ts';
import type { Routing } from '../boundary.ts';
import { type Interest, interestOf, strongest } from '../interest.ts';
import type { Qos } from '../message.ts';
import type { Store } from '../storage/store.ts';
import type { Session, Subscription } from './session.ts';

/** A broker's record travels as one frame. This is room for a million filters of 40 bytes. */
const MAX_RECORD_BYTES = 64 * 2 ** 20;

/** A session that wants a topic, at the highest QoS of its subscriptions that match. */
export interface Target {
  session: Session;
  qos: Qos;
  /** The same for the session's own publishes, or -1 if it does not want them. */
  ownQos: Qos | -1;
}

interface Entry extends Subscription {
  interest: Interest;
}

/** The subscriptions of this broker's clients: in SQLite, in the matching index, and summed up for the routing module. */
export class ClientsTable {
  readonly #index = new FilterIndex<Session, Entry>();
  readonly #targets = new MatchCache((topic) => this.#match(topic));
  /** For filters with several subscribers, how many have each interest. A change then need not visit them all. */
  readonly #tallies = new Map<string, Map<Interest, number>>();

  #recordBytes = 0;

  constructor(
    private readonly store: Store,
    private readonly routing: Routing,
  ) {}

  /** Takes up the subscriptions of the sessions that survived a restart. */
  restore(sessions: Map<number, Session>): void {
    type Row = { session: number; filter: string; qos: Qos; no_local: number };
    for (const row of this.store.rows<Row>('SELECT session, filter, qos, no_local FROM clients_table')) {
      const session = sessions.get(row.session);
      if (session) this.#set(session, row.filter, { qos: row.qos, noLocal: row.no_local === 1 });
    }
    this.store.write('DELETE FROM clients_table WHERE session NOT IN (SELECT session FROM sessions)');
  }

  targets(topic: string): readonly Target[] {
    return this.#targets.get(topic, this.#index.revision);
  }

  /** False if the broker has no room for another filter. */
  subscribe(session: Session, filter: string, subscription: Subscription): boolean {
    if (this.#recordBytes >= MAX_RECORD_BYTES && !this.#index.owners(filter)?.size) return false;
    this.#set(session, filter, subscription);
    const row = [session.id, filter, session.clientId, subscription.qos, Number(subscription.noLocal)];
    this.store.write('REPLACE INTO clients_table VALUES (?, ?, ?, ?, ?)', ...row);
    return true;
  }

  /** False if there was no such subscription. */
  unsubscribe(session: Session, filter: string): boolean {
    if (!session.subscriptions.has(filter)) return false;
    this.#set(session, filter, undefined);
    this.store.write('DELETE FROM clients_table WHERE session = ? AND filter = ?', session.id, filter);
    return true;
  }

  unsubscribeAll(session: Session): void {
    if (session.subscriptions.size > 0) this.store.write('DELETE FROM clients_table WHERE session = ?', session.id);
    for (const filter of session.subscriptions.keys()) this.#set(session, filter, undefined);
  }

  holdChanged(session: Session): void {
    for (const [filter, subscription] of session.subscriptions) this.#set(session, filter, subscription);
  }

  #set(session: Session, filter: string, subscription: Subscription | undefined): void {
    const owners = this.#index.owners(filter);
    const tally = this.#tallies.get(filter) ?? new Map([...(owners?.values() ?? [])].map((e) => [e.interest, 1]));
    const previous = owners?.get(session);
    const wasListed = tally.size > 0;
    if (previous) count(tally, previous.interest, -1);
    if (subscription) {
      const entry = { ...subscription, interest: interestOf(subscription.qos, session.holdS) };
      count(tally, entry.interest, 1);
      session.subscriptions.set(filter, entry);
      this.#index.set(filter, session, entry);
    } else {
      session.subscriptions.delete(filter);
      this.#index.delete(filter, session);
    }
    this.#recordBytes +=
      (Number(tally.size > 0) - Number(wasListed)) * (Buffer.byteLength(JSON.stringify(filter)) + 16);
    if (owners && owners.size > 1) this.#tallies.set(filter, tally);
    else this.#tallies.delete(filter);
    this.routing.setInterest(filter, [...tally.keys()].reduce<Interest | undefined>(strongest, undefined));
  }

  #match(topic: string): Target[] {
    const targets = new Map<Session, Target>();
    this.#index.match(topic, ({ qos, noLocal }, session) => {
      const target = targets.get(session) ?? { session, qos, ownQos: -1 };
      if (qos > target.qos) target.qos = qos;
      if (qos > target.ownQos && !noLocal) target.ownQos = qos;
      targets.set(session, target);
    });
    return [...targets.values()];
  }
}

function count(tally: Map<Interest, number>, interest: Interest, change: number): void {
  const total = (tally.get(interest) ?? 0) + change;
  if (total > 0) tally.set(interest, total);
  else tally.delete(interest);
}
