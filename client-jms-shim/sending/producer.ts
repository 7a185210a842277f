import { TRANSACTION_TOPIC } from '../../topics/extensions.ts';
import { checkOptions } from '../checks.ts';
import type { XmlDocument } from '../documents/document.ts';
import { NO_TOPIC, readNotify } from '../documents/notify.ts';
import { IllegalStateError, InvalidDestinationError } from '../errors.ts';
import { type Body, HEADERS, type MessageHeaders } from '../message/message.ts';
import { asTopic, type Topic } from '../topic.ts';

/** Headers here take the place of the message's own, and properties are added to its own. */
export interface ProducerOptions extends MessageHeaders {
  /** By default true, which is QoS 1. Otherwise the message is not acknowledged, stored or sent again. */
  persistent?: boolean;
  /** From 0 to 9, the most urgent. By default 4. */
  priority?: number;
  /** Counts from the call of `send`. By default 0, which is for ever. */
  timeToLiveMs?: number;
  /** Counts from the call of `send`. */
  deliveryDelayMs?: number;
}

export interface SendOptions extends ProducerOptions {
  /** For a producer that has none. */
  topic?: Topic | string;
}

export const PRODUCER_OPTIONS = ['persistent', 'priority', 'timeToLiveMs', 'deliveryDelayMs', ...HEADERS] as const;
const SEND_OPTIONS = ['topic', ...PRODUCER_OPTIONS] as const;
const NOTIFY_OPTIONS = SEND_OPTIONS.filter((name) => name !== 'contentType');

export interface SendReceipt {
  messageId: string;
  timestamp: number;
}

export type Letter = readonly [body: Body, topic: Topic];

/** What a producer needs of its session. */
export interface Dispatch {
  send(body: Body, topic: Topic, options: SendOptions): Promise<SendReceipt>;
  /** All or none. */
  sendAll(letters: readonly Letter[], options: SendOptions): Promise<SendReceipt[]>;
}

/** Sends to one topic or, if it was created without one, to any. */
export class MessageProducer implements AsyncDisposable {
  readonly topic: Topic | undefined;
  readonly #options: ProducerOptions;
  readonly #session: Dispatch;
  #closed = false;

  constructor(topic: Topic | undefined, options: ProducerOptions, session: Dispatch) {
    this.topic = topic;
    this.#options = { ...options };
    this.#session = session;
  }

  /**
   * Resolves when the broker has acknowledged the message or, in a transacted session, when the transaction has taken
   * it. Messages leave in the order of the calls. These options take the place of the producer's.
   */
  async send(body: Body, options: SendOptions = {}): Promise<SendReceipt> {
    checkOptions('send', options, SEND_OPTIONS);
    const topic = this.#topicFor(options);
    if (!topic) throw new InvalidDestinationError('the producer has no topic: give one, as in send(body, { topic })');
    return this.#session.send(body, topic, this.#completed(options));
  }

  /**
   * Sends each message of a wsnt:Notify to its own topic, all or none, as the WS-Notification door does. The producer's
   * topic is for those that have none.
   */
  async sendNotify(document: XmlDocument, options: Omit<SendOptions, 'contentType'> = {}): Promise<SendReceipt[]> {
    checkOptions('sendNotify', options, NOTIFY_OPTIONS);
    const usual = this.#topicFor(options) ?? NO_TOPIC;
    const letters = readNotify(document).map((message): Letter => [message, message.destination ?? usual]);
    // The broker would take that message's payload for more messages, to any topics.
    if (letters.some(([, topic]) => topic.mqttTopic === TRANSACTION_TOPIC)) {
      throw new InvalidDestinationError(`the topic ${TRANSACTION_TOPIC} is the broker's own: choose another`);
    }
    return this.#session.sendAll(letters, { ...this.#completed(options), contentType: undefined });
  }

  /** Sends that have begun go on. */
  async close(): Promise<void> {
    this.#closed = true;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #topicFor(options: SendOptions): Topic | undefined {
    if (this.#closed) throw new IllegalStateError('the producer is closed: create another');
    if (options.topic === undefined) return this.topic;
    const topic = asTopic(options.topic);
    if (!this.topic || this.topic.equals(topic)) return topic;
    throw new InvalidDestinationError(`the producer is for ${this.topic}, not ${topic}: create one without a topic`);
  }

  #completed(options: SendOptions): SendOptions {
    const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
    return { ...this.#options, ...given, properties: { ...this.#options.properties, ...options.properties } };
  }
}
