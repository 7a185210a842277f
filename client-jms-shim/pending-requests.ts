import { nanoid } from 'nanoid';
import { checkOptions, inRange, LONGEST_TIMER_MS, PATIENCE_OPTIONS } from './checks.ts';
import { Condition } from './condition.ts';
import type { SendContext } from './context.ts';
import { TimeoutError } from './errors.ts';
import { encode } from './message/encode.ts';
import type { Body } from './message/message.ts';
import type { ProducerOptions } from './sending/producer.ts';
import { nobodyAt } from './services/notices.ts';
import type { Topic } from './topic.ts';

const ID_PART_LENGTH = 12;
const AS_IN_SEND = ['persistent', 'priority', 'timeToLiveMs', 'properties', 'jmsType', 'contentType'] as const;
const OPTIONS = [...PATIENCE_OPTIONS, ...AS_IN_SEND] as const;

export interface RequestOptions extends Pick<ProducerOptions, (typeof AS_IN_SEND)[number]> {
  /** By default, the connection's. It is also the request's time to live, unless that is given. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface Pending<Reply> {
  messageId: string;
  resolve(reply: Reply): void;
  reject(error: unknown): void;
}

/** Sends requests through one outbox, and keeps each until its reply, its failure or its timeout. */
export class PendingRequests<Reply> {
  /** Every correlation id begins with it, so a reply that comes too late is still known as one. */
  readonly prefix = nanoid(ID_PART_LENGTH);
  readonly #context: SendContext;
  /** By correlation id. */
  readonly #pending = new Map<unknown, Pending<Reply>>();
  readonly #ends = new Condition();

  constructor(context: SendContext) {
    this.#context = context;
  }

  /** Without a `replyTopic`, the broker gives the sender's address. */
  async request(topic: Topic, body: Body, options: RequestOptions, replyTopic?: () => Promise<Topic>): Promise<Reply> {
    checkOptions('request', options, OPTIONS);
    const { settings, identity, outbox } = this.#context;
    const { timeoutMs = settings.timeoutMs, signal } = options;
    inRange('timeoutMs', timeoutMs, 1, LONGEST_TIMER_MS);
    signal?.throwIfAborted();
    // Were it a count, whoever had seen one request could answer the others.
    const correlationId = this.prefix + nanoid(ID_PART_LENGTH);
    const messageId = identity.newMessageId();
    const send = async (): Promise<void> => {
      const replyTo = replyTopic ? await replyTopic() : null;
      if (!this.#pending.has(correlationId)) return;
      const outgoing = encode(body, topic, { timeToLiveMs: timeoutMs, ...options, correlationId, replyTo }, messageId);
      if ((await outbox.send(outgoing)) === 'unheard') throw nobodyAt(topic.mqttTopic, topic.name);
    };
    const fail = (error: unknown): void => this.get(correlationId)?.reject(error);
    const abort = (): void => fail(signal?.reason);
    const timer = setTimeout(() => {
      const fault = `a request to ${topic} got no reply in ${timeoutMs} ms`;
      fail(new TimeoutError(`${fault}: check the responder, or raise timeoutMs`));
    }, timeoutMs);
    signal?.addEventListener('abort', abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(correlationId, { messageId, resolve, reject });
        send().catch(reject);
      });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      this.#pending.delete(correlationId);
      this.#ends.notify();
    }
  }

  get(correlationId: unknown): Pending<Reply> | undefined {
    return this.#pending.get(correlationId);
  }

  /** Whether one of these requests has or had this id. */
  hasIssued(correlationId: string | undefined): boolean {
    return correlationId?.startsWith(this.prefix) === true;
  }

  /** Waits, for a limited time, until none is pending. */
  async idle(): Promise<void> {
    await this.#ends.until(() => this.#pending.size === 0, { timeoutMs: this.#context.settings.timeoutMs });
  }

  failAll(error: unknown): void {
    for (const { reject } of this.#pending.values()) reject(error);
  }
}
