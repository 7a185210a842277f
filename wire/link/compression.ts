import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { MalformedError, NO_BYTES } from '../bytes.ts';

// A block is raw deflate. Its dictionary is the end of the blocks before it, so that small ones shrink as well.
/** A block is shorter than this, so its length is clear of the `ABRIDGED` bit. */
export const MAX_BLOCK_BYTES = 32 * 2 ** 10;
const HISTORY_BYTES = 32 * 2 ** 10;
/** Bounds the work that one read from a socket can cause. A block that shrinks further is padded. */
const MAX_EXPANSION = 32;
const LEVEL = 4;

/** Data that keeps more than this share of its size is left alone for a while. A short block says nothing of that. */
const POOR_SHARE = 0.9;
const TELLING_BYTES = 512;
const REST_MS = 2000;

function remember(history: Buffer, plain: Buffer): Buffer {
  return Buffer.concat([history.subarray(Math.max(0, history.length + plain.length - HISTORY_BYTES)), plain]);
}

/** Deflates the blocks of one direction of a link. */
export class Compressor {
  /** Whether the last block that could tell was worth the work. */
  gaining = false;
  #restsUntilMs = Number.NEGATIVE_INFINITY;
  #history = NO_BYTES;

  rests(nowMs: number): boolean {
    return nowMs < this.#restsUntilMs;
  }

  /** Gives a block, which must be sent, or nothing if that would not be shorter by more than `headerBytes`. */
  compress(plain: Buffer, headerBytes: number, nowMs: number): Buffer | undefined {
    const block = deflateRawSync(plain, { level: LEVEL, dictionary: this.#history });
    if (plain.length >= TELLING_BYTES) {
      this.gaining = block.length <= POOR_SHARE * plain.length;
      if (!this.gaining) this.#restsUntilMs = nowMs + REST_MS;
    }
    if (block.length + headerBytes >= plain.length) return undefined;
    this.#history = remember(this.#history, plain);
    const leastBytes = Math.ceil(plain.length / MAX_EXPANSION);
    return block.length < leastBytes ? Buffer.concat([block], leastBytes) : block;
  }
}

/** The other end of a `Compressor`. It must be given every block, in order. */
export class Expander {
  #history = NO_BYTES;

  expand(block: Buffer): Buffer {
    const maxOutputLength = Math.min(MAX_BLOCK_BYTES, MAX_EXPANSION * block.length);
    let plain: Buffer;
    try {
      plain = inflateRawSync(block, { dictionary: this.#history, maxOutputLength });
    } catch {
      throw new MalformedError('a compressed block is damaged, or expands too far');
    }
    this.#history = remember(this.#history, plain);
    return plain;
  }
}
