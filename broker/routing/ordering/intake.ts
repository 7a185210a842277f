import { Fifo } from '../../../wire/fifo.ts';
import { type Entry, upTo } from './entry.ts';
import type { Parts } from './parts.ts';

/** Members that miss the same thing complain at about the same time. */
const SAME_LOSS_MS = 200;

/** A speaker's queue of its cluster's entries, in the order of their local numbers. One lasts for one ring. */
export class Intake {
  readonly #queue = new Fifo<Entry>();
  /** The ticket of each member's latest entry. */
  readonly #taken = new Map<string, string>();
  /** Offers that overtook those of another member, by their first local number. */
  readonly #early = new Map<number, { member: string; entries: Entry[] }>();
  #round = 0;
  #begunAtMs = 0;
  #next = 1;

  constructor(
    private readonly parts: Parts,
    private readonly members: () => string[],
  ) {}

  get empty(): boolean {
    return this.#queue.length === 0;
  }

  /** Nothing of an earlier round counts from now on, so no token or offer of it can be a second one. */
  beginRound(): void {
    const { context, courier, vote } = this.parts;
    const members = [...new Set([context.self.identity, ...this.members()])];
    const taken = members.map((member) => this.#taken.get(member) ?? '');
    this.#early.clear();
    this.#next = 1;
    this.#begunAtMs = context.wheel.nowMs;
    const round = ++this.#round;
    courier.tellAll([context.self.cluster], { type: 'round', round, members, taken, ring: vote.established });
  }

  lost(): void {
    if (this.parts.context.wheel.nowMs - this.#begunAtMs >= SAME_LOSS_MS) this.beginRound();
  }

  offered(member: string, round: number, entries: Entry[]): void {
    const [head] = entries;
    if (round !== this.#round || !head || head.first < this.#next) return;
    this.#early.set(head.first, { member, entries });
    for (let offer = this.#early.get(this.#next); offer; offer = this.#early.get(this.#next)) {
      this.#early.delete(this.#next);
      for (const entry of offer.entries) {
        this.#queue.push(entry);
        this.#taken.set(offer.member, entry.ticket);
        this.#next += entry.count;
      }
    }
  }

  take(bytes: number): Entry[] {
    const entries = upTo(bytes, this.#queue);
    for (const _ of entries) this.#queue.shift();
    return entries;
  }
}
