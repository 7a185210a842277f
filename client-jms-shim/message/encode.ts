import type { Payload } from '../../topics/documents/index.ts';
import { PRODUCER_PROPERTY, WRAPPED_PROPERTY } from '../../topics/documents/index.ts';
import { DEFAULT_PRIORITY, Extension, Header } from '../../topics/extensions.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { isService } from '../../topics/services.ts';
import type { UserProperty } from '../../topics/typed-properties.ts';
import { inRange, wholeInRange } from '../checks.ts';
import { InvalidDestinationError, MessageFormatError } from '../errors.ts';
import { bufferedBytes, type Publication } from '../mqtt/publication.ts';
import type { Departure, Outgoing } from '../sending/outbox.ts';
import type { SendOptions, SendReceipt } from '../sending/producer.ts';
import { TemporaryTopic } from '../temporary-topic.ts';
import { asTopic, type Topic } from '../topic.ts';
import { payloadOf, producerOf } from './labels.ts';
import { asMessage, type Body, type Message } from './message.ts';
import { checkPropertyName, isApplications, writeProperties } from './properties.ts';

export const HIGHEST_PRIORITY = 9;
/** About 30 years, the most that a broker reads. */
const LONGEST_SPAN_MS = 10 ** 12 - 1;
const MAX_FIELD_BYTES = 65_535;

interface Times {
  /** By the monotonic clock. */
  sentAtMs: number;
  ttlMs: number;
  delayMs: number;
}

/** A `replyTo` of null leaves out the message's own. */
export type EncodeOptions = Omit<SendOptions, 'replyTo'> & { replyTo?: Topic | null };

/** Checks and copies everything, so the sender may reuse its message and its bytes at once. */
export function encode(body: Body, topic: Topic, options: EncodeOptions, messageId: string): Outgoing & SendReceipt {
  if (topic instanceof TemporaryTopic && topic.deleted) {
    throw new InvalidDestinationError(`the temporary topic ${topic} has been deleted: create another`);
  }
  const message = asMessage(body);
  const { persistent = true, priority = DEFAULT_PRIORITY, timeToLiveMs = 0, deliveryDelayMs = 0 } = options;
  const ttlMs = Math.ceil(inRange('timeToLiveMs', timeToLiveMs, 0, LONGEST_SPAN_MS));
  const delayMs = Math.ceil(inRange('deliveryDelayMs', deliveryDelayMs, 0, LONGEST_SPAN_MS));
  const { jmsType = message.jmsType } = options;
  const timestamp = Date.now();

  const userProperties: UserProperty[] = [
    [Header.messageId, messageId],
    [Header.timestamp, String(timestamp)],
  ];
  if (ttlMs > 0) userProperties.push([Header.expiration, String(timestamp + ttlMs)]);
  if (delayMs > 0) userProperties.push([Header.deliveryTime, String(timestamp + delayMs)]);
  if (wholeInRange('priority', priority, 0, HIGHEST_PRIORITY) !== DEFAULT_PRIORITY) {
    userProperties.push([Header.priority, String(priority)]);
  }
  if (jmsType !== undefined) userProperties.push([Header.type, jmsType]);
  const payload = payloadOf(message);
  if (payload.staysWrapped) userProperties.push([WRAPPED_PROPERTY, 'true']);
  const producer = producerOf(message);
  if (producer !== undefined) userProperties.push([PRODUCER_PROPERTY, producer]);
  userProperties.push(...applicationProperties(message, options));
  for (const pair of userProperties) for (const text of pair) checkText(`the property ${pair[0].slice(0, 100)}`, text);

  const publication: Publication = {
    topic: topic.mqttTopic,
    payload: payload.bytes,
    qos: persistent ? 1 : 0,
    properties: { ...mqttHeaders(message, payload, options), userProperties: Object.fromEntries(userProperties) },
  };
  const sentAtMs = performance.now();
  return {
    messageId,
    timestamp,
    what: `a message to ${topic}`,
    bytes: bufferedBytes(publication),
    extension: delayMs > 0 ? 'delivery delay' : extensionFor(topic),
    delayed: delayMs > 0,
    ordered: delayMs === 0 && isOrdered(topic.mqttTopic),
    publication: (departure) => afterWaiting(publication, { sentAtMs, ttlMs, delayMs }, departure),
  };
}

function extensionFor({ mqttTopic }: Topic): string | undefined {
  return isService(mqttTopic) ? 'named services' : isOrdered(mqttTopic) ? 'ordered topics' : undefined;
}

/** The time that a message has spent in a buffer comes off its time to live and its delay. */
function afterWaiting(
  publication: Publication,
  { sentAtMs, ttlMs, delayMs }: Times,
  { atMs, delaysFromMs }: Departure,
) {
  if (ttlMs === 0 && delayMs === 0) return publication;
  const waitedMs = Math.floor(atMs - sentAtMs);
  const delayLeftMs = delayMs - Math.min(waitedMs, Math.floor(atMs - delaysFromMs));
  if (ttlMs > 0 && waitedMs >= ttlMs) return undefined;
  const userProperties = { ...publication.properties.userProperties };
  const properties = { ...publication.properties, userProperties };
  // Even one that is due goes through the broker's delays, behind those that are due before it.
  if (delayMs > 0) userProperties[Extension.delayMs] = String(Math.max(delayLeftMs, 1));
  if (ttlMs > 0) {
    userProperties[Extension.ttlMs] = String(ttlMs - waitedMs);
    properties.messageExpiryInterval = Math.ceil((ttlMs - waitedMs) / 1000);
  }
  return { ...publication, properties };
}

function applicationProperties(message: Message, { properties }: EncodeOptions): UserProperty[] {
  // A plain client's names, such as "trace-id", are forwarded as they came.
  const forwarded = 'destination' in message;
  for (const name of Object.keys(message.properties)) if (!forwarded || !isApplications(name)) checkPropertyName(name);
  for (const name of Object.keys(properties ?? {})) checkPropertyName(name);
  return writeProperties({ ...message.properties, ...properties });
}

function mqttHeaders(message: Message, payload: Payload, options: EncodeOptions): Publication['properties'] {
  const { correlationId = message.correlationId, replyTo = message.replyTo } = options;
  const { contentType = payload.contentType } = options;
  const headers: Publication['properties'] = {};
  if (contentType !== undefined) headers.contentType = checkText('contentType', contentType);
  if (payload.isText) headers.payloadFormatIndicator = true;
  if (replyTo) headers.responseTopic = asTopic(replyTo).mqttTopic;
  if (correlationId instanceof Uint8Array && correlationId.length <= MAX_FIELD_BYTES) {
    headers.correlationData = Buffer.from(correlationId);
  } else if (correlationId !== undefined) {
    headers.correlationData = Buffer.from(checkText('correlationId', correlationId, /\p{Cs}/u));
  }
  return headers;
}

/** A broker closes the connection over a bad string, and the message would be sent again and again. */
function checkText(what: string, text: unknown, forbidden = /[\0\p{Cs}]/u): string {
  if (typeof text === 'string' && !forbidden.test(text) && Buffer.byteLength(text) <= MAX_FIELD_BYTES) return text;
  const cure = `give valid Unicode of at most ${MAX_FIELD_BYTES} bytes, with no null character`;
  throw new MessageFormatError(`${what} does not fit MQTT: ${cure}`);
}
