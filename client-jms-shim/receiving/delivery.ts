import { crc32 } from 'node:zlib';
import { DEFAULT_PRIORITY, Header } from '../../topics/extensions.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import { isLibraryId } from '../identity.ts';
import { lifeMsOf, priorityOf, sequenceOf } from '../message/decode.ts';
import { bufferedBytes, type Incoming } from '../mqtt/publication.ts';
import type { Transport } from '../mqtt/transport.ts';

/** One message of a consumer's, from its first arrival to its acknowledgement. */
export class Delivery {
  readonly publication: Incoming;
  /** Counts the consumer's arrivals. */
  readonly serial: number;
  readonly bytes: number;
  /** In the inbox, where no ordered message overtakes another. */
  readonly priority: number;
  /** By the monotonic clock. */
  readonly expiresAtMs: number;
  /** How often it has been given to an application, here or elsewhere. */
  count = 0;
  acknowledged = false;
  /** Where a broker has last sent it, and how often that broker knew it to have been given out. */
  sent: { transport: Transport; packetId: number; count: number } | undefined;

  constructor(publication: Incoming, serial: number) {
    this.publication = publication;
    this.serial = serial;
    this.bytes = bufferedBytes(publication);
    this.priority = isOrdered(publication.topic) ? DEFAULT_PRIORITY : priorityOf(publication);
    this.expiresAtMs = performance.now() + lifeMsOf(publication);
  }
}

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
