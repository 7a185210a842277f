import { ByteReader, ByteWriter, MalformedError } from '../../../wire/bytes.ts';
import { Attachment } from '../../../wire/link/frames.ts';
import type { Numbered } from '../../boundary.ts';
import { skipMessages } from '../../message.ts';

/** One origin's batch. It is numbered as a whole: in its cluster first, and then in the sequence. */
export interface Entry extends Numbered {
  /** Its origin knows it again by this. */
  ticket: string;
  count: number;
}

/** What an entry costs beyond its messages. */
export const ENTRY_BYTES = 128;

export function lastOf({ first, count }: Entry): number {
  return first + count - 1;
}

export function bytesOf({ messages }: Pick<Entry, 'messages'>): number {
  return messages.length + ENTRY_BYTES;
}

/** Entries until they make up so many bytes, and at least one. */
export function upTo<T extends Pick<Entry, 'messages'>>(bytes: number, entries: Iterable<T>): T[] {
  const taken: T[] = [];
  let roomBytes = bytes;
  for (const entry of entries) {
    taken.push(entry);
    roomBytes -= bytesOf(entry);
    if (roomBytes <= 0) break;
  }
  return taken;
}

/** Each says what time it is by its origin's calendar, which is what its messages expire by. */
export function pack(entries: Entry[], nowMs: number): Attachment {
  const out = new ByteWriter(entries.reduce((sum, entry) => sum + bytesOf(entry), 0));
  for (const { ticket, first, stamp, skewMs, count, messages } of entries) {
    out.text(ticket);
    for (const number of [first, stamp, Math.max(0, nowMs - skewMs), count]) out.varint(number);
    out.bytes(messages);
  }
  return new Attachment(out.take());
}

export function unpack({ bytes }: Attachment, nowMs: number): Entry[] {
  const entries: Entry[] = [];
  for (const reader = new ByteReader(bytes); !reader.done; ) {
    const head = { ticket: reader.text(), first: reader.varint(), stamp: reader.varint() };
    const skewMs = nowMs - reader.varint();
    const count = reader.varint();
    if (count === 0) throw new MalformedError('an entry has no messages');
    const start = reader.offset;
    skipMessages(reader, count);
    entries.push({ ...head, skewMs, count, messages: bytes.subarray(start, reader.offset) });
  }
  return entries;
}
