import { IllegalStateError, ListenerError, type SkerryError } from './errors.ts';
import type { Inbox } from './inbox.ts';
import type { Message } from './message.ts';
import { inRange, LONGEST_TIMER_MS } from './options.ts';
import type { Topic } from './topic.ts';

/** If it returns a promise, the consumer's next message waits for that. */
export type MessageListener = (message: Message) => unknown;

export interface ConsumerEvents {
  onError(error: SkerryError): void;
  onClose(): void;
}

/** Gets each message of one topic once, in order: by `receive`, by `for await`, or through a listener. */
export class MessageConsumer implements AsyncIterable<Message>, AsyncDisposable {
  readonly #inbox: Inbox;
  readonly #events: ConsumerEvents;
  #listening: AbortController | undefined;
  #lastListener: Promise<void> = Promise.resolve();

  constructor(inbox: Inbox, events: ConsumerEvents) {
    this.#inbox = inbox;
    this.#events = events;
  }

  get topic(): Topic {
    return this.#inbox.topic;
  }

  /** How many messages were lost because this consumer's buffer was full. */
  get droppedMessages(): number {
    return this.#inbox.droppedMessages;
  }

  /** The next message, or `undefined` if the time runs out or the consumer closes first. */
  async receive(timeoutMs = Infinity): Promise<Message | undefined> {
    if (timeoutMs !== Infinity) inRange('timeoutMs', timeoutMs, 0, LONGEST_TIMER_MS);
    this.#checkReadable();
    const message = await this.#inbox.take(timeoutMs);
    if (!message && this.#inbox.failure) throw this.#inbox.failure;
    return message;
  }

  /** The next message, if one has already arrived. */
  receiveNoWait(): Message | undefined {
    this.#checkReadable();
    return this.#inbox.poll();
  }

  /** Ends when the consumer closes. Leaving the loop does not close it. */
  async *[Symbol.asyncIterator](): AsyncIterator<Message> {
    while (!this.#inbox.closed) {
      const message = await this.receive();
      if (message) yield message;
    }
    if (this.#inbox.failure) throw this.#inbox.failure;
  }

  /** Hands every message to the listener, one at a time. `undefined` removes the listener. */
  setMessageListener(listener: MessageListener | undefined): void {
    this.#checkOpen();
    this.#listening?.abort();
    this.#listening = undefined;
    if (!listener) return;
    this.#listening = new AbortController();
    const { signal } = this.#listening;
    this.#lastListener = this.#lastListener.then(() => this.#listen(listener, signal));
  }

  /** Discards what is unread. A running listener is not waited for, so a listener may close its own consumer. */
  async close(): Promise<void> {
    this.#events.onClose();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #listen(listener: MessageListener, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const message = await this.#inbox.take(Infinity, signal);
      if (!message || this.#inbox.closed) return;
      try {
        await listener(message);
      } catch (cause) {
        const fault = `the listener of ${this.topic} threw${cause instanceof Error ? ` "${cause.message}"` : ''}`;
        this.#events.onError(new ListenerError(`${fault}, and its message is skipped: catch it there`, { cause }));
      }
    }
  }

  #checkOpen(): void {
    if (!this.#inbox.closed) return;
    throw this.#inbox.failure ?? new IllegalStateError(`the consumer of ${this.topic} is closed: create another`);
  }

  #checkReadable(): void {
    this.#checkOpen();
    if (this.#listening) {
      throw new IllegalStateError(
        `the consumer of ${this.topic} has a listener: remove it, or create another consumer`,
      );
    }
  }
}
