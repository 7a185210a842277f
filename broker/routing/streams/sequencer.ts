import { ByteReader } from '../../../wire/bytes.ts';
import { skipMessages } from '../../message.ts';

const MAX_EARLY_BYTES = 32 * 2 ** 20;
/** What a piece costs beyond its messages. */
const PIECE_BYTES = 256;

export interface Piece {
  first: number;
  count: number;
  messages: Buffer;
  /** How far this broker's calendar was ahead of the origin's when they arrived. */
  skewMs: number;
  /** By this broker's calendar, if they came by repair. */
  publishedAtMs?: number;
}

/** Puts one stream in order. At or below the cursor is a duplicate, and above the next number waits. */
export class Sequencer<P extends Piece = Piece> {
  cursor = 0;
  /** While this holds, everything waits. */
  paused = false;
  /** Sorted by first number. Those before `#head` have gone. */
  #early: P[] = [];
  #head = 0;
  #earlyBytes = 0;

  constructor(
    private readonly deliver: (messages: Buffer, skewMs: number, skipping: boolean, publishedAtMs?: number) => number,
  ) {}

  /** The first of those that wait. */
  get next(): P | undefined {
    return this.#early[this.#head];
  }

  /** The next message is here, and was not taken. */
  get blocked(): boolean {
    return !this.paused && this.next !== undefined && this.next.first <= this.cursor + 1;
  }

  get full(): boolean {
    return this.#earlyBytes >= MAX_EARLY_BYTES;
  }

  /** A piece that would have to wait is dropped if there is no room. */
  accept(piece: P): void {
    if (piece.first + piece.count - 1 <= this.cursor) return;
    if (!this.paused && piece.first <= this.cursor + 1 && this.#pass(piece, false)) this.drain();
    else if (!this.full) {
      this.#early.splice(this.#placeOf(piece.first), 0, { ...piece, messages: Buffer.from(piece.messages) });
      this.#earlyBytes += piece.messages.length + PIECE_BYTES;
    }
  }

  /** Gives up on the numbers up to this one that have not come, and says how many those were. */
  skipThrough(number: number): number {
    let skipped = 0;
    for (this.drain(); this.cursor < number; this.drain()) {
      if (this.blocked) this.#pass(this.next as P, true);
      if (this.cursor >= number) continue;
      const through = Math.min(number, (this.next?.first ?? Number.POSITIVE_INFINITY) - 1);
      skipped += Math.max(0, through - this.cursor);
      this.cursor = Math.max(through, this.cursor);
    }
    return skipped;
  }

  drain(): void {
    for (let piece = this.next; piece && this.blocked && this.#pass(piece, false); piece = this.next) {
      this.#head++;
      this.#earlyBytes -= piece.messages.length + PIECE_BYTES;
    }
    if (this.#head === 0 || this.#head * 2 < this.#early.length) return;
    this.#early = this.#early.slice(this.#head);
    this.#head = 0;
  }

  discardEarly(): void {
    this.#early = [];
    this.#head = this.#earlyBytes = 0;
  }

  /** False if some of it was not taken. */
  #pass({ first, count, messages, skewMs, publishedAtMs }: Piece, skipping: boolean): boolean {
    const seen = this.cursor + 1 - first;
    if (seen >= count) return true;
    const reader = new ByteReader(messages);
    skipMessages(reader, seen);
    const taken = this.deliver(
      seen === 0 ? messages : messages.subarray(reader.offset),
      skewMs,
      skipping,
      publishedAtMs,
    );
    this.cursor += taken;
    return seen + taken === count;
  }

  #placeOf(first: number): number {
    let low = this.#head;
    for (let high = this.#early.length; low < high; ) {
      const middle = (low + high) >> 1;
      if ((this.#early[middle] as P).first <= first) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
