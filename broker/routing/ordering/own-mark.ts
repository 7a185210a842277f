import type { Context } from '../../context.ts';
import { holdOf, type Interest, interestOf, MIN_HOLD_S, qosOf, strongest } from '../../interest.ts';
import { markFollower } from '../tables/marks.ts';
import type { Participants } from './participants.ts';

/** So that a client that comes and goes does not change the ring each time. */
const LINGER_MS = 60_000;
/** An origin learns from the sequence which of its entries are in it, so that is kept for it. */
const PUBLISHING = interestOf(1, MIN_HOLD_S);

/** Tells the network that this broker follows the sequence, and for how long messages are to be held for it. */
export class OwnMark {
  /** By filter, and by the mark of a seat in a shared group. */
  readonly #subscriptions = new Map<string, Interest>();
  /** Undefined unless its clients use ordered topics, or lately have. */
  #interest: Interest | undefined;
  #mark: string | undefined;
  #placed = false;
  #publishedAtMs = Number.NEGATIVE_INFINITY;
  #reviewAtMs = Number.POSITIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly participants: Participants,
    private readonly setInterest: (mark: string, interest: Interest | undefined) => void,
  ) {}

  get uses(): boolean {
    return this.#interest !== undefined;
  }

  get holdS(): number {
    return holdOf(this.#interest ?? 0);
  }

  get held(): boolean {
    return this.holdS > 0;
  }

  get subscribed(): boolean {
    return this.#subscriptions.size > 0;
  }

  setSubscription(filter: string, interest: Interest | undefined): void {
    if (interest === undefined) this.#subscriptions.delete(filter);
    else this.#subscriptions.set(filter, interest);
    this.#reviewAtMs = this.context.wheel.nowMs + LINGER_MS;
    if (interest !== undefined) this.#raise(interest);
  }

  published(): void {
    this.#publishedAtMs = this.context.wheel.nowMs;
    this.#reviewAtMs = Math.min(this.#reviewAtMs, this.#publishedAtMs + LINGER_MS);
    this.#raise(PUBLISHING);
  }

  setPlaced(placed: boolean): void {
    if (placed === this.#placed) return;
    this.#placed = placed;
    this.#write();
  }

  /** Interest rises at once. It falls only when this broker has had all that the others sent it meanwhile. */
  tick(inTouch: boolean): void {
    const { nowMs } = this.context.wheel;
    if (!inTouch) this.#reviewAtMs = Math.max(this.#reviewAtMs, nowMs + LINGER_MS);
    if (nowMs < this.#reviewAtMs) return;
    const publishing = nowMs - this.#publishedAtMs < LINGER_MS;
    this.#reviewAtMs = publishing ? this.#publishedAtMs + LINGER_MS : Number.POSITIVE_INFINITY;
    this.#interest = publishing ? PUBLISHING : undefined;
    for (const interest of this.#subscriptions.values()) this.#interest = strongest(this.#interest, interest);
    this.#write();
  }

  #raise(interest: Interest): void {
    const before = this.#interest;
    this.#interest = strongest(before, interest);
    if (this.#interest !== before) this.#write();
  }

  #write(): void {
    const { uses, participants } = this;
    const interest = this.#interest ?? 0;
    const mark = uses || this.#placed ? markFollower({ ...participants.me, uses }) : undefined;
    if (this.#mark && this.#mark !== mark) this.setInterest(this.#mark, undefined);
    if (mark) this.setInterest(mark, interest);
    this.#mark = mark;
    participants.setOwn(mark ? { uses, held: qosOf(interest) > 0 } : undefined);
  }
}
