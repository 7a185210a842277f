import { hasWildcard, isTooDeep, matches } from '../../../topics/filters.ts';
import { NO_BYTES } from '../../../wire/bytes.ts';
import { Fifo } from '../../../wire/fifo.ts';
import type { Audience } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { Message } from '../../message.ts';
import type { ClientsTable } from '../clients-table.ts';
import type { Outlet } from '../outlet.ts';
import { mayPublish } from '../rights.ts';
import type { Session } from '../session.ts';
import type { Target } from '../target.ts';
import type { FarLine } from './far-line.ts';
import { Down, LEASE_MS } from './records.ts';
import type { Thread } from './thread.ts';

/** For each thread: its short cuts, and the subscribers in them. When it is full, it begins again now and then. */
const MAX_ENTRIES = 2 ** 17;
const RENEW_MS = 10_000;
/** Of wildcards with topics, in a tick. Beyond that it is cheaper to revoke. */
const MAX_COMPARISONS = 100_000;

/** What one thread's short cuts rest on. */
class Basis {
  readonly topics = new Set<string>();
  readonly sessions = new Set<Session>();
  entries = 0;
}

interface Revocation {
  thread: Thread;
  number: number;
  heeded: boolean;
  /** Those that wait for this one and all earlier ones. */
  actions: (() => void)[];
}

/**
 * A plain QoS 0 message that only lanes' clients want need not pass through this thread. A line asks once for a topic's
 * subscribers, and then sends to them by itself, until something that the answer rests on changes.
 */
export class ShortCuts {
  /** By the outlet that each serves. */
  readonly lines = new WeakMap<Outlet, FarLine>();
  readonly #bases = new Map<Thread, Basis>();
  readonly #unheeded = new Fifo<Revocation>();
  #revocations = 0;
  #revision = 0;
  #comparisons = 0;

  constructor(
    private readonly context: Context,
    private readonly audience: Audience,
    private readonly table: ClientsTable,
  ) {
    for (const source of [audience, table]) source.watchFilters((filter) => this.#filterChanged(filter));
  }

  /** There is no answer if the topic has to pass through here. */
  ask(from: FarLine, topic: string): void {
    const { thread, connection } = from;
    this.#review();
    const basis = this.#bases.get(thread) ?? new Basis();
    const targets = basis.entries < MAX_ENTRIES && this.#targetsOf(from, topic);
    if (!targets) return;
    const wanting = targets.filter(({ session, own }) => session.outlet && (own || session !== connection.session));
    const lines = wanting.map(({ session }) => this.lines.get(session.outlet as Outlet) as FarLine);
    for (const line of lines) line.flush();
    const out = thread.link.records.begin(Down.shortCut, from.number);
    out.text(topic);
    out.varint(lines.length);
    for (const line of lines) for (const number of [line.thread.number, line.number]) out.varint(number);
    basis.topics.add(topic);
    for (const { session } of targets) basis.sessions.add(session);
    basis.entries += 1 + targets.length;
    this.#bases.set(thread, basis);
  }

  /** It has another connection, or QoS 0 has to wait in its queue. */
  sessionChanged(session: Session): void {
    for (const [thread, { sessions }] of this.#bases) if (sessions.has(session)) this.#revoke(thread);
  }

  revokeAll(): void {
    for (const thread of this.#bases.keys()) this.#revoke(thread);
  }

  /** Runs `action` once no thread takes a short cut that is out of date by now, which may be at once. */
  whenHeeded(action: () => void): void {
    this.#review();
    const last = this.#unheeded.at(this.#unheeded.length - 1);
    if (last) last.actions.push(action);
    else action();
  }

  /** The thread has read the revocations up to this number. */
  heeded(thread: Thread, number: number): void {
    for (const revocation of this.#unheeded)
      revocation.heeded ||= revocation.thread === thread && revocation.number <= number;
    // An action that waits again joins the end of the list that is being run.
    for (let first = this.#unheeded.at(0); first?.heeded; first = this.#unheeded.at(0)) {
      for (const action of first.actions) action();
      this.#unheeded.shift();
    }
  }

  /** The thread has ended. */
  forget(thread: Thread): void {
    this.#bases.delete(thread);
  }

  tick(): void {
    this.#comparisons = 0;
    this.#review();
    if (!this.context.wheel.strikes(RENEW_MS)) return;
    for (const [thread, { entries }] of this.#bases) if (entries >= MAX_ENTRIES) this.#revoke(thread);
  }

  #targetsOf({ connection: { session, peer } }: FarLine, topic: string): readonly Target[] | undefined {
    if (peer || session.lane?.pace || isTooDeep(topic) || !mayPublish(session.permit, topic)) return undefined;
    const message = Message.of(topic, NO_BYTES);
    const targets = this.table.targets(topic);
    const direct = this.audience.isEmpty(message) && targets.every((target) => this.#isDirect(target, message));
    return direct ? targets : undefined;
  }

  /** Whether it gets the message as it is and at once, or else is away. */
  #isDirect({ session, grant, select }: Target, message: Message): boolean {
    if (session.kind !== 'client' || select || grant.identifiers !== NO_BYTES) return false;
    if (!session.outlet) return session.leftAtS !== null;
    const line = this.lines.get(session.outlet);
    return line !== undefined && !line.connection.peer && !session.backlog?.ordinary.holdsBack(message);
  }

  #review(): void {
    const revision = this.audience.revision + this.table.rightsRevision;
    if (revision !== this.#revision) this.revokeAll();
    this.#revision = revision;
  }

  #filterChanged(filter: string): void {
    if (this.#bases.size === 0) return;
    for (const [thread, { topics }] of this.#bases) if (this.#mayMatch(filter, topics)) this.#revoke(thread);
  }

  #mayMatch(filter: string, topics: Set<string>): boolean {
    if (!hasWildcard(filter)) return topics.has(filter);
    for (const topic of topics) if (++this.#comparisons > MAX_COMPARISONS || matches(filter, topic)) return true;
    return false;
  }

  #revoke(thread: Thread): void {
    const number = ++this.#revocations;
    this.#bases.delete(thread);
    this.#unheeded.push({ thread, number, heeded: false, actions: [] });
    thread.link.records.begin(Down.revoke, number);
    this.context.clock.after(LEASE_MS, () => this.heeded(thread, number));
  }
}
