import { ByteWriter, NO_BYTES } from '../../../wire/bytes.ts';
import { oncePerTurn } from '../../../wire/clock.ts';
import type { Stream } from '../../../wire/net/network.ts';
import type { SocketContext } from './client-socket.ts';

/** For the client to read the last packets and close its end. */
const LINGER_MS = 5000;
/** A run of this length is worth a write of its own. */
const SHARED_BYTES = 32 * 2 ** 10;
/** A run that waits keeps all of its buffer alive, which may be this many times its length. */
const MAX_KEPT_RATIO = 8;

/** Gathers a connection's output, and writes it once per turn of the event loop. */
export class SocketWriter {
  readonly #out = new ByteWriter();
  /** Somebody else's bytes, which follow those in `#out`, and are not copied while more may join them. */
  #run = NO_BYTES;
  #runStart = 0;
  #runEnd = 0;
  readonly #flushSoon: () => void;
  #ended = false;

  constructor(
    private readonly context: SocketContext,
    private readonly stream: Stream,
    flushed: () => void,
  ) {
    this.#flushSoon = oncePerTurn(context.clock, () => {
      this.#flush();
      flushed();
    });
  }

  get backlogBytes(): number {
    return this.#out.length + this.#runEnd - this.#runStart + this.stream.writableLength;
  }

  /** Where to write a packet that goes out in this turn. */
  get now(): ByteWriter {
    this.#endRun(false);
    this.#flushSoon();
    return this.#out;
  }

  /** Sends bytes that will not change. Packets that came in a row leave as one run, which all subscribers share. */
  pass(buffer: Buffer, start: number, end: number): void {
    if (buffer !== this.#run || start !== this.#runEnd) {
      this.#endRun(false);
      this.#flushSoon();
      this.#run = buffer;
      this.#runStart = start;
    }
    this.#runEnd = end;
  }

  end(): void {
    this.context.wheel.watch(LINGER_MS, () => this.stream.destroy());
    this.#flush();
    this.#ended = true;
    this.stream.end();
  }

  #flush(): void {
    // Behind a socket that keeps up, even a short run keeps nothing alive.
    this.#endRun(this.#out.length === 0 && this.stream.writableLength === 0);
    this.#writeOut();
  }

  #endRun(uncopied: boolean): void {
    if (this.#run === NO_BYTES) return;
    if (uncopied || this.#isWorthSharing()) {
      this.#writeOut();
      this.#write(this.#run.subarray(this.#runStart, this.#runEnd));
    } else this.#out.bytes(this.#run, this.#runStart, this.#runEnd);
    this.#run = NO_BYTES;
    this.#runStart = this.#runEnd = 0;
  }

  #isWorthSharing(): boolean {
    const runBytes = this.#runEnd - this.#runStart;
    if (runBytes < SHARED_BYTES) return false;
    return this.stream.writableLength === 0 || this.#run.buffer.byteLength <= MAX_KEPT_RATIO * runBytes;
  }

  #writeOut(): void {
    if (this.#out.length > 0) this.#write(this.#out.take());
  }

  #write(bytes: Buffer): void {
    if (this.#ended) return;
    this.context.counters.bytesSent += bytes.length;
    this.stream.write(bytes);
  }
}
