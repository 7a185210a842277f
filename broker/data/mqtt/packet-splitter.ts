import { ByteWriter, MalformedError, NO_BYTES } from '../../../wire/bytes.ts';
import { Reason, Violation } from './codes.ts';

/** Finds the packets in a connection's bytes, without copying those that arrive whole. */
export class PacketSplitter {
  // The packet that `next` found.
  buffer = NO_BYTES;
  start = 0;
  bodyStart = 0;
  end = 0;

  readonly #partial = new ByteWriter();
  #neededBytes = 0;

  constructor(public maxPacketBytes: number) {}

  push(bytes: Buffer): void {
    this.#keepRest();
    if (this.#partial.length === 0) {
      this.buffer = bytes;
      return;
    }
    this.#partial.bytes(bytes);
    if (this.#partial.length >= this.#neededBytes) this.buffer = this.#partial.take();
  }

  /** Moves to the next packet, if all of it is here. One that is too large is refused by its header alone. */
  next(): boolean {
    const { buffer, end: start } = this;
    let at = start + 1;
    let length = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      if (shift > 21) throw new MalformedError('its length has more than four bytes');
      if (at >= buffer.length) return this.#await(0);
      byte = buffer[at++] as number;
      length |= (byte & 127) << shift;
    }
    const packetBytes = at - start + length;
    if (packetBytes > this.maxPacketBytes) {
      throw new Violation(
        Reason.packetTooLarge,
        `a packet of ${packetBytes} bytes is past the limit of ${this.maxPacketBytes}`,
      );
    }
    if (at + length > buffer.length) return this.#await(packetBytes);
    this.#neededBytes = 0;
    this.start = start;
    this.bodyStart = at;
    this.end = at + length;
    return true;
  }

  /** Makes `next` find the same packet again. */
  unread(): void {
    this.end = this.start;
  }

  get hasMore(): boolean {
    return this.end < this.buffer.length || this.#partial.length > 0;
  }

  /** Hands over all that follows the packet that was found last. */
  takeRest(): Buffer {
    const whole = this.#partial.length === 0 ? this.buffer.subarray(this.end) : this.#partial.take();
    this.buffer = NO_BYTES;
    this.end = 0;
    return whole;
  }

  #await(neededBytes: number): false {
    if (this.buffer.length > 0) this.#neededBytes = neededBytes;
    this.#keepRest();
    return false;
  }

  #keepRest(): void {
    if (this.end < this.buffer.length) this.#partial.bytes(this.buffer, this.end);
    this.buffer = NO_BYTES;
    this.end = 0;
  }
}
