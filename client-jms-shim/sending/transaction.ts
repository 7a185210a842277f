import { generate } from 'mqtt-packet';
import { MAX_TRANSACTION_MESSAGES, TRANSACTION_TOPIC } from '../../topics/extensions.ts';
import { BufferFullError } from '../errors.ts';
import type { Publication } from '../mqtt/publication.ts';
import { MQTT_5 } from '../mqtt/transport.ts';
import type { Departure, Outgoing } from './outbox.ts';

/** A commit's sends, or a Notify's. They travel as one message, which the broker takes whole or not at all. */
export class Transaction implements Outgoing {
  readonly what = 'a transaction';
  readonly extension = 'transactions';
  bytes = 0;
  delayed = false;
  ordered = false;
  readonly #limitBytes: number;
  readonly #parts: Outgoing[] = [];

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  /** Takes all of them, or throws. */
  add(parts: readonly Outgoing[]): void {
    const count = this.#parts.length + parts.length;
    const bytes = parts.reduce((sum, part) => sum + part.bytes, this.bytes);
    const [what, cure] = parts.length === 1 ? [parts[0]?.what, 'commit sooner'] : ['a Notify', 'send fewer at a time'];
    if (count > MAX_TRANSACTION_MESSAGES) {
      throw new BufferFullError(`${what} does not fit a transaction of ${MAX_TRANSACTION_MESSAGES} messages: ${cure}`);
    }
    // A message that is larger than the buffer may still travel alone.
    if (count > 1 && bytes > this.#limitBytes) {
      const fault = `${what} does not fit a transaction of ${this.#limitBytes} bytes`;
      throw new BufferFullError(`${fault}: ${cure}, or raise sendBufferBytes`);
    }
    this.#parts.push(...parts);
    this.bytes = bytes;
    this.delayed ||= parts.some(({ delayed }) => delayed);
    this.ordered ||= parts.some(({ ordered }) => ordered);
  }

  publication(departure: Departure): Publication | undefined {
    const packets = this.#parts
      .flatMap((part) => part.publication(departure) ?? [])
      .map((publication) => generate({ cmd: 'publish', ...publication, qos: 0, dup: false, retain: false }, MQTT_5));
    if (packets.length === 0) return undefined;
    return { topic: TRANSACTION_TOPIC, payload: Buffer.concat(packets), qos: 1, properties: {} };
  }
}
