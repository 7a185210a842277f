import type { Address } from '../../topics/services.ts';
import { checkOptions, PATIENCE_OPTIONS } from '../checks.ts';
import type { Patience } from '../condition.ts';
import type { SkerryError } from '../errors.ts';
import type { Body } from '../message/message.ts';
import type { RequestOptions } from '../pending-requests.ts';
import { PRODUCER_OPTIONS, type ProducerOptions, type SendReceipt } from '../sending/producer.ts';
import { type Recipient, topicFor } from './addresses.ts';
import type { Conversation } from './conversations/conversation.ts';
import type { Desk } from './desk.ts';
import type { ServiceMessage } from './service-message.ts';

/** A login under the name of a service. */
export class Instance implements AsyncDisposable {
  /** Resolves when the login has ended: with the cause, unless that was `logout` or the close of the connection. */
  readonly closed: Promise<SkerryError | undefined>;
  readonly #desk: Desk;

  constructor(desk: Desk) {
    this.closed = desk.closed;
    this.#desk = desk;
  }

  get address(): Address {
    return this.#desk.address;
  }

  /** Resolves when the broker has taken the message. If delivery fails later, `onUndelivered` hears of it. */
  async send(to: Recipient, body: Body, options: ProducerOptions = {}): Promise<SendReceipt> {
    checkOptions('send', options, PRODUCER_OPTIONS);
    return this.#desk.caller.send(body, topicFor(to), options);
  }

  /** Sends a message, and resolves with the first reply. */
  async request(to: Recipient, body: Body, options: RequestOptions = {}): Promise<ServiceMessage> {
    return this.#desk.request(topicFor(to), body, options);
  }

  /** Begins a conversation, and resolves when an instance has confirmed it. */
  async begin(to: Recipient, options: Patience = {}): Promise<Conversation> {
    checkOptions('begin', options, PATIENCE_OPTIONS);
    return this.#desk.conversations.begin(topicFor(to).mqttTopic, options);
  }

  /** Aborts the conversations, goes offline, and handles what was already sent. A handler does not wait for that. */
  logout(): Promise<void> {
    return this.#desk.unlessDeadlocked(this.#desk.logout());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.logout();
  }
}
