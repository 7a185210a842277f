import { crc32 } from 'node:zlib';
import type { Content, LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { distinct, lacking, MIN_VOTERS, type Ring, type Voter } from './ring.ts';
import { electorates, inherit, latestOf, type Promised, salvage } from './succession.ts';

/** Proposers that begin at once get different epochs, so that one of them wins. */
const PROPOSERS = 1000;
const REPEAT_MS = 400;
/** So many more are asked than are needed, in case some are not fit. */
const SPARES = 2;

export interface ProposalListener {
  established(ring: Ring): void;
  /** `awaited` would have had to answer. */
  failed(awaited: Voter[], highestEpoch: number): void;
  /** Somebody in reach has taken too long. */
  timedOut(): void;
}

export interface Terms {
  above: number;
  patienceMs: number;
  /** For the first ring: all brokers that are known, in reach or not. */
  census: Voter[];
  forced: boolean;
}

/**
 * One attempt at a view change. A majority of the voters so far promise to refuse lower epochs, and say what they have.
 * The new ring is established once its voters have all stored the best of those logs, and such a majority knows of it.
 */
export class Proposal {
  readonly #ballot: number;
  readonly #basis: Ring | undefined;
  #asked: Voter[] = [];
  readonly #promises = new Map<string, Promised>();
  #install: Content<'install'> | undefined;
  readonly #installed = new Set<string>();
  #deadlineMs: number;
  #sentAtMs = 0;

  constructor(
    private readonly parts: Parts,
    private readonly terms: Terms,
    private readonly listener: ProposalListener,
  ) {
    const { context, participants, vote } = parts;
    const { me, everybody, present } = participants;
    this.#basis = vote.established;
    this.#ballot = (Math.floor(terms.above / PROPOSERS) + 1) * PROPOSERS + (crc32(me.identity) % PROPOSERS);
    this.#deadlineMs = context.wheel.nowMs + terms.patienceMs;
    const candidates = participants.choose(everybody, this.#basis?.voters ?? [], MIN_VOTERS + SPARES);
    this.#ask([me, ...candidates, ...this.#electorates.flat(), ...(terms.forced ? present : [])]);
  }

  receive(letter: LetterOf<'promise' | 'refuse' | 'installed'>): void {
    if (letter.ballot !== this.#ballot) return;
    if (letter.type === 'refuse') {
      this.listener.failed([], letter.promised);
      return;
    }
    if (letter.type === 'installed') this.#installed.add(letter.from.identity);
    else if (!this.#install && !this.#promises.has(letter.from.identity)) {
      this.#promises.set(letter.from.identity, letter);
      this.#ask(this.#electorates.flat());
    }
    this.#review(false);
  }

  tick(): void {
    const { nowMs } = this.parts.context.wheel;
    if (nowMs - this.#sentAtMs >= REPEAT_MS) this.#send();
    this.#review(nowMs >= this.#deadlineMs);
  }

  get #electorates(): Voter[][] {
    const promises = [...this.#promises.values()];
    const latest = latestOf(promises, this.#basis);
    if (latest) return electorates(latest, promises);
    return [distinct([...this.terms.census, ...promises.flatMap(({ fellows }) => fellows)])];
  }

  #ask(voters: Voter[]): void {
    const before = this.#asked.length;
    this.#asked = distinct([...this.#asked, ...voters.filter(this.parts.participants.isPresent)]);
    if (this.#asked.length > before) this.#send();
  }

  /** To those who have answered too, so that they do not begin a view change of their own. */
  #send(): void {
    const { context, courier } = this.parts;
    const asked = this.#asked.map(({ identity }) => identity);
    const prepare = { type: 'prepare', ballot: this.#ballot, asked, forced: this.terms.forced } as const;
    this.#sentAtMs = context.wheel.nowMs;
    courier.tellAll(
      this.#asked.map(({ cluster }) => cluster),
      this.#install ?? { ...prepare, ring: this.#basis },
    );
  }

  #review(overdue: boolean): void {
    const { participants, vote } = this.parts;
    if (vote.established !== this.#basis || vote.promised > this.#ballot) this.listener.failed([], 0);
    else if (this.#install) this.#reviewInstall(this.#install.proposed, overdue);
    else {
      const silent = this.#asked.some((voter) => !this.#promises.has(voter.identity) && participants.isPresent(voter));
      if (silent && overdue) this.listener.timedOut();
      if (!silent || overdue) this.#propose();
    }
  }

  #propose(): void {
    const { context, participants, sequence } = this.parts;
    const { forced, patienceMs } = this.terms;
    const promises = [...this.#promises.values()];
    const former = forced ? [] : this.#electorates;
    const awaited = lacking(former, ({ identity }) => this.#promises.has(identity));
    const fit = participants.everybody.filter(({ identity }) => this.#promises.get(identity)?.fit);
    const voters = participants.choose(fit, this.#basis?.voters ?? []);
    if (awaited.length > 0 || voters.length === 0) {
      this.listener.failed(awaited, 0);
      return;
    }
    const { source, cursor, ...heritage } = forced ? salvage(promises, sequence.committed) : inherit(promises);
    const inherited = (forced ? this.#basis : latestOf(promises, this.#basis))?.lineage ?? [];
    const id = `${context.calendar.stamp()}${context.newId()}`;
    const begun = forced || inherited.length === 0 ? [{ id, at: heritage.base, brokers: promises.length }] : [];
    const proposed = { lineage: [...inherited, ...begun], epoch: this.#ballot, voters, former, ...heritage };
    this.#install = { type: 'install', proposed, source, cursor };
    this.#deadlineMs = context.wheel.nowMs + 2 * patienceMs;
    this.#send();
  }

  #reviewInstall(ring: Ring, overdue: boolean): void {
    const has = ({ identity }: Voter): boolean => this.#installed.has(identity);
    const unready = ring.voters.filter((voter) => !has(voter));
    const awaited = [...unready, ...lacking(ring.former, has)];
    if (awaited.length === 0) this.listener.established(ring);
    else if (overdue || !unready.every(this.parts.participants.isPresent)) {
      if (overdue) this.listener.timedOut();
      this.listener.failed(distinct(awaited), 0);
    }
  }
}
