import { Header } from '../../topics/extensions.ts';
import type { Undelivered } from '../../topics/services.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import { ignore } from '../../wire/ignore.ts';
import type { SendContext } from '../context.ts';
import type { UndeliveredError } from '../errors.ts';
import { encode } from '../message/encode.ts';
import type { Body } from '../message/message.ts';
import { correlationOf, type Publication } from '../mqtt/publication.ts';
import { PendingRequests, type RequestOptions } from '../pending-requests.ts';
import type { ProducerOptions, SendReceipt } from '../sending/producer.ts';
import type { Topic } from '../topic.ts';
import { senderTopicOf } from './addresses.ts';
import { checkHeard, failureOf, undelivered } from './notices.ts';
import { type ServiceMessage, serviceMessageOf } from './service-message.ts';

/** Calls services over one MQTT connection, as an instance or as a guest, and takes what comes back. */
export class Caller {
  readonly pending: PendingRequests<ServiceMessage>;
  readonly #context: SendContext;
  readonly #onUndelivered: (error: UndeliveredError) => void;

  constructor(context: SendContext, onUndelivered: (error: UndeliveredError) => void) {
    this.pending = new PendingRequests(context);
    this.#context = context;
    this.#onUndelivered = onUndelivered;
  }

  async send(body: Body, topic: Topic, options: ProducerOptions): Promise<SendReceipt> {
    const outgoing = encode(body, topic, options, this.#context.identity.newMessageId());
    checkHeard(await this.#context.outbox.send(outgoing), topic.mqttTopic);
    return { messageId: outgoing.messageId, timestamp: outgoing.timestamp };
  }

  request(topic: Topic, body: Body, options: RequestOptions): Promise<ServiceMessage> {
    return this.pending.request(topic, body, options);
  }

  /** False if it is not a reply. A request that has come to its own sender, at `ownTopic`, is not. */
  takeReply(message: Publication, ownTopic?: string): boolean {
    const correlationId = correlationOf(message);
    if (!this.pending.hasIssued(correlationId)) return false;
    const request = this.pending.get(correlationId);
    if (!request) return true;
    const isRequest = userProperty(message.properties, Header.messageId) === request.messageId;
    if (isRequest && senderTopicOf(message) === ownTopic) return false;
    request.resolve(serviceMessageOf(message, this, ignore));
    return true;
  }

  /** A request that has already ended has told its caller all that there is to know. */
  takeNotice(notice: Undelivered, message: Publication): void {
    const correlationId = correlationOf(message);
    const request = this.pending.get(correlationId);
    if (request) request.reject(failureOf(notice));
    else if (!this.pending.hasIssued(correlationId)) this.#onUndelivered(undelivered(notice));
  }
}
