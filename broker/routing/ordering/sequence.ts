import type { Attachment } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import { COMMITTED, Early } from './early.ts';
import { type Entry, lastOf, unpack } from './entry.ts';
import { commonThrough, includes, lineageOf, type Ring } from './ring.ts';
import { SequenceLog } from './sequence-log.ts';
import type { Vote } from './vote.ts';

/** A broker that returns is told within a second that its hold has run out, but may see the gap first. */
const SAME_RETURN_MS = 60_000;

interface SequenceListener {
  /** In the transaction that moves the cursor. */
  deliver(entry: Entry): void;
  /** Subscribers here have missed messages that were owed to them, or have had some that nobody else will. */
  broken(cause: string): void;
  /** This broker has the log of the ring that it has accepted. */
  installed(ring: Ring): void;
  /** The log or the cursor may have moved. */
  advanced(): void;
}

/** Puts entries in order, stores them, and delivers those that are committed. */
export class Sequence {
  readonly log: SequenceLog;
  /** The highest number that is known to be committed. It lies within the log of the established ring. */
  committed: number;
  readonly #early = new Early();
  /** The ring whose log this run of the broker has installed. After a restart, it would not know where the token is. */
  #installed: Ring | undefined;
  /** The last gap that was not known to hold anything owed. */
  #gap: { first: number; last: number; atMs: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly vote: Vote,
    private readonly listener: SequenceListener,
  ) {
    this.log = new SequenceLog(context);
    this.committed = Math.max(this.log.cursor, this.log.state.floor, vote.established?.base ?? 0);
  }

  /** Whether this broker does a voter's work in the established ring. */
  get voting(): boolean {
    const ring = this.vote.established;
    return ring !== undefined && this.#hasInstalled(ring) && this.vote.allows(ring);
  }

  /** The accepted ring, if this broker is to be its voter and still lacks its log. */
  get installing(): Ring | undefined {
    const ring = this.vote.accepted;
    const due = ring && includes(ring.voters, this.context.self.identity) && ring.epoch !== this.log.state.epoch;
    return due && this.vote.allows(ring) ? ring : undefined;
  }

  /** Up to which number this broker has every entry, stored or not. */
  get reach(): number {
    const { log, installing } = this;
    const ring = installing ?? this.vote.established;
    const from = installing ? log.cursor : log.last;
    const newest = ring && this.#early.chain(from, ring).at(-1);
    return newest ? lastOf(newest) : from;
  }

  /** Entries of a log that was written in an epoch. Those through `committed` are in all later ones. */
  receive(entries: Attachment, epoch: number, committed: number): void {
    const { log } = this;
    let next = this.#early.full && log.hasRoom ? this.reach + 1 : undefined;
    for (const entry of unpack(entries, this.context.calendar.nowMs)) {
      const known = entry.first <= (epoch === log.state.epoch && !this.installing ? log.last : log.cursor);
      if (known || (this.#early.full && entry.first !== next)) continue;
      this.#early.add(entry, lastOf(entry) <= committed ? COMMITTED : epoch);
      if (entry.first === next) next += entry.count;
    }
    this.advance();
  }

  hear(committed: number, floor: number): void {
    const { log } = this;
    if (committed <= this.committed && floor <= log.state.floor) return;
    this.committed = Math.max(this.committed, committed, floor);
    if (floor > log.state.floor) log.set({ floor });
    this.advance();
  }

  /** A ring has been accepted. It may well begin with this broker's own tail. */
  accepted(): void {
    this.#offerTail();
    this.advance();
  }

  /** A ring is established after another. */
  follow(ring: Ring, before: Ring | undefined): void {
    const { log } = this;
    const forked = lineageOf(ring) !== lineageOf(before);
    if (!forked) this.#offerTail();
    else this.#early.clear();
    // The voters of that ring have all that was committed before it.
    const outdated = log.state.epoch < ring.epoch || log.state.lineage !== lineageOf(ring);
    if (log.state.epoch > 0 && outdated) log.replaceTail([], 0, '');
    // A log that is left is this ring's own.
    if (before && forked) this.#turnBack(log.state.epoch > 0 ? ring.base : commonThrough(ring, before));
    this.hear(ring.base, ring.floor);
    this.advance();
  }

  advance(): void {
    const { log } = this;
    if (!log.state.placed) return;
    const ring = this.vote.established;
    if (ring) this.#deliver(ring);
    if (log.cursor < log.state.floor) {
      this.#skip();
      if (ring) this.#deliver(ring);
    }
    if (ring && this.voting) while (this.#store(ring, Number.POSITIVE_INFINITY));
    this.#install();
    this.listener.advanced();
  }

  tick(): void {
    const { established } = this.vote;
    this.advance();
    this.log.trim();
    if (established) this.#early.prune(this.log.cursor, established);
  }

  /** Others had held messages for this broker, though it may have been cut off before they could say so. */
  holdRanOut(): void {
    const gap = this.#gap;
    this.#gap = undefined;
    this.log.set({ owed: true });
    if (gap && this.context.wheel.nowMs - gap.atMs < SAME_RETURN_MS) this.#missed(gap.first, gap.last);
  }

  /** This broker no longer follows the sequence. */
  leave(): void {
    this.log.leave();
    this.#early.clear();
  }

  #deliver(ring: Ring): void {
    const { log } = this;
    while (log.tail.length > 0 || this.#store(ring, this.committed)) {
      if (lastOf(log.tail.at(0) as Entry) > this.committed) return;
      this.listener.deliver(log.commit());
    }
  }

  /** Appends the next entry, if it is here, ends by a number, and the disk can take it. */
  #store(ring: Ring, through: number): boolean {
    const { log } = this;
    const entry = this.#early.after(log.last, ring);
    if (!entry || lastOf(entry) > through || !log.hasRoom || this.context.store.congested) return false;
    this.#early.remove(entry.first);
    log.append(entry);
    return true;
  }

  #install(): void {
    const { log, installing: ring } = this;
    if (!ring) return;
    const tail = this.#early.chain(log.cursor, ring).filter((entry) => lastOf(entry) <= ring.base);
    if (tail.reduce((last, { count }) => last + count, log.cursor) !== ring.base) return;
    for (const { first } of tail) this.#early.remove(first);
    log.replaceTail(tail, ring.epoch, lineageOf(ring));
    this.#installed = ring;
    this.listener.installed(ring);
  }

  #hasInstalled(ring: Ring): boolean {
    const installed = this.#installed;
    const same = installed?.epoch === ring.epoch && lineageOf(installed) === lineageOf(ring);
    return same && this.log.state.epoch === ring.epoch;
  }

  #offerTail(): void {
    for (const entry of this.log.tail) this.#early.add(entry, this.log.state.epoch);
  }

  #skip(): void {
    const { log } = this;
    const { cursor, floor, owed } = log.state;
    log.restart(floor);
    if (owed) this.#missed(cursor + 1, floor);
    else this.#gap = { first: cursor + 1, last: floor, atMs: this.context.wheel.nowMs };
  }

  #missed(first: number, last: number): void {
    this.context.counters.skipped += last - first + 1;
    this.listener.broken(`ordered messages ${first} to ${last} were given up while this broker was away`);
  }

  /** Another lineage stands, whose sequence is this broker's only through a number, if at all. */
  #turnBack(common: number | undefined): void {
    const { log } = this;
    const { placed, cursor, floor } = log.state;
    this.committed = Math.min(this.committed, common ?? 0);
    log.set({ floor: Math.min(floor, common ?? 0) });
    if (common === undefined) {
      if (cursor > 0) this.context.logger.warn('joining a network with its own ordered messages: the numbers change');
      log.leave();
    } else if (placed && cursor > common) {
      log.restart(common);
      this.listener.broken(`a ring was forced elsewhere without ordered messages ${common + 1} to ${cursor}`);
    }
  }
}
