import { userProperty } from '../../../topics/typed-properties.ts';
import { Fifo } from '../../../wire/fifo.ts';
import { numericHeader } from '../../message/decode.ts';
import { bufferedBytes, type Publication } from '../../mqtt/publication.ts';
import { FrameProperty, WINDOW_FRAMES } from './frames.ts';

/** What all the conversations of an instance may hold, and do. */
export interface Budget {
  readonly messageBytes: number;
  readonly totalBytes: number;
  heldBytes: number;
}

interface Assembly {
  message: Publication;
  /** Of its payload. */
  filledBytes: number;
  /** As counted in the budget. */
  bytes: number;
  /** The count of `continue` frames up to its last. */
  frames: number;
}

/** The receiving side of one end: it joins fragments, keeps whole messages until they are read, and gives credit. */
export class Reassembly {
  readonly #unread = new Fifo<Assembly>();
  #budget: Budget | undefined;
  #partial: Assembly | undefined;
  #bytes = 0;
  // Counts of `continue` frames.
  #received = 0;
  #taken = 0;
  #credited = 0;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  get hasUnread(): boolean {
    return this.#unread.length > 0;
  }

  /** Returns the reason if the conversation must be aborted. */
  add(fragment: Publication): string | undefined {
    if (++this.#received > this.#credited + WINDOW_FRAMES) return 'a frame was sent without credit';
    const partial = this.#partial ?? this.#begin(fragment);
    if (typeof partial === 'string') return partial;
    const { payload } = partial.message;
    if (partial.filledBytes + fragment.payload.length > payload.length) return 'a message was longer than it had said';
    if (payload !== fragment.payload) fragment.payload.copy(payload, partial.filledBytes);
    partial.filledBytes += fragment.payload.length;
    partial.frames = this.#received;
    this.#partial = partial.filledBytes < payload.length ? partial : undefined;
    if (!this.#partial) this.#unread.push(partial);
    return undefined;
  }

  take(): Publication | undefined {
    const next = this.#unread.shift();
    if (!next) return undefined;
    this.#taken = next.frames;
    this.#count(-next.bytes);
    return next.message;
  }

  /** The count to credit, if it is time to. The fragments of a message flow only while no whole one is unread. */
  credit(): number | undefined {
    if (!this.hasUnread) this.#taken = this.#received;
    if (this.#taken - this.#credited < WINDOW_FRAMES / 2) return undefined;
    this.#credited = this.#taken;
    return this.#credited;
  }

  /** What is unread can still be read. It is the application's now, and goes when that lets go of the conversation. */
  close(): void {
    this.#count(-this.#bytes);
    this.#budget = this.#partial = undefined;
  }

  #begin(first: Publication): Assembly | string {
    const { messageBytes, totalBytes, heldBytes } = this.#budget as Budget;
    const payloadBytes = numericHeader(first, FrameProperty.bytes) ?? first.payload.length;
    if (payloadBytes > messageBytes) return `a message of ${payloadBytes} bytes is past the limit of ${messageBytes}`;
    const bytes = bufferedBytes(first) - first.payload.length + payloadBytes;
    // A message that is larger than the buffer may still come alone.
    if (heldBytes > 0 && heldBytes + bytes > totalBytes) {
      return `the receiver's conversations hold its limit of ${totalBytes} bytes`;
    }
    this.#count(bytes);
    const payload = payloadBytes === first.payload.length ? first.payload : Buffer.allocUnsafe(payloadBytes);
    const { correlationData: _id, responseTopic: _sender, ...properties } = first.properties;
    if (userProperty(properties, FrameProperty.text) === 'true') properties.payloadFormatIndicator = true;
    return { message: { ...first, payload, properties }, filledBytes: 0, bytes, frames: 0 };
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    if (this.#budget) this.#budget.heldBytes += bytes;
  }
}
