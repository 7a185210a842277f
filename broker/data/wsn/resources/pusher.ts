import { type Endpoint, writeNotify } from '../../../../topics/documents/index.ts';
import { Markup } from '../../../../wire/xml/index.ts';
import type { Letter } from '../../mailbox.ts';
import { payloadOf, VIA, viaOf } from '../messages.ts';
import type { Parts } from '../parts.ts';
import { callSoap, isTaken, type Manner, originOf } from '../soap/client.ts';

export const MAX_BATCH = 64;

export interface Pushing {
  consumer: Endpoint;
  manner: Manner;
  useRaw: boolean;
}

/** Posts to one consumer. Batches grow while it takes them, and stay below a size that it has refused. */
export class Pusher {
  #size = 1;
  #ceiling = MAX_BATCH;

  constructor(
    private readonly parts: Parts,
    private readonly pushing: Pushing,
  ) {}

  /** Gives the first of the letters, as many as the consumer has taken. Rejects if it would not take even one. */
  async push(letters: Letter[], subscription: Endpoint, signal: AbortSignal): Promise<Letter[]> {
    const batch = this.#batchOf(letters);
    try {
      await this.#post(batch, subscription, signal);
    } catch (error) {
      this.#size = 1;
      this.#ceiling = batch.length > 1 ? batch.length >> 1 : MAX_BATCH;
      if (batch.length > 1) return [];
      throw error;
    }
    if (batch.length === this.#size) this.#size = Math.min(2 * this.#size, this.#ceiling);
    this.parts.context.counters.delivered += batch.length;
    return batch;
  }

  /** The backlog is gone. The next one finds out afresh what the consumer takes. */
  caughtUp(): void {
    this.#ceiling = MAX_BATCH;
  }

  /** One header says which way all of its messages have come. */
  #batchOf(letters: Letter[]): Letter[] {
    const batch = letters.slice(0, this.pushing.useRaw ? 1 : this.#size);
    const ways = batch.map(({ message }) => viaOf(message).join());
    const other = ways.findIndex((way) => way !== ways[0]);
    return other === -1 ? batch : batch.slice(0, other);
  }

  async #post(batch: Letter[], subscription: Endpoint, signal: AbortSignal): Promise<void> {
    const { http, context } = this.parts;
    const { consumer, manner } = this.pushing;
    const body = await this.#bodyOf(batch, subscription);
    const headers = { [VIA]: [...viaOf((batch[0] as Letter).message), context.self.identity].join() };
    const answer = await callSoap(http, { to: consumer, manner, operation: 'Notify', body, headers, signal });
    if (!isTaken(answer)) throw new Error(`${originOf(consumer)} answers ${answer.status}: check the consumer`);
  }

  async #bodyOf(batch: Letter[], subscription: Endpoint): Promise<Markup> {
    const { renderer } = this.parts;
    if (this.pushing.useRaw)
      return new Markup((await renderer.element(payloadOf((batch[0] as Letter).message))).source);
    const messages: Markup[] = [];
    for (const { message } of batch) messages.push(await renderer.notificationMessage(message, subscription));
    return writeNotify(messages);
  }
}
