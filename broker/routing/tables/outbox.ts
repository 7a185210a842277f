import { Fifo } from '../../../wire/fifo.ts';
import type { Context } from '../../context.ts';
import type { TableMessage } from './messages.ts';
import { inParts } from './parts.ts';

/** Other control messages wait behind no more than this of the tables. */
const AHEAD_BYTES = 256 * 2 ** 10;
const LOOK_MS = 10;
/** What is dropped past this is mended by the next digest. A waiting filter shares its text with its record. */
const MAX_WAITING_BYTES = 256 * 2 ** 20;
const MESSAGE_BYTES = 256;
const FILTER_BYTES = 16;

/** A link, or the LAN channel. */
export interface Line {
  /** Of the control messages that wait there. Undefined once it is of no more use. */
  backlogBytes(): number | undefined;
  send(message: TableMessage, to: string | undefined): void;
}

/** Sends the tables' messages in order, large changes in parts, and no faster than the line takes them. */
export class Outbox {
  #waiting = new Fifo<{ parts: Iterator<TableMessage>; to: string | undefined; bytes: number }>();
  #waitingBytes = 0;

  constructor(
    private readonly context: Context,
    private readonly line: Line,
  ) {}

  send(message: TableMessage, to?: string): void {
    if (this.#waitingBytes > MAX_WAITING_BYTES) return;
    const isChange = message.type === 'change';
    const bytes = MESSAGE_BYTES + (isChange ? FILTER_BYTES * message.filters.length : 0);
    this.#waiting.push({ parts: isChange ? inParts(message, this.context.newId) : [message].values(), to, bytes });
    this.#waitingBytes += bytes;
    if (this.#waiting.length === 1) this.#drain();
  }

  #drain(): void {
    for (let first = this.#waiting.at(0); first; first = this.#waiting.at(0)) {
      const backlogBytes = this.line.backlogBytes();
      if (backlogBytes === undefined) break;
      if (backlogBytes >= AHEAD_BYTES) {
        this.context.clock.after(LOOK_MS, () => this.#drain());
        return;
      }
      const part = first.parts.next();
      if (!part.done) this.line.send(part.value, first.to);
      else this.#waitingBytes -= this.#waiting.shift()?.bytes ?? 0;
    }
    if (this.#waiting.length > 0) this.#waiting = new Fifo();
    this.#waitingBytes = 0;
  }
}
