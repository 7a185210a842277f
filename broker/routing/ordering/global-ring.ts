import type { Intake } from './intake.ts';
import type { Content, LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import type { Ring, Voter } from './ring.ts';
import { Seat } from './token.ts';

/** The most that a speaker numbers at one visit of the token, beyond one entry. */
const VISIT_BYTES = 512 * 2 ** 10;
const RESEND_MS = 300;
const MAX_RESEND_MS = 2400;
const ASK_AGAIN_MS = 1000;

/** The last number given, how far each voter has stored the log, and the seat that gave that number. */
type Token = Omit<Content<'token'>, 'type' | 'ring'>;

/**
 * A voter's place in one ring. With the token it numbers its cluster's entries and sends them to all. It passes the
 * token on once it has synced all that has been numbered, so what the token shows of every voter is committed.
 */
export class GlobalRing {
  /** Who has passed the token here, and so has all that it counts. */
  passer: Voter | undefined;
  /** When the cursor last moved, or there was nothing to wait for. */
  movedAtMs: number;
  readonly #seat: Seat<Token>;
  #cursor = 0;
  #syncing = false;
  /** As this voter has told the token. */
  #stored: number;
  /** The token is on its way here without being asked, or has been asked for. */
  #expected = false;
  #askedAtMs = 0;
  /** Until its receiver says that it has it. */
  #passed: { token: Token; seat: number; atMs: number; waitMs: number } | undefined;

  constructor(
    private readonly parts: Parts,
    readonly ring: Ring,
    private readonly intake: Intake | undefined,
  ) {
    const { voters, base } = ring;
    this.#seat = new Seat(this.#seatOf(parts.participants.me), voters.length);
    this.#stored = base;
    this.movedAtMs = parts.context.wheel.nowMs;
    if (this.#seat.index === 0) this.#seat.begin({ stored: voters.map(() => base), last: base, latest: 0 });
  }

  /** The number that this voter must have before the token can go on. */
  get needed(): number {
    return this.#seat.held?.last ?? 0;
  }

  receive(letter: LetterOf<'token' | 'taken' | 'want'>): void {
    const seat = this.#seatOf(letter.from);
    if (letter.type === 'want') this.#seat.requested(seat, letter.visits);
    else if (letter.type === 'token') this.#arrived(letter);
    else if (seat === this.#passed?.seat && letter.visits === this.#passed.token.visits[seat]) this.#passed = undefined;
    this.step();
  }

  step(): void {
    const { sequence, context } = this.parts;
    const token = this.#seat.held;
    if (!this.#current || this.#syncing) return;
    if (!token) {
      if (this.#hasEntries && !this.#expected && sequence.log.last === this.#stored) this.#ask();
      return;
    }
    if (sequence.log.last < token.last) return;
    if (this.#hasEntries) this.#number(token);
    if (this.#stored === token.last) {
      this.#finish(token);
      return;
    }
    this.#syncing = true;
    context.store.whenSynced(() => {
      this.#syncing = false;
      this.#stored = token.last;
      if (this.#current) this.#finish(token);
    });
  }

  tick(): void {
    const { context, sequence } = this.parts;
    const { nowMs } = context.wheel;
    const { cursor, tail } = sequence.log;
    const waits = tail.length > 0 || this.intake?.empty === false || this.needed > cursor;
    if (!waits || cursor > this.#cursor) this.movedAtMs = nowMs;
    this.#cursor = cursor;
    const unanswered = nowMs - Math.max(this.#askedAtMs, this.movedAtMs) >= ASK_AGAIN_MS;
    if (!this.#seat.held && unanswered) this.#ask();
    if (this.#passed && nowMs - this.#passed.atMs >= this.#passed.waitMs) {
      this.#send(this.#passed.token, this.#passed.seat, Math.min(2 * this.#passed.waitMs, MAX_RESEND_MS));
    }
    this.step();
  }

  get #current(): boolean {
    return this.parts.sequence.voting && this.parts.vote.established === this.ring;
  }

  get #hasEntries(): boolean {
    return this.intake?.empty === false && this.parts.sequence.log.hasRoom;
  }

  #arrived({ from, visits, stored, last, latest }: LetterOf<'token'>): void {
    this.parts.courier.tell(from, { type: 'taken', visits: visits[this.#seat.index] ?? 0 });
    const sound = stored.length === visits.length && last >= this.parts.sequence.log.last;
    if (!sound || !this.#seat.take({ visits, stored, last, latest })) return;
    this.passer = from;
    this.#passed = undefined;
    this.#expected = false;
  }

  #number(token: Token): void {
    const { context, courier, participants, sequence } = this.parts;
    const entries = (this.intake as Intake).take(VISIT_BYTES).map((local) => {
      const entry = { ...local, first: token.last + 1, stamp: context.calendar.stamp() };
      context.calendar.hear(entry.stamp + 2 * entry.count);
      token.last += entry.count;
      sequence.log.append(entry);
      return entry;
    });
    token.latest = this.#seat.index;
    courier.ship(participants.audience(this.ring.voters), { type: 'entries' }, entries);
  }

  /** The token goes to whoever has not stored all, or wants it. It rests with the last who used it. */
  #finish(token: Token): void {
    const { context, courier, participants, sequence } = this.parts;
    const { index } = this.#seat;
    token.stored[index] = this.#stored;
    const next = this.#seat.next(token, (seat) => (token.stored[seat] as number) < token.last) ?? token.latest;
    if (next !== index && next < token.stored.length) {
      this.#expected = token.latest === index && token.stored.some((stored) => stored < token.last);
      this.#send(this.#seat.release(token, next), next, RESEND_MS);
    }
    const committed = Math.min(...token.stored);
    if (committed > sequence.committed) {
      sequence.hear(committed, 0);
      courier.tellAll(participants.audience(this.ring.voters), { type: 'news' });
    }
    if (this.#hasEntries) context.clock.defer(() => this.step());
  }

  #send(token: Token, seat: number, waitMs: number): void {
    this.#passed = { token, seat, waitMs, atMs: this.parts.context.wheel.nowMs };
    this.parts.courier.tell(this.ring.voters[seat] as Voter, { type: 'token', ...token });
  }

  #ask(): void {
    this.#expected = true;
    this.#askedAtMs = this.parts.context.wheel.nowMs;
    const clusters = this.ring.voters.map(({ cluster }) => cluster);
    this.parts.courier.tellAll(clusters, { type: 'want', visits: this.#seat.visits });
  }

  #seatOf({ identity }: Voter): number {
    return this.ring.voters.findIndex((voter) => voter.identity === identity);
  }
}
