import { crc32 } from 'node:zlib';
import type { Content, LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { distinct, includes, lacking, MIN_VOTERS, type Ring, type Voter } from './ring.ts';
import { awaitedOf, electorates, inherit, latestOf, type Promised, salvage } from './succession.ts';

/** Proposers that begin at once get different epochs, so that one of them wins. */
const PROPOSERS = 1000;
const REPEAT_MS = 400;
/** So many more are asked than are needed, in case some are not fit. */
const SPARES = 2;

interface ProposalListener {
  established(ring: Ring): void;
  /** Somebody has promised this epoch, or another ring has begun. */
  outbid(epoch: number): void;
  /** `awaited` would have had to answer. If that is nobody, then nobody is fit to be a voter. */
  failed(awaited: Voter[]): void;
  /** Somebody in reach has taken too long to promise. */
  timedOut(): void;
}

export interface Terms {
  above: number;
  /** How long brokers have to promise, and then how long the voters have to fetch the log. */
  promiseMs: number;
  installMs: number;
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
  #deadlineMs = Number.POSITIVE_INFINITY;
  #sentAtMs = 0;

  constructor(
    private readonly parts: Parts,
    private readonly terms: Terms,
    private readonly listener: ProposalListener,
  ) {
    const { context, participants, vote } = parts;
    const { identity } = participants.me;
    this.#basis = vote.established;
    this.#ballot = (Math.floor(terms.above / PROPOSERS) + 1) * PROPOSERS + (crc32(identity) % PROPOSERS);
    // Its own promise comes first, or after a crash it could propose another ring under the same epoch.
    vote.promise(this.#ballot, identity);
    context.store.whenSynced(() => this.#begin());
  }

  receive(letter: LetterOf<'promise' | 'refuse' | 'installed'>): void {
    if (letter.ballot !== this.#ballot || !includes(this.#asked, letter.from.identity)) return;
    if (letter.type === 'refuse') {
      this.listener.outbid(letter.promised);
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

  get #outbid(): boolean {
    const { vote } = this.parts;
    return vote.established !== this.#basis || vote.promised > this.#ballot;
  }

  get #electorates(): Voter[][] {
    const promises = [...this.#promises.values()];
    const latest = latestOf(promises, this.#basis);
    if (latest) return electorates(latest, promises);
    return [distinct([...this.terms.census, ...promises.flatMap(({ fellows }) => fellows)])];
  }

  #begin(): void {
    const { context, participants } = this.parts;
    const { me, everybody, present } = participants;
    const candidates = participants.choose(everybody, this.#basis?.voters ?? [], MIN_VOTERS + SPARES);
    this.#deadlineMs = context.wheel.nowMs + this.terms.promiseMs;
    this.#ask([me, ...candidates, ...this.#electorates.flat(), ...(this.terms.forced ? present : [])]);
  }

  #ask(voters: Voter[]): void {
    const before = this.#asked.length;
    this.#asked = distinct([...this.#asked, ...voters.filter(this.parts.participants.isPresent)]);
    if (this.#asked.length > before) this.#send();
  }

  /** To those who have answered too, so that they do not begin a view change of their own. */
  #send(): void {
    if (this.#outbid) return;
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
    if (this.#outbid) this.listener.outbid(vote.promised);
    else if (this.#install) this.#reviewInstall(this.#install, overdue);
    else if (this.#asked.length > 0) {
      const silent = this.#asked.some((voter) => !this.#promises.has(voter.identity) && participants.isPresent(voter));
      if (silent && overdue) this.listener.timedOut();
      if (!silent || overdue) this.#propose();
    }
  }

  #propose(): void {
    const { context, participants, sequence } = this.parts;
    const { forced, installMs } = this.terms;
    const promises = [...this.#promises.values()];
    const former = forced ? [] : this.#electorates;
    const awaited = awaitedOf(former, this.#promises);
    const fit = participants.everybody.filter(({ identity }) => this.#promises.get(identity)?.fit);
    const voters = participants.choose(fit, this.#basis?.voters ?? []);
    if (awaited.length > 0 || voters.length === 0) {
      this.listener.failed(awaited);
      return;
    }
    const { committed } = sequence;
    const { source, cursor, ...heritage } = forced ? salvage(promises, committed) : inherit(promises);
    const inherited = (forced ? this.#basis : latestOf(promises, this.#basis))?.lineage ?? [];
    const id = `${context.calendar.stamp()}${context.newId()}`;
    const begun = forced || inherited.length === 0 ? [{ id, at: committed, brokers: promises.length }] : [];
    const proposed = { lineage: [...inherited, ...begun], epoch: this.#ballot, voters, former, ...heritage };
    this.#install = { type: 'install', proposed, source, cursor };
    this.#deadlineMs = context.wheel.nowMs + installMs;
    this.#send();
  }

  #reviewInstall({ proposed: ring, source }: Content<'install'>, overdue: boolean): void {
    const has = ({ identity }: Voter): boolean => this.#installed.has(identity);
    const unready = ring.voters.filter((voter) => !has(voter));
    const awaited = [...unready, ...lacking(ring.former, has)];
    const { isPresent } = this.parts.participants;
    const inReach = [...unready, ...(source && unready.length > 0 ? [source] : [])].every(isPresent);
    const possible = inReach && lacking(ring.former, (voter) => has(voter) || isPresent(voter)).length === 0;
    if (awaited.length === 0) this.listener.established(ring);
    else if (overdue || !possible) this.listener.failed(distinct(awaited));
  }
}
