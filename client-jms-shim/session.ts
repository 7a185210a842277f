import { MessageConsumer } from './consumer.ts';
import { IllegalStateError, type SkerryError } from './errors.ts';
import type { Inbox } from './inbox.ts';
import { BytesMessage, TextMessage } from './message.ts';
import type { Outbox } from './outbox.ts';
import { MessageProducer } from './producer.ts';
import type { Subscriptions } from './subscriptions.ts';
import { asTopic, type Namespaces, Topic } from './topic.ts';

/** What a connection lends to its sessions. */
export interface SessionContext {
  outbox: Outbox;
  subscriptions: Subscriptions;
  onError(error: SkerryError): void;
  onClose(): void;
}

/** Makes producers and consumers, and closes them together. Messages are acknowledged automatically. */
export class Session implements AsyncDisposable {
  readonly #context: SessionContext;
  readonly #inboxes = new Set<Inbox>();
  #closed = false;

  constructor(context: SessionContext) {
    this.#context = context;
  }

  /** `name` is a WS-Topics concrete name, and `namespaces` gives the URI of each prefix in it. */
  createTopic(name: string, namespaces?: Namespaces): Topic {
    return Topic.fromName(name, namespaces);
  }

  createTextMessage(text: string): TextMessage {
    return new TextMessage(text);
  }

  createBytesMessage(bytes: Uint8Array): BytesMessage {
    return new BytesMessage(bytes);
  }

  createProducer(topic: Topic | string): MessageProducer {
    this.#checkOpen();
    return new MessageProducer(asTopic(topic), (publication) => {
      this.#checkOpen();
      return this.#context.outbox.send(publication);
    });
  }

  /** Resolves when the broker has confirmed the subscription, so whatever is sent afterwards reaches the consumer. */
  async createConsumer(topic: Topic | string): Promise<MessageConsumer> {
    this.#checkOpen();
    const { inbox, settled } = this.#context.subscriptions.add(asTopic(topic));
    this.#inboxes.add(inbox);
    await settled;
    if (inbox.failure) {
      this.#remove(inbox);
      throw inbox.failure;
    }
    this.#checkOpen();
    return new MessageConsumer(inbox, { onError: this.#context.onError, onClose: () => this.#remove(inbox) });
  }

  /** Closes the session's consumers and producers. Sends that have begun go on. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const inbox of this.#inboxes) this.#remove(inbox);
    this.#context.onClose();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #remove(inbox: Inbox): void {
    this.#inboxes.delete(inbox);
    this.#context.subscriptions.remove(inbox);
  }

  #checkOpen(): void {
    if (this.#closed) throw new IllegalStateError('the session is closed: create another, on an open connection');
  }
}
