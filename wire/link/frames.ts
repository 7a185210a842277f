import type { z } from 'zod';
import { ByteReader, ByteWriter, MalformedError, varintBytes } from '../bytes.ts';
import { type Flow, Flows, MAX_FLOWS, RESERVE_BYTES } from './flows.ts';
import type { Heads } from './heads.ts';

export const PROTOCOL_VERSION = 1;

// Frames of any size travel as chunks, so that a large one neither outgrows a datagram nor holds up other frames.
// A chunk is a tag (version: 4 bits, kind: 2 bits, first, last), a 16-bit length, and that many bytes. Unless those
// are a whole frame, they start with the number of its flow, and in the first chunk with a hash of the flow's name.
export const CHUNK_HEADER_BYTES = 3;
export const CONTROL = 0;
/** QoS 1 and 2. */
export const RELIABLE = 1;
/** QoS 0. */
export const FLEETING = 2;
/** A link's own chunks. Their flags tell them apart. */
export const SIGNAL = 3;
/** In the length of a link's chunk: it is a whole frame, as `Heads` has abridged it. */
export const ABRIDGED = 0x8000;
const FIRST = 2;
const LAST = 1;
const WHOLE = FIRST | LAST;
const HASH_BYTES = 2;
const MAX_CHUNK_BYTES = 16 * 2 ** 10;

const MAX_LIKELY_BYTES = 128 * 2 ** 10;
const MAX_FRAME_BYTES = 256 * 2 ** 20;
const MAX_QUEUED_DATA_BYTES = 64 * 2 ** 20;
/** Of one kind: the most that a sender's queue can hold. */
const MAX_UNFINISHED_BYTES = MAX_QUEUED_DATA_BYTES + MAX_FRAME_BYTES + RESERVE_BYTES;

/** Control frames keep one order, and overtake the two others. Those take turns, and so do the flows in each. */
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

/** Bytes that follow a control message's JSON as they are. It has one at most: its `attachment`, or that of a field. */
export class Attachment {
  constructor(readonly bytes: Buffer) {}

  toJSON(): true {
    return true;
  }
}

/** JSON has no such byte. */
const ATTACHED = 0;

function bearerOf(message: object): { attachment: unknown } | undefined {
  return [message, ...Object.values(message)].find((part) => part?.attachment);
}

export function encodeControl(message: object): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const attachment = bearerOf(message)?.attachment;
  return attachment instanceof Attachment ? Buffer.concat([json, Buffer.of(ATTACHED), attachment.bytes]) : json;
}

/** Unchecked. */
export function parseControl(frame: Buffer): unknown {
  const end = frame.indexOf(ATTACHED);
  if (end < 0) return JSON.parse(frame.toString());
  const message = JSON.parse(frame.toString('utf8', 0, end));
  const bearer = bearerOf(message);
  if (bearer) bearer.attachment = new Attachment(frame.subarray(end + 1));
  return message;
}

/** Control messages are JSON objects. No binary frame or datagram starts with a brace. */
export function isControl(frame: Buffer): boolean {
  return frame[0] === 0x7b;
}

export function decodeControl<T>(schema: z.ZodType<T>, frame: Buffer): T {
  try {
    return schema.parse(parseControl(frame));
  } catch {
    throw new MalformedError('a control message has an unknown shape');
  }
}

function hashOf(flow: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < flow.length; index++) hash = Math.imul(hash ^ flow.charCodeAt(index), 0x01000193);
  return (hash ^ (hash >>> 16)) & 0xffff;
}

/** Frames that wait for a link or for the LAN channel. */
export class FrameQueue {
  readonly #kinds = [
    new Flows(MAX_FRAME_BYTES),
    new Flows(MAX_QUEUED_DATA_BYTES),
    new Flows(MAX_QUEUED_DATA_BYTES),
  ] as const;
  /** How much more has gone of reliable frames than of fleeting ones, since both have been waiting. */
  #leadBytes = 0;

  get bytes(): number {
    return this.#kinds[CONTROL].bytes + this.#kinds[RELIABLE].bytes + this.#kinds[FLEETING].bytes;
  }

  get controlBytes(): number {
    return this.#kinds[CONTROL].bytes;
  }

  /**
   * Whether the next chunk is of an origin's messages. Control messages of any kind and frames without a flow are not:
   * they may carry passwords or their hashes, which the length of a block shared with users' data would give away.
   */
  get compressibleIsNext(): boolean {
    const flow = this.#kinds[this.#nextKind()].current;
    return flow !== undefined && flow.name !== '' && !isControl(flow.first.frame);
  }

  /** False if the frame was dropped, because the queue is full or the frame is empty. */
  push(frame: Buffer, kind: FrameKind, flow = ''): boolean {
    return frame.length > 0 && this.#kinds[kind].push(frame, kind === CONTROL ? '' : flow);
  }

  /** Gives up the reliable and fleeting frames of which nothing has gone, each flow's in order. */
  takeUnsent(take: (frame: Buffer, kind: FrameKind, flow: string) => void): void {
    for (const kind of [RELIABLE, FLEETING] as const) {
      this.#kinds[kind].takeUnsent((frame, flow) => take(frame, kind, flow));
    }
    this.#leadBytes = 0;
  }

  /** Writes chunks until `out` is `limitBytes` long or nothing waits. */
  drainInto(out: ByteWriter, limitBytes: number): void {
    while (this.writeChunk(out, limitBytes, MAX_CHUNK_BYTES));
  }

  /**
   * False if nothing waits or fits. A flow sends about `turnBytes` before the next has its turn. `finished` hears of a
   * frame's last chunk.
   */
  writeChunk(
    out: ByteWriter,
    limitBytes: number,
    turnBytes: number,
    finished?: (frame: Buffer) => void,
    heads?: Heads,
  ): boolean {
    const kind = this.#nextKind();
    const flow = this.#kinds[kind].current;
    if (!flow) return false;
    const { frame } = flow.first;
    const mostBytes = Math.min(turnBytes, MAX_CHUNK_BYTES);
    const roomBytes = limitBytes - out.length - CHUNK_HEADER_BYTES;
    const bytes =
      flow.offset === 0 && frame.length <= Math.min(roomBytes, mostBytes)
        ? writeWhole(out, kind, frame, heads && this.compressibleIsNext ? heads.abridge(frame) : undefined)
        : writePart(out, kind, flow, roomBytes, mostBytes);
    if (bytes === 0) return false;
    const last = flow.offset + bytes === frame.length;
    this.#kinds[kind].advance(bytes, mostBytes);
    if (this.#kinds[RELIABLE].bytes === 0 || this.#kinds[FLEETING].bytes === 0) this.#leadBytes = 0;
    else if (kind !== CONTROL) this.#leadBytes += kind === RELIABLE ? bytes : -bytes;
    if (last) finished?.(frame);
    return true;
  }

  #nextKind(): FrameKind {
    if (this.#kinds[CONTROL].bytes > 0) return CONTROL;
    return this.#kinds[RELIABLE].bytes > 0 && this.#leadBytes <= 0 ? RELIABLE : FLEETING;
  }
}

