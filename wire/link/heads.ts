import { ByteReader, MalformedError } from '../bytes.ts';

// A parcel's head is its names and numbers, and its second byte says how long that is. From one parcel of a stream to
// the next only a few of those bytes change. Such a parcel travels as a patch: a byte (1, the earlier head: 4 bits,
// the count of changes: 3 bits), the place and the new value of each change, and all that follows the head.
const PATCH = 0x80;
const KEPT_HEADS = 16;
const MAX_CHANGES = 7;
const MIN_HEAD_BYTES = 32;
/** In a longer frame the head does not matter. */
const MAX_FRAME_BYTES = 4096;

/** The latest heads that have crossed a link in one direction. Both ends keep the same. */
export class Heads {
  /** The latest first. */
  readonly #heads: Buffer[] = [];

  /** Gives what must be sent for `restore`: a patch, or the frame itself. Gives nothing if it has no head to keep. */
  abridge(frame: Buffer): Buffer | undefined {
    if (!hasHead(frame)) return undefined;
    for (const [index, head] of this.#heads.entries()) {
      const changes = changesOf(head, frame);
      if (!changes) continue;
      this.#keep(frame, index);
      const patch = Buffer.from([PATCH | (index << 3) | (changes.length / 2), ...changes]);
      return Buffer.concat([patch, frame.subarray(head.length)]);
    }
    this.#keep(frame, KEPT_HEADS - 1);
    return frame;
  }

  restore(sent: Buffer): Buffer {
    const reader = new ByteReader(sent);
    const first = reader.byte();
    if (first < PATCH) return this.#keep(sent, KEPT_HEADS - 1);
    const index = (first >> 3) & (KEPT_HEADS - 1);
    const head = this.#heads[index];
    if (!head) throw new MalformedError('a patch is for a head that was not sent');
    for (let left = first & MAX_CHANGES; left > 0; left--) head[reader.byte()] = reader.byte();
    return this.#keep(Buffer.concat([head, sent.subarray(reader.offset)]), index);
  }

  #keep(frame: Buffer, replaced: number): Buffer {
    if (!hasHead(frame)) throw new MalformedError('a frame lacks its head');
    this.#heads.splice(replaced, 1);
    this.#heads.unshift(Buffer.from(frame.subarray(0, frame[1])));
    return frame;
  }
}

function hasHead(frame: Buffer): boolean {
  const first = frame[0] ?? PATCH;
  const headBytes = frame[1] ?? 0;
  return first < PATCH && headBytes >= MIN_HEAD_BYTES && headBytes <= frame.length && frame.length <= MAX_FRAME_BYTES;
}

/** Undefined if they are too many. */
function changesOf(head: Buffer, frame: Buffer): number[] | undefined {
  if (head.length !== frame[1]) return undefined;
  const changes: number[] = [];
  for (let at = 0; at < head.length; at++) {
    if (head[at] !== frame[at] && changes.push(at, frame[at] as number) > 2 * MAX_CHANGES) return undefined;
  }
  return changes;
}
