import { ByteReader, ByteWriter, MalformedError, NO_BYTES } from '../bytes.ts';
import type { Clock } from '../clock.ts';
import { Compressor, Expander, MAX_BLOCK_BYTES } from './compression.ts';
import { ABRIDGED, CHUNK_HEADER_BYTES, CONTROL, chunkKind, FrameQueue, SIGNAL, writeChunkHeader } from './frames.ts';
import { Heads } from './heads.ts';

// The flags of a link's signals.
/** Its byte says whether the sender has finished. */
export const RETRACT = 0;
/** Its byte, if it has one, says how late the sender's event loop runs. */
export const PONG = 1;
export const PING = 2;
/** Its bytes are chunks of data, compressed. */
const BLOCK = 3;

const MAX_SLICE_BYTES = 256 * 2 ** 10;
/** While data shrinks, a block is made of this many slices' worth. If it stops shrinking, they delay the rest once. */
const SLICES_PER_BLOCK = 4;

/** Turns a link's frames and signals into the bytes for its stream. */
export class ChunkWriter {
  queue = new FrameQueue();
  readonly out = new ByteWriter();
  bytesSaved = 0;
  readonly #plain = new ByteWriter();
  readonly #compressor = new Compressor();
  readonly #heads = new Heads();

  constructor(
    private readonly clock: Clock,
    private readonly finished: (frame: Buffer) => void,
  ) {}

  signal(flags: number, value?: number): void {
    writeChunkHeader(this.out, SIGNAL, value === undefined ? 0 : 1, flags);
    if (value !== undefined) this.out.byte(value);
  }

  /** Writes up to about `sliceBytes` of what waits. Gives how many bytes went through the compressor. */
  slice(sliceBytes: number, pathIsLimit: boolean): number {
    const { queue, out } = this;
    const compressing = pathIsLimit && !this.#compressor.rests(this.clock.nowMs());
    if (compressing && queue.compressibleIsNext) return this.#block(sliceBytes);
    const limitBytes = out.length + Math.min(sliceBytes, MAX_SLICE_BYTES);
    while (!(compressing && queue.compressibleIsNext) && this.#chunk(out, limitBytes, sliceBytes));
    return 0;
  }

  #chunk(out: ByteWriter, limitBytes: number, sliceBytes: number): boolean {
    return this.queue.writeChunk(out, limitBytes, sliceBytes, this.finished, this.#heads);
  }

  #block(sliceBytes: number): number {
    const { queue, out } = this;
    const limitBytes = Math.min(MAX_BLOCK_BYTES, (this.#compressor.gaining ? SLICES_PER_BLOCK : 1) * sliceBytes);
    while (queue.compressibleIsNext && this.#chunk(this.#plain, limitBytes, sliceBytes));
    const plain = this.#plain.take();
    const block = this.#compressor.compress(plain, CHUNK_HEADER_BYTES, this.clock.nowMs());
    if (block) {
      writeChunkHeader(out, SIGNAL, block.length, BLOCK);
      this.bytesSaved += plain.length - block.length - CHUNK_HEADER_BYTES;
    }
    out.bytes(block ?? plain);
    return plain.length;
  }
}

export interface ChunkListener {
  chunk(tag: number, chunk: Buffer): void;
  signal(flags: number, value: number): void;
}

/** Finds the chunks in a stream's bytes, however those are cut, and in its compressed blocks. */
export class ChunkReader {
  #unread = NO_BYTES;
  #stopped = false;
  readonly #expander = new Expander();
  readonly #heads = new Heads();

  constructor(private readonly listener: ChunkListener) {}

  read(bytes: Buffer): void {
    const unread = this.#unread;
    // Only as much is copied as completes the chunk that was cut.
    const lacking = unread.length < CHUNK_HEADER_BYTES ? bytes.length : endOfChunk(unread, 0) - unread.length;
    if (unread.length === 0) this.#split(bytes);
    else {
      this.#split(Buffer.concat([unread, bytes.subarray(0, lacking)]));
      if (lacking < bytes.length) this.#split(bytes.subarray(lacking));
    }
  }

  stop(): void {
    this.#stopped = true;
  }

  #split(input: Buffer): void {
    let offset = 0;
    while (!this.#stopped && offset + CHUNK_HEADER_BYTES <= input.length) {
      const end = endOfChunk(input, offset);
      if (end > input.length) break;
      const tag = input.readUInt8(offset);
      const chunk = input.subarray(offset + CHUNK_HEADER_BYTES, end);
      if (chunkKind(tag) !== SIGNAL) this.#data(tag, input.readUInt16BE(offset + 1), chunk);
      else if ((tag & 3) === BLOCK) this.#block(chunk);
      else this.listener.signal(tag & 3, chunk[0] ?? 0);
      offset = end;
    }
    this.#unread = offset < input.length && !this.#stopped ? input.subarray(offset) : NO_BYTES;
  }

  #block(block: Buffer): void {
    const chunks = new ByteReader(this.#expander.expand(block));
    while (!this.#stopped && !chunks.done) {
      const tag = chunks.byte();
      const kind = chunkKind(tag);
      if (kind === SIGNAL || kind === CONTROL) throw new MalformedError('a compressed block holds more than data');
      const length = chunks.uint16();
      this.#data(tag, length, chunks.bytes(length & ~ABRIDGED));
    }
  }

  #data(tag: number, length: number, chunk: Buffer): void {
    this.listener.chunk(tag, length & ABRIDGED ? this.#heads.restore(chunk) : chunk);
  }
}

function endOfChunk(input: Buffer, offset: number): number {
  return offset + CHUNK_HEADER_BYTES + (input.readUInt16BE(offset + 1) & ~ABRIDGED);
}
