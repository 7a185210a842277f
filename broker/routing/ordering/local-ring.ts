import type { Entry } from './entry.ts';
import type { LetterOf } from './letters.ts';
import type { Outbox } from './outbox.ts';
import type { Parts } from './parts.ts';
import { speakerOf, type Voter } from './ring.ts';
import { Seat } from './token.ts';

/** The most that a member numbers at one visit of the token, beyond one batch. */
const VISIT_BYTES = 256 * 2 ** 10;
const NO_ROUND_MS = 300;
const LOST_MS = 1000;
const MAX_LOST_MS = 16_000;

interface Round {
  number: number;
  speaker: Voter;
  members: string[];
  seat: Seat<{ visits: number[]; next: number }>;
  /** The visits at which this member last asked for the token. */
  calledAt?: number;
}

interface LocalRingListener {
  /** Gives the messages their shared groups. */
  pick(messages: Buffer): Buffer;
  /** This broker is the speaker itself. */
  offer(round: number, entries: Entry[]): void;
}

/**
 * A member's place in its cluster's ring. With the token it gives local numbers to its outbox, and offers that to the
 * speaker. Whatever goes wrong, the speaker begins a new _round_, and says what it has.
 */
export class LocalRing {
  #round: Round | undefined;
  #quietSinceMs = 0;
  #lostMs = LOST_MS;

  constructor(
    private readonly parts: Parts,
    private readonly outbox: Outbox,
    private readonly listener: LocalRingListener,
  ) {}

  /** Only at its base does this broker know which of its earlier offers a ring has adopted. */
  get #informed(): boolean {
    const { log } = this.parts.sequence;
    return log.state.placed && log.cursor >= (this.parts.vote.established?.base ?? Number.POSITIVE_INFINITY);
  }

  ringChanged(): void {
    this.#round = undefined;
    this.#quietSinceMs = this.parts.context.wheel.nowMs;
    this.#lostMs = LOST_MS;
  }

  begin({ from, round, members, taken }: LetterOf<'round'>): void {
    if (round <= (this.#round?.number ?? 0)) return;
    const index = members.indexOf(this.parts.context.self.identity);
    this.#round =
      index < 0 ? undefined : { number: round, speaker: from, members, seat: new Seat(index, members.length) };
    if (from.identity === members[index]) this.#round?.seat.begin({ next: 1 });
    this.outbox.rewind(taken[index] ?? '');
    this.step();
  }

  receive(letter: LetterOf<'turn' | 'call'>): void {
    const round = this.#round;
    if (letter.round !== round?.number) return;
    if (letter.type === 'turn') round.seat.take({ visits: letter.visits, next: letter.next });
    else round.seat.requested(round.members.indexOf(letter.from.identity), letter.visits);
    this.step();
  }

  step(): void {
    const round = this.#round;
    if (!round) return;
    const { context, courier } = this.parts;
    const { seat, number, members } = round;
    const { cluster } = context.self;
    for (let token = seat.held; token; token = seat.held) {
      if (this.#hasOffer) this.#offer(round, token);
      const next = seat.next(token);
      if (next !== undefined) {
        const member = { cluster, identity: members[next] as string };
        courier.tell(member, { type: 'turn', round: number, ...seat.release(token, next) });
      } else if (!this.#hasOffer) return;
    }
    if (!this.#hasOffer || round.calledAt === seat.visits) return;
    round.calledAt = seat.visits;
    courier.tellAll([cluster], { type: 'call', round: number, visits: seat.visits });
  }

  tick(): void {
    const { context, courier, vote } = this.parts;
    const { nowMs } = context.wheel;
    if (this.outbox.count === 0 || this.outbox.movedAtMs > this.#quietSinceMs) this.#lostMs = LOST_MS;
    if (this.outbox.count === 0) return;
    this.#quietSinceMs = Math.max(this.#quietSinceMs, this.outbox.movedAtMs);
    if (nowMs - this.#quietSinceMs < (this.#round ? this.#lostMs : NO_ROUND_MS)) return;
    const speaker = vote.established && speakerOf(vote.established, context.self.cluster);
    if (speaker) courier.tell(speaker, { type: 'lost' });
    this.#quietSinceMs = nowMs;
    this.#lostMs = Math.min(2 * this.#lostMs, MAX_LOST_MS);
  }

  get #hasOffer(): boolean {
    return this.outbox.hasOffer && this.#informed;
  }

  #offer({ number: round, speaker }: Round, token: { next: number }): void {
    const entries = this.outbox.offer(VISIT_BYTES).map(({ ticket, count, messages }) => {
      const first = token.next;
      token.next += count;
      return { ticket, first, count, stamp: 0, skewMs: 0, messages: this.listener.pick(messages) };
    });
    if (speaker.identity === this.parts.context.self.identity) this.listener.offer(round, entries);
    else this.parts.courier.ship([speaker.cluster], { type: 'offer', round }, entries, speaker.identity);
  }
}
