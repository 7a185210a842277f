import { ByteWriter } from '../../../wire/bytes.ts';
import { oncePerTurn } from '../../../wire/clock.ts';
import type { Stream } from '../../../wire/network.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';

/** For the disk, and for the client to read the last packets and close its end. */
const LINGER_MS = 5000;
const SHARED_BYTES = 32 * 2 ** 10;

/** Gathers a connection's output, and writes it once per turn of the event loop. */
export class SocketWriter {
  readonly #out = new ByteWriter();
  readonly #flushSoon: () => void;
  /** The latest acknowledgements that wait for the disk, and the transaction that they wait for. */
  #held: { out: ByteWriter; transaction: number } | undefined;
  #ended = false;

  constructor(
    private readonly context: Context,
    private readonly stream: Stream,
    flushed: () => void,
  ) {
    this.#flushSoon = oncePerTurn(context.clock, () => {
      this.#flush();
      flushed();
    });
  }

  get backlogBytes(): number {
    return this.#out.length + this.stream.writableLength;
  }

  /** Where to write a packet that goes out in this turn. */
  get now(): ByteWriter {
    if (this.#out.length === 0) this.#flushSoon();
    return this.#out;
  }

  /** A large payload goes to the socket as it is, so that all of its subscribers share one copy. */
  payload({ buffer, payloadStart, end }: Message): void {
    if (end - payloadStart < SHARED_BYTES) {
      this.#out.bytes(buffer, payloadStart, end);
      return;
    }
    this.#flush();
    this.#write(buffer.subarray(payloadStart, end));
  }

  /**
   * Where to write an acknowledgement. If `stored`, it goes out once the open transaction is synced.
   * Acknowledgements keep their order [MQTT-4.6.0-2], so any other waits behind those.
   */
  acknowledgements(stored: boolean): ByteWriter {
    const { store } = this.context;
    if (!stored || this.#held?.transaction === store.transaction) return this.#held?.out ?? this.now;
    const held = { out: new ByteWriter(), transaction: store.transaction };
    this.#held = held;
    store.afterCommit(() => {
      if (this.#held === held) this.#held = undefined;
      this.now.bytes(held.out.take());
    });
    return held.out;
  }

  /** Ends the stream after the acknowledgements that still wait: without them, the client would send again. */
  end(): void {
    const { store, wheel } = this.context;
    const end = (): void => {
      this.#flush();
      this.#ended = true;
      this.stream.end();
    };
    wheel.watch(LINGER_MS, () => this.stream.destroy());
    if (this.#held) store.whenSynced(end);
    else end();
  }

  #flush(): void {
    const bytes = this.#out.take();
    if (bytes.length > 0) this.#write(bytes);
  }

  #write(bytes: Buffer): void {
    if (this.#ended) return;
    this.context.counters.bytesSent += bytes.length;
    this.stream.write(bytes);
  }
}
