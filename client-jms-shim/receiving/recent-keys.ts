import { crc32 } from 'node:zlib';
import { Header } from '../../topics/extensions.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import { Fifo } from '../../wire/fifo.ts';
import { isLibraryId } from '../identity.ts';
import { sequenceOf } from '../message/decode.ts';
import type { Incoming } from '../mqtt/publication.ts';

/** More than a sender's window and its largest transaction, which it would send again after a lost connection. */
const MAX_KEYS = 12_000;

/**
 * What two copies of a message have in common. Only the library's own ids count, since another program's may begin
 * again at 1, and one that passes a message on may keep its id and change the rest.
 * A copy with a number of its own is another message: were it dropped, a consumer that began between the two would differ.
 */
export function keyOf(incoming: Incoming): string | undefined {
  const { topic, payload, properties } = incoming;
  const messageId = userProperty(properties, Header.messageId) ?? '';
  if (!isLibraryId(messageId)) return undefined;
  return `${messageId} ${sequenceOf(incoming) ?? crc32(payload, crc32(topic))}`;
}

/** The keys of the messages that a consumer has acknowledged last, or that an instance has taken. */
export class RecentKeys {
  readonly #keys = new Set<string>();
  readonly #order = new Fifo<string>();

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  add(key: string): void {
    this.#keys.add(key);
    this.#order.push(key);
    if (this.#order.length > MAX_KEYS) this.#keys.delete(this.#order.shift() as string);
  }
}
