import { TopicNames } from '../../topics/topic-names.ts';
import { MalformedError } from '../../wire/bytes.ts';
import { Message } from '../message.ts';
import { type SentEntry, sentEntry } from './entry.ts';
import { topicOf } from './shadow.ts';
import { decodeTestament } from './testament.ts';

const names = new TopicNames();

/** A value is decoded long after it was stored, where a fault would end the broker at each start. */
export const readableEntry = sentEntry.refine(isReadable);

function isReadable({ kind, key, value }: SentEntry): boolean {
  // The database would give such a key back changed.
  if (/\p{Surrogate}/u.test(key)) return false;
  try {
    if (kind === 'will' && value !== '') {
      new Message().read(decodeTestament(Buffer.from(value, 'base64')).message, 0, names);
    }
    if (kind !== 'retained' && kind !== 'known') return true;
    const bytes = Buffer.from(value, 'base64');
    return new Message().read(bytes, 0, names).topic === key && topicOf({ key, value: bytes }, names) !== '';
  } catch (error) {
    if (error instanceof MalformedError) return false;
    throw error;
  }
}
