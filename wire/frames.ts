import type { z } from 'zod';
import { type ByteWriter, MalformedError } from './bytes.ts';
import { Fifo } from './fifo.ts';

export const PROTOCOL_VERSION = 1;

// Frames of any size travel as chunks, so that a large one neither outgrows a datagram nor holds up control frames.
// A chunk is a tag (version: 4 bits, kind: 2 bits, first, last), a 16-bit length, and that many bytes.
export const CHUNK_HEADER_BYTES = 3;
export const CONTROL = 0;
/** QoS 1 and 2. */
export const RELIABLE = 1;
/** QoS 0. */
export const FLEETING = 2;
/** A link's own chunks, which have no bytes. Their flags tell them apart. */
export const SIGNAL = 3;
export const PING = 2;
export const PONG = 1;
export const RETRACT = 0;
const FIRST = 2;
const LAST = 1;
const MAX_CHUNK_BYTES = 16 * 2 ** 10;

const MAX_FRAME_BYTES = 256 * 2 ** 20;
const MAX_QUEUED_DATA_BYTES = 64 * 2 ** 20;

/** Control frames overtake the two others, which take turns. Each kind keeps its own order. */
export type FrameKind = typeof CONTROL | typeof RELIABLE | typeof FLEETING;

export function writeChunkHeader(out: ByteWriter, kind: number, length: number, flags: number): void {
  out.byte((PROTOCOL_VERSION << 4) | (kind << 2) | flags);
  out.uint16(length);
}

export function chunkKind(tag: number): number {
  if (tag >> 4 !== PROTOCOL_VERSION) {
    throw new MalformedError(`it speaks protocol version ${tag >> 4}, not ${PROTOCOL_VERSION}`);
  }
  return (tag >> 2) & 3;
}

export function encodeControl(message: object): Buffer {
  return Buffer.from(JSON.stringify(message));
}

/** Control messages are JSON objects. No binary frame or datagram starts with a brace. */
export function isControl(frame: Buffer): boolean {
  return frame[0] === 0x7b;
}

export function decodeControl<T>(schema: z.ZodType<T>, frame: Buffer): T {
  try {
    return schema.parse(JSON.parse(frame.toString()));
  } catch {
    throw new MalformedError('a control message has an unknown shape');
  }
}

class Line {
  readonly frames = new Fifo<Buffer>();
  /** How much of the first frame has gone. */
  offset = 0;
  bytes = 0;
}

/** Frames that wait for a link or for the LAN channel. */
export class FrameQueue {
  readonly #lines = [new Line(), new Line(), new Line()] as const;
  #turn: FrameKind = RELIABLE;

  get bytes(): number {
    return this.#lines[CONTROL].bytes + this.#lines[RELIABLE].bytes + this.#lines[FLEETING].bytes;
  }

  /** False if the queue is full, and the frame was dropped. */
  push(frame: Buffer, kind: FrameKind): boolean {
    const line = this.#lines[kind];
    if (line.bytes >= (kind === CONTROL ? MAX_FRAME_BYTES : MAX_QUEUED_DATA_BYTES)) return false;
    line.frames.push(frame);
    line.bytes += frame.length;
    return true;
  }

  /** Writes chunks until `out` is `limitBytes` long or nothing waits. `finished` hears of each frame's last. */
  drainInto(out: ByteWriter, limitBytes: number, finished?: (frame: Buffer) => void): void {
    while (this.bytes > 0) {
      const room = Math.min(limitBytes - out.length - CHUNK_HEADER_BYTES, MAX_CHUNK_BYTES);
      if (room <= 0) return;
      const kind = this.#nextKind();
      const line = this.#lines[kind];
      const frame = line.frames.at(0) as Buffer;
      const end = Math.min(frame.length, line.offset + room);
      const last = end === frame.length;
      writeChunkHeader(out, kind, end - line.offset, (line.offset === 0 ? FIRST : 0) | (last ? LAST : 0));
      out.bytes(frame, line.offset, end);
      line.bytes -= end - line.offset;
      line.offset = last ? 0 : end;
      if (!last) continue;
      line.frames.shift();
      finished?.(frame);
    }
  }

  #nextKind(): FrameKind {
    if (this.#lines[CONTROL].bytes > 0) return CONTROL;
    const other = this.#turn === RELIABLE ? FLEETING : RELIABLE;
    if (this.#lines[other].bytes > 0) this.#turn = other;
    return this.#turn;
  }
}

/** Puts one sender's chunks together again. */
export class FrameAssembler {
  #partial: ({ parts: Buffer[]; bytes: number } | undefined)[] = [];

  /** Gives the frame that this chunk completes. The rest of a frame whose start was missed is passed over. */
  add(tag: number, chunk: Buffer): Buffer | undefined {
    const kind = chunkKind(tag);
    const partial = tag & FIRST ? { parts: [] as Buffer[], bytes: 0 } : this.#partial[kind];
    if (!partial) return undefined;
    if (chunk.length === 0) throw new MalformedError('a chunk is empty');
    partial.parts.push(chunk);
    partial.bytes += chunk.length;
    if (partial.bytes > MAX_FRAME_BYTES) throw new MalformedError('a frame is too long');
    this.#partial[kind] = tag & LAST ? undefined : partial;
    if (!(tag & LAST)) return undefined;
    return partial.parts.length === 1 ? chunk : Buffer.concat(partial.parts, partial.bytes);
  }

  /** Forgets unfinished frames, after chunks were lost. */
  reset(): void {
    this.#partial = [];
  }
}
