import { EventEmitter } from 'node:events';
import { ByteWriter, NO_BYTES } from '../bytes.ts';
import { Fifo } from '../fifo.ts';
import type { Stream } from '../net/network.ts';

// A frame of a pipe is its kind, the pipe's number (varint), and a body.
/** The body says who the client is, as JSON. */
export const OPEN = 1;
const BYTES = 2;
/** Another `CREDIT_BYTES` have been read. */
const CREDIT = 3;
const END = 4;

const CREDIT_BYTES = 64 * 2 ** 10;
const WINDOW_BYTES = 4 * CREDIT_BYTES;

/** One end of a client's connection, carried on a link that it shares with others. A slow reader stops only its own. */
export class Pipe extends EventEmitter implements Stream {
  writableLength = 0;
  readonly #unsent = new Fifo<Buffer>();
  /** How much of the first of those has gone. */
  #offset = 0;
  #roomBytes = WINDOW_BYTES;
  readonly #unread = new Fifo<Buffer>();
  #uncreditedBytes = 0;
  #paused = false;
  #state: 'open' | 'ending' | 'closed' = 'open';

  constructor(
    private readonly number: number,
    private readonly send: (frame: Buffer) => void,
    private readonly closed: () => void,
  ) {
    super();
  }

  say(kind: number, body = NO_BYTES): void {
    const out = new ByteWriter();
    out.byte(kind);
    out.varint(this.number);
    out.bytes(body);
    this.send(out.take());
  }

  write(bytes: Buffer): boolean {
    if (this.#state !== 'open') return true;
    this.#unsent.push(bytes);
    this.writableLength += bytes.length;
    this.#flush();
    return this.writableLength === 0;
  }

  end(): void {
    if (this.#state === 'open') this.#state = 'ending';
    this.#flush();
  }

  destroy(): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    this.say(END);
    this.closed();
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    this.#read();
  }

  receive(kind: number, body: Buffer): void {
    if (kind === CREDIT) {
      this.#roomBytes += CREDIT_BYTES;
      this.#flush();
      if (this.writableLength === 0) this.emit('drain');
    } else if (kind === BYTES) {
      this.#unread.push(body);
      this.#read();
    } else {
      // No more than a window is left, and a reader that never goes on must still hear of the end.
      while (this.#state !== 'closed' && this.#unread.length > 0) this.resume();
      this.destroy();
    }
  }

  #flush(): void {
    for (let bytes = this.#unsent.at(0); bytes && this.#roomBytes > 0; bytes = this.#unsent.at(0)) {
      const part = bytes.subarray(this.#offset, this.#offset + this.#roomBytes);
      this.#offset = (this.#offset + part.length) % bytes.length || 0;
      if (this.#offset === 0) this.#unsent.shift();
      this.#roomBytes -= part.length;
      this.writableLength -= part.length;
      this.say(BYTES, part);
    }
    if (this.#state === 'ending' && this.writableLength === 0) this.destroy();
  }

  #read(): void {
    while (!this.#paused && this.#state !== 'closed' && this.#unread.length > 0) {
      const bytes = this.#unread.shift() as Buffer;
      this.#uncreditedBytes += bytes.length;
      for (; this.#uncreditedBytes >= CREDIT_BYTES; this.#uncreditedBytes -= CREDIT_BYTES) this.say(CREDIT);
      this.emit('data', bytes);
    }
  }
}
