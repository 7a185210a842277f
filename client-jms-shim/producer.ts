import { IllegalStateError } from './errors.ts';
import { asMessage, type Message } from './message.ts';
import { encode, type Publication } from './publication.ts';
import type { Topic } from './topic.ts';

/** Sends to one topic. */
export class MessageProducer implements AsyncDisposable {
  readonly topic: Topic;
  readonly #publish: (publication: Publication) => Promise<void>;
  #closed = false;

  constructor(topic: Topic, publish: (publication: Publication) => Promise<void>) {
    this.topic = topic;
    this.#publish = publish;
  }

  /** Resolves when the broker has acknowledged the message. Messages leave in the order of the calls. */
  async send(message: Message | string | Uint8Array): Promise<void> {
    if (this.#closed) throw new IllegalStateError(`the producer for ${this.topic} is closed: create another`);
    await this.#publish(encode(asMessage(message), this.topic));
  }

  /** Sends that have begun go on. */
  async close(): Promise<void> {
    this.#closed = true;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
