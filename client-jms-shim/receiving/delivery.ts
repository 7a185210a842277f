import { DEFAULT_PRIORITY } from '../../topics/extensions.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { lifeMsOf, priorityOf } from '../message/decode.ts';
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
