import { setImmediate } from 'node:timers/promises';
import type { Context } from './context.ts';
import {
  ConnectionError,
  IllegalStateError,
  type SkerryError,
  TimeoutError,
  TransactionRolledBackError,
} from './errors.ts';
import { decode, stampsOf } from './message/decode.ts';
import { encode } from './message/encode.ts';
import type { Arrival, Body } from './message/message.ts';
import { MessageConsumer, type Received, type Reception } from './receiving/consumer.ts';
import type { Feed } from './receiving/feed.ts';
import { type AcknowledgeMode, Handout, isAutomatic } from './receiving/handout.ts';
import type { ConsumerRequest } from './receiving/subscription.ts';
import type { Outgoing } from './sending/outbox.ts';
import type { Dispatch, Letter, SendOptions, SendReceipt } from './sending/producer.ts';
import { replyFor } from './sending/reply.ts';
import { Transaction } from './sending/transaction.ts';
import { checkHeard } from './services/notices.ts';
import type { Topic } from './topic.ts';

/** The inside of a session: what it has sent and received, up to the acknowledgement or the commit. */
export class Work implements Dispatch, Reception {
  readonly mode: AcknowledgeMode;
  readonly automatic: boolean;
  readonly #context: Context;
  readonly #onClose: () => void;
  readonly #feeds = new Set<Feed>();
  readonly #unacknowledged = new Set<Handout>();
  readonly #commits = new Set<Promise<void>>();
  #transaction: Transaction;
  #closing: Promise<void> | undefined;
  /** While it closes, a listener that is still running may send, acknowledge and commit. */
  #closed = false;

  constructor(mode: AcknowledgeMode, context: Context, onClose: () => void) {
    this.mode = mode;
    this.automatic = isAutomatic(mode);
    this.#context = context;
    this.#onClose = onClose;
    this.#transaction = new Transaction(context.settings.sendBufferBytes);
  }

  get committing(): boolean {
    return this.#commits.size > 0;
  }

  checkOpen(): void {
    if (this.#closed) throw closedError();
  }

  async send(body: Body, topic: Topic, options: SendOptions): Promise<SendReceipt> {
    const [receipt] = await this.sendAll([[body, topic]], options);
    return receipt as SendReceipt;
  }

  async sendAll(letters: readonly Letter[], options: SendOptions): Promise<SendReceipt[]> {
    this.checkOpen();
    const { identity, outbox, settings } = this.#context;
    const parts = letters.map(([body, topic]) => encode(body, topic, options, identity.newMessageId()));
    if (this.mode === 'transacted') this.#transaction.add(parts);
    else if (parts.length === 1) {
      const [[, topic]] = letters as [Letter];
      checkHeard(await outbox.send(parts[0] as Outgoing), topic.mqttTopic);
    } else {
      const batch = new Transaction(settings.sendBufferBytes);
      batch.add(parts);
      await outbox.send(batch);
    }
    return parts.map(({ messageId, timestamp }) => ({ messageId, timestamp }));
  }

  async consume(request: ConsumerRequest): Promise<MessageConsumer> {
    const { feeds, dispatcher, settings } = this.#context;
    if (this.#closing) throw closedError();
    const { feed, opened } = feeds.open(request, this.mode, () => this.#feeds.delete(feed));
    this.#feeds.add(feed);
    await opened;
    if (this.#closing) throw closedError();
    return new MessageConsumer(feed, this, dispatcher, settings.onError);
  }

  take(feed: Feed): Received | undefined {
    const delivery = feed.take();
    if (!delivery) return undefined;
    const handout: Handout = new Handout(feed, delivery, () => this.#unacknowledged.delete(handout));
    this.#unacknowledged.add(handout);
    const message = decode(delivery.publication);
    const arrival: Arrival = {
      ...stampsOf(delivery.publication, feed.subscription.topics.topic),
      deliveryCount: delivery.count,
      redelivered: delivery.count > 1,
      acknowledge: async () => {
        this.checkOpen();
        if (this.automatic) handout.acknowledge();
        else if (this.mode === 'client') this.acknowledgeAll();
      },
      reply: replyFor(message, this),
    };
    return { message: Object.assign(message, arrival), handout };
  }

  acknowledgeAll(): void {
    for (const handout of this.#unacknowledged) handout.acknowledge();
  }

  /** Drops the transaction's sends, and has all that is unacknowledged delivered again. */
  async undo(): Promise<void> {
    for (const handout of this.#beginAnew().handouts) handout.putBack();
    // A loop of receiving and undoing needs no I/O, and would keep all other work from running.
    await setImmediate();
  }

  async commit(): Promise<void> {
    const { transaction, handouts } = this.#beginAnew();
    const commit = this.#commit(transaction, handouts);
    this.#commits.add(commit);
    try {
      await commit;
    } finally {
      this.#commits.delete(commit);
      for (const feed of this.#feeds) feed.changes.notify();
    }
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  #beginAnew(): { transaction: Transaction; handouts: Handout[] } {
    const ended = { transaction: this.#transaction, handouts: [...this.#unacknowledged] };
    this.#transaction = new Transaction(this.#context.settings.sendBufferBytes);
    this.#unacknowledged.clear();
    return ended;
  }

  /** The sends come first: a crash in between repeats work, where the other order would lose it. */
  async #commit(transaction: Transaction, handouts: Handout[]): Promise<void> {
    try {
      if (handouts.some(({ forfeited }) => forfeited)) {
        throw new IllegalStateError('a message that it received has gone back to its subscription: receive it again');
      }
      if (transaction.bytes > 0) await this.#context.outbox.send(transaction);
    } catch (error) {
      for (const handout of handouts) handout.putBack();
      await setImmediate();
      // Without an answer from the broker, nobody can say that the sends are undone.
      if (error instanceof TimeoutError || error instanceof ConnectionError) throw error;
      const text = `the transaction is rolled back, because ${(error as SkerryError).message}`;
      throw new TransactionRolledBackError(text, { cause: error });
    }
    for (const handout of handouts) handout.acknowledge();
  }

  async #shutDown(): Promise<void> {
    for (const feed of this.#feeds) feed.stop();
    await this.#context.dispatcher.idle(this);
    this.#closed = true;
    await Promise.allSettled(this.#commits);
    for (const handout of this.#beginAnew().handouts) handout.putBack();
    await Promise.all([...this.#feeds].map((feed) => feed.end()));
    this.#onClose();
  }
}

function closedError(): IllegalStateError {
  return new IllegalStateError('the session is closed: create another, on an open connection');
}
