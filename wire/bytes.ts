export const NO_BYTES: Buffer = Buffer.alloc(0);

// A call into the runtime takes as long as a loop over 112 bytes in words. Such a loop needs views of both buffers,
// which pay only in a writer that is busy, and for a few bytes only if they are there already.
const WORD_BYTES = 4;
const BYTE_LOOP_BYTES = 16;
const WORD_LOOP_BYTES = 112;
const BUSY_BYTES = 1024;

/** Input that does not follow its format. Whoever reads it drops the datagram or closes the connection. */
export class MalformedError extends Error {
  override readonly name = 'MalformedError';
}

export function varintBytes(value: number): number {
  let bytes = 1;
  for (let limit = 128; value >= limit; limit *= 128) bytes++;
  return bytes;
}

/** A buffer that grows as it is written, and holds no memory while it is empty. */
export class ByteWriter {
  length = 0;
  #buffer = NO_BYTES;
  #view: DataView | undefined;
  #source = NO_BYTES;
  #sourceView: DataView | undefined;

  /** `likelyBytes` spares it growing step by step. After that it expects as much as was last taken. */
  constructor(private likelyBytes = 0) {}

  byte(value: number): void {
    this.#reserve(1)[this.length++] = value;
  }

  uint16(value: number): void {
    const buffer = this.#reserve(2);
    buffer[this.length++] = value >> 8;
    buffer[this.length++] = value;
  }

  /** Seven bits a byte, lowest first, as in MQTT, but up to 2^53. */
  varint(value: number): void {
    if (value < 128) this.byte(value);
    else this.#longVarint(value);
  }

  bytes(source: Buffer, start = 0, end = source.length): void {
    const buffer = this.#reserve(end - start);
    const count = end - start;
    if (count < WORD_BYTES || (count <= BYTE_LOOP_BYTES && source !== this.#source)) {
      for (let from = start, to = this.length; from < end; ) buffer[to++] = source[from++] as number;
    } else if (count <= WORD_LOOP_BYTES && this.length >= BUSY_BYTES) this.#copyWords(source, start, count);
    else source.copy(buffer, this.length, start, end);
    this.length += count;
  }

  text(value: string): void {
    const bytes = Buffer.byteLength(value);
    this.varint(bytes);
    this.length += this.#reserve(bytes).write(value, this.length);
  }

  /** Hands over what was written, and starts afresh. */
  take(): Buffer {
    const written = this.#buffer.subarray(0, this.length);
    // What is taken may be kept for long, and must not keep much more than its own size alive.
    const taken = this.#buffer.length > 4 * this.length + 256 ? Buffer.from(written) : written;
    this.likelyBytes = Math.min(this.length, 2 ** 18);
    this.#buffer = this.#source = NO_BYTES;
    this.#view = this.#sourceView = undefined;
    this.length = 0;
    return taken;
  }

  #longVarint(value: number): void {
    const buffer = this.#reserve(8);
    let rest = Math.min(value, Number.MAX_SAFE_INTEGER);
    for (; rest >= 128; rest = Math.floor(rest / 128)) buffer[this.length++] = (rest % 128) | 128;
    buffer[this.length++] = rest;
  }

  /** The last word may overlap the one before it. */
  #copyWords(source: Buffer, start: number, count: number): void {
    if (source !== this.#source) this.#sourceView = viewOf(source);
    this.#source = source;
    this.#view ??= viewOf(this.#buffer);
    const from = this.#sourceView as DataView;
    const to = this.#view;
    const { length } = this;
    const last = count - WORD_BYTES;
    for (let at = 0; at < last; at += WORD_BYTES) to.setInt32(length + at, from.getInt32(start + at, true), true);
    to.setInt32(length + last, from.getInt32(start + last, true), true);
  }

  #reserve(bytes: number): Buffer {
    if (this.length + bytes > this.#buffer.length) {
      const grown = Buffer.allocUnsafe(Math.max(this.length + bytes, 2 * this.#buffer.length, this.likelyBytes) + 64);
      if (this.length > 0) this.#buffer.copy(grown, 0, 0, this.length);
      this.#buffer = grown;
      this.#view = undefined;
    }
    return this.#buffer;
  }
}

/** Reads what a ByteWriter wrote, and throws MalformedError at the end of the input. */
export class ByteReader {
  constructor(
    readonly buffer: Buffer,
    public offset = 0,
    readonly end = buffer.length,
  ) {}

  get done(): boolean {
    return this.offset >= this.end;
  }

  byte(): number {
    return this.buffer[this.skip(1)] as number;
  }

  uint16(): number {
    return (this.byte() << 8) | this.byte();
  }

  varint(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 49; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new MalformedError('a number is too long');
  }

  bytes(length: number): Buffer {
    return this.buffer.subarray(this.skip(length), this.offset);
  }

  text(): string {
    return this.buffer.toString('utf8', this.skip(this.varint()), this.offset);
  }

  /** Passes over some bytes, and gives the offset of the first. */
  skip(length: number): number {
    if (length > this.end - this.offset) throw new MalformedError('a field runs past the end');
    this.offset += length;
    return this.offset - length;
  }
}

function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}
