import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { isTopic } from '../../topics/filters.ts';
import { TopicNames } from '../../topics/topic-names.ts';
import { ByteReader, ByteWriter, MalformedError } from '../../wire/bytes.ts';
import { Attachment } from '../../wire/link/frames.ts';
import { Message } from '../message.ts';
import { type Entry, type Kind, SCOPES } from './entry.ts';
import { topicOf } from './shadow.ts';
import { decodeTestament } from './testament.ts';

// Between brokers an entry is: its kind (1 byte), number, stamp, the time that it has left plus one, or 0 for no end
// (varints), its key and its value (each with a varint length). Calendars differ, so the time is no date.
// A retained message has its topic in its value, and no key.

/** A page has each topic once, so none is worth remembering. */
class PassingNames extends TopicNames {
  override read(buffer: Buffer, start: number, end: number): string | undefined {
    const name = buffer.toString('utf8', start, end);
    return isTopic(name) && isUtf8(buffer.subarray(start, end)) ? name : undefined;
  }
}

const KINDS = Object.keys(SCOPES) as Kind[];
const names = new PassingNames();
const message = new Message();

/** A value is decoded long after it was stored, where a fault would end the broker at each start. */
export const packedEntries = z.instanceof(Attachment).refine((packed) => isReadable(packed, KINDS));
export const packedRetained = z.instanceof(Attachment).refine((packed) => isReadable(packed, ['retained']));

export function packEntries(entries: Entry[], nowMs: number): Attachment {
  const out = new ByteWriter();
  for (const { kind, key, stamp, value, expiresAtMs, number } of entries) {
    out.byte(KINDS.indexOf(kind));
    out.varint(number);
    out.varint(stamp);
    out.varint(expiresAtMs === 0 ? 0 : Math.max(0, expiresAtMs - nowMs) + 1);
    if (kind !== 'retained') out.text(key);
    out.varint(value.length);
    out.bytes(value);
  }
  return new Attachment(out.take());
}

export function unpackEntries(packed: Attachment, author: string, nowMs: number): Entry[] {
  const entries: Entry[] = [];
  for (const reader = new ByteReader(packed.bytes); !reader.done; ) {
    const kind = KINDS[reader.byte()];
    if (!kind || SCOPES[kind] === 'broker') throw new MalformedError('an entry is of no kind that spreads');
    const number = readInteger(reader);
    const stamp = readInteger(reader);
    const leftMs = readInteger(reader) - 1;
    const given = kind === 'retained' ? undefined : readKey(reader);
    // A copy, since it may be kept for longer than the rest of the page.
    const value = Buffer.from(reader.bytes(reader.varint()));
    const key = given ?? message.read(value, 0, names).topic;
    entries.push({ kind, key, stamp, value, expiresAtMs: leftMs < 0 ? 0 : nowMs + leftMs, author, number });
  }
  return entries;
}

function readInteger(reader: ByteReader): number {
  const integer = reader.varint();
  if (!Number.isSafeInteger(integer)) throw new MalformedError('an entry has a number that is too large');
  return integer;
}

function readKey(reader: ByteReader): string {
  const bytes = reader.bytes(reader.varint());
  if (!isUtf8(bytes)) throw new MalformedError('the key of an entry is not UTF-8');
  return bytes.toString();
}

function isReadable(packed: Attachment, kinds: Kind[]): boolean {
  try {
    for (const entry of unpackEntries(packed, '', 0)) {
      if (!kinds.includes(entry.kind)) return false;
      if (entry.kind === 'will' && entry.value.length > 0) message.read(decodeTestament(entry.value).message, 0, names);
      if (entry.kind === 'retained') topicOf(entry, names);
    }
    return true;
  } catch (error) {
    if (error instanceof MalformedError) return false;
    throw error;
  }
}
