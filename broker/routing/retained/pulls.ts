import type { Keepers, Want } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Entry, Vector } from '../../ledger/entry.ts';
import { unpackEntries } from '../../ledger/packed-entries.ts';
import type { Membership } from '../cluster/membership.ts';
import { Conditions } from '../conditions.ts';
import type { LocalTopics } from '../local-topics.ts';
import type { Position, Pull, Pulled } from '../streams/notices.ts';
import type { Streams } from '../streams/streams.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import { KEEPER } from '../tables/marks.ts';
import type { Keeper } from './keeper.ts';

const WANTS_BYTES = 64 * 2 ** 10;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 16_000;
/** A QoS 0 message that has not come this long after a later answer is lost. */
const FLEETING_MS = 1000;
/** In a cut, beside the authors: the digest of the local filters that values were declined for. */
const DECLINED = 'declined';

/** One call of `pull`. */
interface Task {
  cluster: string;
  wants: Want[];
  /** How many of them are done, and where the next goes on. */
  done: number;
  start: string;
  cut: Vector | undefined;
  take(entries: Entry[]): void;
  finish(cut?: Vector): void;
}

/** The request for a task's next page. */
interface Question {
  task: Task;
  pull: Pull;
  retryMs: number;
  askedAtMs: number;
}

/** Fetches retained messages from the clusters that keep them, page by page. */
export class Pulls implements Keepers {
  #keeps = false;
  /** Two caches: each is asked for several times a second, and takes a pass over all records. */
  #eras: { revision: number; byCluster: Map<string, string> } | undefined;
  #presence: { revision: number; all: boolean } | undefined;
  readonly #questions = new Map<string, Question>();
  readonly #conditions: Conditions;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly books: Bookkeeper,
    private readonly streams: Streams,
    private readonly keeper: Keeper,
    private readonly local: LocalTopics,
  ) {
    this.#conditions = new Conditions(context.wheel);
  }

  eras(): Map<string, string> {
    const { revision } = this.books.directory;
    if (this.#eras?.revision !== revision) this.#eras = { revision, byCluster: this.#findEras() };
    return new Map(this.#eras.byCluster);
  }

  get allPresent(): boolean {
    const { absentees, directory, tables } = this.books;
    if (this.#presence?.revision !== directory.revision) {
      const members = tables.replicas.all.every((r) => r.present || r.forgotten || !r.isBroker());
      this.#presence = { revision: directory.revision, all: members && absentees.all.length === 0 };
    }
    return this.#presence.all;
  }

  announce(): void {
    if (this.#keeps) return;
    this.#keeps = true;
    this.books.setInterest(KEEPER, 0);
    this.marked(KEEPER);
  }

  marked(mark: string): void {
    if (mark === KEEPER) this.#eras = undefined;
  }

  pull(cluster: string, wants: Want[], take: (entries: Entry[]) => void, finish: (cut?: Vector) => void): void {
    const { local } = this;
    const { digest } = local;
    // A local topic has only this cluster's own value.
    const own = cluster === this.context.self.cluster;
    const task: Task = {
      cluster,
      wants: wants
        .filter(({ filter }) => own || !local.hasAll(filter))
        .map((want) => (want.since?.[DECLINED] === digest ? want : { filter: want.filter })),
      done: 0,
      start: '',
      cut: undefined,
      take: (entries) => take(own ? entries : entries.filter((entry) => !local.hasRetained(entry))),
      finish: (cut) => finish(cut && { ...cut, [DECLINED]: digest }),
    };
    if (task.wants.length > 0) this.#ask(task);
    else task.finish({});
  }

  answered({ ticket, attachment, done, start, cut, positions }: Pulled): void {
    const task = this.#questions.get(ticket)?.task;
    if (!task) return;
    this.#questions.delete(ticket);
    const { calendar, clock, store, wheel } = this.context;
    const unpacked = unpackEntries(attachment, '', calendar.nowMs);
    const answeredAtMs = wheel.nowMs;
    const arrived = (position: Position): boolean =>
      this.streams.hasReached(position) ||
      !this.books.directory.isPresent(task.cluster, position.origin) ||
      (!position.reliable && wheel.nowMs - answeredAtMs > FLEETING_MS);
    const settled = (): boolean => unpacked.length === 0 || positions.every(arrived);
    this.#conditions.when(
      () => !this.#inReach(task.cluster) || (settled() && !store.congested),
      undefined,
      () => {
        if (!settled()) return task.finish();
        task.take(unpacked);
        Object.assign(task, { done: task.done + done, start, cut: task.cut ?? cut });
        if (task.done >= task.wants.length) task.finish(task.cut);
        else clock.defer(() => this.#ask(task));
      },
    );
  }

  /** More live messages have come. */
  progressed(): void {
    this.#conditions.check();
  }

  tick(): void {
    const { nowMs } = this.context.wheel;
    this.#conditions.check();
    for (const [ticket, question] of this.#questions) {
      const { task, pull, askedAtMs, retryMs } = question;
      if (!this.#inReach(task.cluster)) {
        this.#questions.delete(ticket);
        task.finish();
      } else if (nowMs - askedAtMs >= retryMs) {
        Object.assign(question, { askedAtMs: nowMs, retryMs: Math.min(2 * retryMs, LAST_RETRY_MS) });
        this.#send(pull);
      }
    }
  }

  /**
   * An era ends whenever values may have been missed: with a tenure at either end, when a member joins there that brings
   * some, when this broker is admitted again, and with the local filters.
   */
  #findEras(): Map<string, string> {
    const { directory, tables } = this.books;
    const { cluster: own } = this.context.self;
    const { roster, me } = this.membership;
    const { digest } = this.local;
    const here = `${roster?.tenure} ${directory.current(own)?.header.term} ${me?.id} ${digest}`;
    const eras = new Map<string, string>();
    let keeps = this.#keeps;
    for (const { key, header, filters, present } of tables.replicas.all) {
      if (!present || !filters.has(KEEPER) || !directory.onTree(header.cluster)) continue;
      if (header.kind === 'broker' || header.cluster === own) keeps = true;
      else eras.set(header.cluster, `${key} ${header.era} ${here}`);
    }
    if (keeps) eras.set(own, `${roster?.tenure} ${roster?.view} ${digest}`);
    return eras;
  }

  #inReach(cluster: string): boolean {
    return cluster === this.context.self.cluster || this.books.directory.reachable(cluster);
  }

  #ask(task: Task): void {
    const { newId, self, wheel } = this.context;
    const wants: Want[] = [];
    for (let bytes = 0, index = task.done; bytes < WANTS_BYTES && index < task.wants.length; index++) {
      const want = task.wants[index] as Want;
      wants.push(want);
      bytes += JSON.stringify(want).length;
    }
    const route = { from: self.cluster, to: task.cluster, origin: self.identity };
    const pull: Pull = { type: 'pull', ...route, ticket: newId(), wants, start: task.start };
    this.#questions.set(pull.ticket, { task, pull, retryMs: FIRST_RETRY_MS, askedAtMs: wheel.nowMs });
    this.#send(pull);
  }

  #send(pull: Pull): void {
    if (pull.to === pull.from) this.keeper.answer(pull, (pulled) => this.answered(pulled));
    else this.streams.carrier.notify(pull);
  }
}
