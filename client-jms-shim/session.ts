import { checkOptions } from './checks.ts';
import type { Context } from './context.ts';
import type { XmlDocument } from './documents/document.ts';
import { consumerRequestOf } from './documents/subscribe.ts';
import { IllegalStateError } from './errors.ts';
import type { Field, Fields } from './message/json.ts';
import {
  BytesMessage,
  MapMessage,
  type MessageHeaders,
  ObjectMessage,
  StreamMessage,
  TextMessage,
} from './message/message.ts';
import { xmlMessage } from './message/xml.ts';
import type { MessageConsumer } from './receiving/consumer.ts';
import type { AcknowledgeMode } from './receiving/handout.ts';
import {
  CONSUMER_OPTIONS,
  type ConsumerOptions,
  SHARED_CONSUMER_OPTIONS,
  type SharedConsumerOptions,
} from './receiving/subscription.ts';
import { MessageProducer, PRODUCER_OPTIONS, type ProducerOptions } from './sending/producer.ts';
import type { TemporaryTopic } from './temporary-topic.ts';
import { asTopic, type Namespaces, Topic } from './topic.ts';
import type { Topics } from './topic-set.ts';
import type { Work } from './work.ts';

/** Makes producers and consumers. It is the unit of acknowledgement and of transactions, and runs one listener at a time. */
export class Session implements AsyncDisposable {
  readonly #work: Work;
  readonly #context: Context;

  constructor(work: Work, context: Context) {
    this.#work = work;
    this.#context = context;
  }

  get mode(): AcknowledgeMode {
    return this.#work.mode;
  }

  /** `name` is a WS-Topics concrete name, and `namespaces` gives the URI of each prefix in it. */
  createTopic(name: string, namespaces?: Namespaces): Topic {
    return Topic.fromName(name, namespaces);
  }

  /** It belongs to the connection, and outlasts the session. */
  createTemporaryTopic(): TemporaryTopic {
    this.#work.checkOpen();
    return this.#context.feeds.createTemporaryTopic();
  }

  createTextMessage(text: string, headers?: MessageHeaders): TextMessage {
    return new TextMessage(text, headers);
  }

  /** A text message that holds one well-formed XML element, which SOAP subscribers get as that element. */
  createXmlMessage(xml: string, headers?: MessageHeaders): TextMessage {
    return xmlMessage(xml, headers);
  }

  createBytesMessage(bytes: Uint8Array, headers?: MessageHeaders): BytesMessage {
    return new BytesMessage(bytes, headers);
  }

  createMapMessage(map: Fields, headers?: MessageHeaders): MapMessage {
    return new MapMessage(map, headers);
  }

  createStreamMessage(values: readonly Field[], headers?: MessageHeaders): StreamMessage {
    return new StreamMessage(values, headers);
  }

  /** The object travels as JSON. */
  createObjectMessage(object: unknown, headers?: MessageHeaders): ObjectMessage {
    return new ObjectMessage(object, headers);
  }

  /** Without a topic, each send names one. */
  createProducer(topic?: Topic | string, options: ProducerOptions = {}): MessageProducer {
    this.#work.checkOpen();
    checkOptions('createProducer', options, PRODUCER_OPTIONS);
    const bound = topic === undefined ? undefined : asTopic(topic);
    return new MessageProducer(bound, options, this.#work);
  }

  /** Resolves when the broker has confirmed the subscription, so whatever is sent afterwards reaches the consumer. */
  async createConsumer(topics: Topics, options: ConsumerOptions = {}): Promise<MessageConsumer> {
    checkOptions('createConsumer', options, CONSUMER_OPTIONS);
    return this.#work.consume({ ...options, topics, durable: false, shared: false });
  }

  /** A consumer with the topics and the selector of a wsnt:Subscribe, which closes at its termination time. */
  async createConsumerFrom(
    subscribe: XmlDocument,
    options: Omit<ConsumerOptions, 'selector'> = {},
  ): Promise<MessageConsumer> {
    checkOptions('createConsumerFrom', options, ['prefetch', 'signal', 'noLocal']);
    return this.#work.consume({ ...options, ...consumerRequestOf(subscribe), durable: false, shared: false });
  }

  /** The subscription gathers messages until `unsubscribe`. Other topics, another selector or `noLocal` replace it. */
  async createDurableConsumer(topics: Topics, name: string, options: ConsumerOptions = {}): Promise<MessageConsumer> {
    checkOptions('createDurableConsumer', options, CONSUMER_OPTIONS);
    return this.#work.consume({ ...options, topics, name, durable: true, shared: false });
  }

  /** Each message goes to one of the consumers with this name, client id, topics and selector, at any site. */
  async createSharedConsumer(
    topics: Topics,
    name: string,
    options: SharedConsumerOptions = {},
  ): Promise<MessageConsumer> {
    checkOptions('createSharedConsumer', options, SHARED_CONSUMER_OPTIONS);
    return this.#work.consume({ ...options, topics, name, durable: false, shared: true });
  }

  /** A shared subscription that gathers messages while it has no consumer, until `unsubscribe`. */
  async createSharedDurableConsumer(
    topics: Topics,
    name: string,
    options: SharedConsumerOptions = {},
  ): Promise<MessageConsumer> {
    checkOptions('createSharedDurableConsumer', options, SHARED_CONSUMER_OPTIONS);
    return this.#work.consume({ ...options, topics, name, durable: true, shared: true });
  }

  /** Ends the durable subscription of this name, shared or not, with all that it has gathered. */
  async unsubscribe(name: string): Promise<void> {
    this.#work.checkOpen();
    await this.#context.feeds.unsubscribe(name);
  }

  /** Acknowledges all that the session's consumers have received. */
  async acknowledge(): Promise<void> {
    this.#require('acknowledge', false);
    this.#work.acknowledgeAll();
  }

  /** Has all that is not acknowledged delivered again. */
  async recover(): Promise<void> {
    this.#require('recover', false);
    await this.#work.undo();
  }

  /** Publishes the sends since the last commit, all or none, and then acknowledges what was received. */
  async commit(): Promise<void> {
    this.#require('commit', true);
    await this.#work.commit();
  }

  /** Drops the sends since the last commit, and has what was received delivered again. */
  async rollback(): Promise<void> {
    this.#require('roll back', true);
    await this.#work.undo();
  }

  /** Waits for a running listener, unless a listener calls it. It rolls back, and acknowledges nothing more. */
  close(): Promise<void> {
    return this.#context.dispatcher.unlessDeadlocked(this.#work.close(), this.#work);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #require(action: string, transacted: boolean): void {
    this.#work.checkOpen();
    if (transacted === (this.mode === 'transacted')) return;
    const cure = transacted ? "use createSession('transacted')" : 'use commit or rollback';
    throw new IllegalStateError(`a session in the mode "${this.mode}" cannot ${action}: ${cure}`);
  }
}
