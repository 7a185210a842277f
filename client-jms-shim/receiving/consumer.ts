import { backoffMs } from '../backoff.ts';
import { patienceOf } from '../checks.ts';
import type { Patience } from '../condition.ts';
import { IllegalStateError, type SkerryError, WindowFullError } from '../errors.ts';
import { listenerError } from '../listener-error.ts';
import type { ReceivedMessage } from '../message/message.ts';
import type { TopicSet } from '../topic-set.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Feed } from './feed.ts';
import type { Handout } from './handout.ts';

/** If it returns a promise, the acknowledgement and the session's next message wait for that. */
export type MessageListener = (message: ReceivedMessage) => unknown;

export type ReceiveOptions = Patience;

export interface Received {
  message: ReceivedMessage;
  handout: Handout;
}

/** What a consumer needs of its session. */
export interface Reception {
  /** Whether the session acknowledges by itself. */
  readonly automatic: boolean;
  /** Whether acknowledgements are on their way without the application's doing. */
  readonly committing: boolean;
  take(feed: Feed): Received | undefined;
}

/** Gets the messages of one subscription: by `receive`, by `for await`, or through a listener. */
export class MessageConsumer implements AsyncIterable<ReceivedMessage>, AsyncDisposable {
  readonly #feed: Feed;
  readonly #session: Reception;
  readonly #dispatcher: Dispatcher;
  readonly #onError: (error: SkerryError) => void;
  #listening: AbortController | undefined;

  constructor(feed: Feed, session: Reception, dispatcher: Dispatcher, onError: (error: SkerryError) => void) {
    this.#feed = feed;
    this.#session = session;
    this.#dispatcher = dispatcher;
    this.#onError = onError;
  }

  get topics(): TopicSet {
    return this.#feed.subscription.topics;
  }

  get selector(): string | undefined {
    return this.#feed.subscription.selector;
  }

  /** The next message, or `undefined` if the time runs out or the consumer closes first. A number is `timeoutMs`. */
  async receive(options: number | ReceiveOptions = {}): Promise<ReceivedMessage | undefined> {
    const { timeoutMs, signal } = patienceOf(options);
    const deadlineMs = performance.now() + timeoutMs;
    signal?.throwIfAborted();
    let message = this.receiveNoWait();
    while (!message && (await this.#wait({ timeoutMs: deadlineMs - performance.now(), signal }))) {
      message = this.receiveNoWait();
    }
    if (!message) signal?.throwIfAborted();
    return message;
  }

  /** The next message, if one has already arrived. */
  receiveNoWait(): ReceivedMessage | undefined {
    const received = this.#poll();
    if (this.#session.automatic) received?.handout.acknowledge();
    return received?.message;
  }

  /**
   * Ends when the consumer closes; leaving the loop does not close it. A session that acknowledges by itself does so
   * when the body has run to its end. An iterator cannot tell `break` from `throw`, so either gives the message back.
   */
  async *[Symbol.asyncIterator](): AsyncGenerator<ReceivedMessage, void> {
    while (await this.#wait({})) {
      const received = this.#poll();
      if (!received) continue;
      try {
        yield received.message;
        if (this.#session.automatic) received.handout.acknowledge();
      } finally {
        if (this.#session.automatic) received.handout.putBack();
      }
    }
  }

  /** Hands every message to the listener. A session runs one listener at a time. `undefined` removes the listener. */
  setMessageListener(listener: MessageListener | undefined): void {
    this.#checkOpen();
    if (listener !== undefined && typeof listener !== 'function') {
      throw new TypeError(`the listener is ${typeof listener}: give a function, or undefined`);
    }
    this.#listening?.abort();
    this.#listening = undefined;
    if (!listener) return;
    this.#listening = new AbortController();
    void this.#listen(listener, this.#listening.signal);
  }

  /** Waits for a running listener, unless a listener calls it. What was received can still be acknowledged. */
  close(): Promise<void> {
    this.#feed.stop();
    const closed = this.#dispatcher.idle(this).then(() => this.#feed.ending);
    return this.#dispatcher.unlessDeadlocked(closed, this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #ready(): boolean {
    return this.#dispatcher.started && this.#feed.hasUnread && !this.#feed.windowFull;
  }

  /** Whether no message can come until the application acknowledges. */
  get #blocked(): boolean {
    return this.#feed.windowFull && !this.#session.automatic && !this.#session.committing;
  }

  /** Whether there may be something to poll for. */
  async #wait(patience: Patience): Promise<boolean> {
    const feed = this.#feed;
    if (!feed.stopped) this.#checkReadable();
    const woken = await feed.changes.until(() => feed.stopped || this.#ready || this.#blocked, patience);
    if (feed.failure) throw feed.failure;
    return woken && !feed.stopped;
  }

  #poll(): Received | undefined {
    this.#checkReadable();
    if (this.#blocked) throw this.#windowFullError();
    return this.#ready ? this.#session.take(this.#feed) : undefined;
  }

  async #listen(listener: MessageListener, signal: AbortSignal): Promise<void> {
    const feed = this.#feed;
    while ((await feed.changes.until(() => feed.stopped || this.#ready, { signal })) && !feed.stopped) {
      const handout = await this.#dispatcher.inTurn(this, this.#session, async () => {
        const received = this.#ready && !signal.aborted ? this.#session.take(feed) : undefined;
        if (received) await this.#call(listener, received);
        return received?.handout;
      });
      if (this.#blocked) this.#onError(this.#windowFullError());
      // A message that fails each time would otherwise spin. The session's other listeners go on meanwhile.
      if (handout?.outcome === 'put back') await this.#rest(handout.delivery.count - 1, signal);
    }
  }

  async #call(listener: MessageListener, { message, handout }: Received): Promise<void> {
    const { automatic } = this.#session;
    try {
      await listener(message);
      if (automatic) handout.acknowledge();
    } catch (cause) {
      if (automatic) handout.putBack();
      const fate = { 'put back': 'will come again', acknowledged: 'was acknowledged', open: 'stays unacknowledged' };
      const outcome = `and its message ${fate[handout.outcome ?? 'open']}`;
      this.#onError(listenerError(`the listener of ${this.topics}`, cause, outcome));
    }
  }

  async #rest(earlierRetries: number, signal: AbortSignal): Promise<void> {
    await this.#feed.changes.until(() => this.#feed.stopped, { timeoutMs: backoffMs(earlierRetries), signal });
  }

  #windowFullError(): WindowFullError {
    const fault = `the consumer of ${this.topics} holds all the unacknowledged messages that it may`;
    return new WindowFullError(`${fault}: acknowledge or commit sooner, or raise prefetch or unacknowledgedBytes`);
  }

  #checkOpen(): void {
    if (!this.#feed.stopped) return;
    throw this.#feed.failure ?? new IllegalStateError(`the consumer of ${this.topics} is closed: create another`);
  }

  #checkReadable(): void {
    this.#checkOpen();
    if (!this.#listening) return;
    throw new IllegalStateError(`the consumer of ${this.topics} has a listener: remove it, or create another consumer`);
  }
}
