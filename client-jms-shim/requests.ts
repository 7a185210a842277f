import { isService } from '../topics/services.ts';
import type { Context } from './context.ts';
import { IllegalStateError } from './errors.ts';
import type { Body, ReceivedMessage } from './message/message.ts';
import type { Incoming } from './mqtt/publication.ts';
import { PendingRequests, type RequestOptions } from './pending-requests.ts';
import { Dispatcher } from './receiving/dispatcher.ts';
import { Caller } from './services/caller.ts';
import { noticeIn } from './services/notices.ts';
import type { Topic } from './topic.ts';
import { Work } from './work.ts';

/** A connection's requests. Services reply to it as a guest, and all other replies come to one temporary topic. */
export class Requests {
  readonly guest: Caller;
  readonly #context: Context;
  readonly #work: Work;
  readonly #pending: PendingRequests<ReceivedMessage>;
  #replyTopic: Promise<Topic> | undefined;

  constructor(context: Context) {
    this.guest = new Caller(context, context.settings.onError);
    this.#context = context;
    this.#pending = new PendingRequests(context);
    // With a dispatcher of their own, replies still come while the connection is stopped.
    const dispatcher = new Dispatcher(context.settings.timeoutMs);
    this.#work = new Work('auto', { ...context, dispatcher }, () => {});
  }

  async request(topic: Topic, body: Body, options: RequestOptions): Promise<ReceivedMessage> {
    this.#work.checkOpen();
    if (isService(topic.mqttTopic)) return this.guest.request(topic, body, options);
    return this.#pending.request(topic, body, options, () => {
      this.#replyTopic ??= this.#subscribe();
      return this.#replyTopic;
    });
  }

  /** For what comes to the guest. It has no handler, so all but a notice or a reply is dropped. */
  take(message: Incoming): void {
    const notice = noticeIn(message);
    if (notice?.type === 'undelivered') this.guest.takeNotice(notice, message);
    else if (isService(message.topic)) this.guest.takeReply(message);
  }

  async close(): Promise<void> {
    await this.#work.close();
    const error = new IllegalStateError('the connection closed before a request got its reply: await it first');
    this.#pending.failAll(error);
    this.guest.pending.failAll(error);
  }

  async #subscribe(): Promise<Topic> {
    const topic = this.#context.feeds.createTemporaryTopic();
    const consumer = this.#work.consume({ topics: topic, durable: false, shared: false });
    const route = async (): Promise<void> => {
      for await (const reply of await consumer) this.#pending.get(reply.correlationId)?.resolve(reply);
    };
    route().catch((error) => {
      this.#replyTopic = undefined;
      topic.delete();
      this.#pending.failAll(error);
    });
    await consumer;
    return topic;
  }
}
