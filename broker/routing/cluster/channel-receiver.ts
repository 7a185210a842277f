import type { ByteReader } from '../../../wire/bytes.ts';
import { type Clock, oncePerTurn, type Timer } from '../../../wire/clock.ts';
import { FrameAssembler } from '../../../wire/link/frames.ts';
import { channelDatagram, RECEIPT } from './channel-datagrams.ts';

/** How far past the next datagram others are kept. */
const REORDER_LIMIT = 1024;
const MAX_MISSING = 64;
const RECEIPT_EVERY = 4;
const RECEIPT_DELAY_MS = 5;

interface ReceiverListener {
  frame(frame: Buffer): void;
  /** Frames were missed for good. */
  gap(): void;
  reply(datagram: Buffer): void;
}

/** Turns one member's numbered datagrams back into its frames, in order, and asks for those that are missing. */
export class ChannelReceiver {
  /** 0 until the sender has said where to start. */
  #next = 0;
  #highest = 0;
  readonly #early = new Map<number, ByteReader>();
  readonly #assembler = new FrameAssembler();
  #unanswered = 0;
  #delayedReceipt: Timer | undefined;
  readonly #answerSoon: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly listener: ReceiverListener,
  ) {
    this.#answerSoon = oncePerTurn(clock, () => this.#answer());
  }

  numbered(number: number, chunks: ByteReader): void {
    const expected = number === this.#next;
    const near = this.#next === 0 ? this.#early.size < REORDER_LIMIT : number < this.#next + REORDER_LIMIT;
    this.#highest = Math.max(this.#highest, number);
    if (number >= this.#next && near) this.#early.set(number, chunks);
    if (!expected || this.#highest > number || ++this.#unanswered >= RECEIPT_EVERY) this.#answerSoon();
    else this.#delayedReceipt ??= this.clock.after(RECEIPT_DELAY_MS, () => this.#answer());
    this.#drain();
  }

  start(number: number): void {
    if (number <= this.#next) return;
    const missed = this.#next > 0;
    this.#next = number;
    this.#assembler.reset();
    for (const early of this.#early.keys()) if (early < number) this.#early.delete(early);
    this.#answerSoon();
    if (missed) this.listener.gap();
    this.#drain();
  }

  #drain(): void {
    for (let chunks = this.#early.get(this.#next); chunks; chunks = this.#early.get(this.#next)) {
      this.#early.delete(this.#next++);
      while (!chunks.done) {
        const frame = this.#assembler.add(chunks.byte(), chunks.bytes(chunks.uint16()));
        if (frame) this.listener.frame(frame);
      }
    }
  }

  #answer(): void {
    this.#delayedReceipt?.cancel();
    this.#delayedReceipt = undefined;
    this.#unanswered = 0;
    const missing: number[] = [];
    const last = this.#next === 0 ? -1 : Math.min(this.#highest, this.#next + REORDER_LIMIT - 1);
    for (let number = this.#next; number <= last && missing.length < MAX_MISSING; number++) {
      if (!this.#early.has(number)) missing.push(number);
    }
    this.listener.reply(channelDatagram(RECEIPT, [this.#next, ...missing]).take());
  }
}