function writeWhole(out: ByteWriter, kind: FrameKind, frame: Buffer, abridged: Buffer | undefined): number {
  writeChunkHeader(out, kind, abridged ? ABRIDGED | abridged.length : frame.length, WHOLE);
  out.bytes(abridged ?? frame);
  return frame.length;
}

/** Writes what fits of the flow's first frame as a chunk, and gives how much of the frame that was. */
function writePart(out: ByteWriter, kind: FrameKind, flow: Flow, roomBytes: number, mostBytes: number): number {
  const { offset, number } = flow;
  const { frame } = flow.first;
  const prefixBytes = varintBytes(number) + (offset === 0 ? HASH_BYTES : 0);
  const bytes = Math.min(frame.length - offset, roomBytes - prefixBytes, mostBytes);
  if (bytes <= 0) return 0;
  writeChunkHeader(out, kind, prefixBytes + bytes, offset === 0 ? FIRST : offset + bytes === frame.length ? LAST : 0);
  out.varint(number);
  if (offset === 0) out.uint16(hashOf(flow.name));
  out.bytes(frame, offset, offset + bytes);
  return bytes;
}

/** The frames of one kind that have begun to arrive. */
class Unfinished {
  /** By the number of their flow, oldest first. Chunks are copied, since each would keep all of its input alive. */
  readonly frames = new Map<number, { parts: ByteWriter; hash: number; sinceMs: number }>();
  bytes = 0;

  forget(number: number): void {
    this.bytes -= this.frames.get(number)?.parts.length ?? 0;
    this.frames.delete(number);
  }
}

/** Puts one sender's chunks together again. */
export class FrameAssembler {
  #kinds: (Unfinished | undefined)[] = [];
  /** A busy sender's frames are of much the same length. */
  #likelyBytes = 0;

  get busy(): boolean {
    return this.#kinds.some((unfinished) => unfinished?.bytes);
  }

  /** Gives the frame that this chunk completes. The rest of a frame whose start was missed is passed over. */
  add(tag: number, chunk: Buffer, nowMs = 0): Buffer | undefined {
    const kind = chunkKind(tag);
    if (chunk.length === 0) throw new MalformedError('a chunk is empty');
    if ((tag & WHOLE) === WHOLE) return chunk;

    const reader = new ByteReader(chunk);
    const number = reader.varint();
    if (number >= MAX_FLOWS) throw new MalformedError('too many frames are unfinished');
    this.#kinds[kind] ??= new Unfinished();
    const unfinished = this.#kinds[kind];
    if (tag & FIRST) {
      unfinished.forget(number);
      unfinished.frames.set(number, {
        parts: new ByteWriter(unfinished.frames.size === 0 ? this.#likelyBytes : 0),
        hash: reader.uint16(),
        sinceMs: nowMs,
      });
    }
    if (reader.done) throw new MalformedError('a chunk is empty');
    const parts = unfinished.frames.get(number)?.parts;
    if (!parts) return undefined;
    const bytes = chunk.length - reader.offset;
    if (parts.length + bytes > MAX_FRAME_BYTES) throw new MalformedError('a frame is too long');
    if (unfinished.bytes + bytes > MAX_UNFINISHED_BYTES) throw new MalformedError('too many frames are unfinished');
    parts.bytes(chunk, reader.offset);
    unfinished.bytes += bytes;
    if (!(tag & LAST)) return undefined;
    unfinished.forget(number);
    this.#likelyBytes = Math.min(parts.length, MAX_LIKELY_BYTES);
    return parts.take();
  }

  /** When this flow's unfinished frame began. */
  unfinishedSinceMs(kind: FrameKind, flow: string): number | undefined {
    const wanted = hashOf(flow);
    for (const { hash, sinceMs } of this.#kinds[kind]?.frames.values() ?? []) {
      if (hash === wanted) return sinceMs;
    }
    return undefined;
  }

  /** Forgets unfinished frames, after chunks were lost. */
  reset(): void {
    this.#kinds = [];
  }
}
