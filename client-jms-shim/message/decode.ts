// Nothing here throws, whatever a publisher has sent: a message that cannot be read would stop its consumer for good.

import { isUtf8 } from 'node:buffer';
import { DEFAULT_PRIORITY, Extension, Header } from '../../topics/extensions.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import type { Incoming, Publication } from '../mqtt/publication.ts';
import { ArrivedTopic, type Topic } from '../topic.ts';
import { HIGHEST_PRIORITY } from './encode.ts';
import { readMap, readStream } from './json.ts';
import { withLabels } from './labels.ts';
import {
  BytesMessage,
  CONTENT_TYPES,
  MapMessage,
  type Message,
  type MessageHeaders,
  ObjectMessage,
  StreamMessage,
  TextMessage,
} from './message.ts';
import { readProperties } from './properties.ts';

const TEXTUAL = /^text\/|[/+](xml|json)$/;
/** A broker rounds the Message Expiry Interval to the nearest second. */
const ROUNDING_MS = 500;

/** Each call gives a message of its own, so that a redelivery shows nothing that the application did to the last. */
export function decode({ payload, properties }: Pick<Publication, 'payload' | 'properties'>): Message {
  return withLabels(messageOf(payload, properties), properties);
}

function messageOf(payload: Buffer, properties: Publication['properties']): Message {
  const { contentType, correlationData, responseTopic, payloadFormatIndicator } = properties;
  const headers: MessageHeaders = {
    properties: readProperties(properties),
    correlationId:
      correlationData && (isUtf8(correlationData) ? correlationData.toString() : new Uint8Array(correlationData)),
    replyTo: responseTopic ? ArrivedTopic.of(responseTopic) : undefined,
    jmsType: userProperty(properties, Header.type),
    contentType,
  };
  const mediaType = String(contentType).replace(/;.*/s, '').trim().toLowerCase();
  if (!(payloadFormatIndicator || TEXTUAL.test(mediaType)) || !isUtf8(payload)) {
    return new BytesMessage(new Uint8Array(payload), headers);
  }
  const text = payload.toString();
  return decodeJson(mediaType, text, headers) ?? new TextMessage(text, headers);
}

/** The headers that a sender's library and the broker set. `topic` is the consumer's own, if it has just one. */
export function stampsOf(publication: Publication, topic: Topic | undefined) {
  const timestamp = numericHeader(publication, Header.timestamp);
  return {
    destination: topic?.mqttTopic === publication.topic ? topic : ArrivedTopic.of(publication.topic),
    messageId: userProperty(publication.properties, Header.messageId),
    timestamp,
    expiration: numericHeader(publication, Header.expiration) || undefined,
    deliveryTime: numericHeader(publication, Header.deliveryTime) ?? timestamp,
    priority: priorityOf(publication),
    persistent: publication.qos > 0,
    sequence: sequenceOf(publication),
  };
}

/** A header that is not a whole number counts as absent. */
export function numericHeader({ properties }: Publication, name: string): number | undefined {
  const text = userProperty(properties, name);
  return text !== undefined && /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

export function priorityOf(publication: Publication): number {
  return Math.min(numericHeader(publication, Header.priority) ?? DEFAULT_PRIORITY, HIGHEST_PRIORITY);
}

/** On any other topic, a number is not one that this network has given. */
export function sequenceOf(publication: Publication): number | undefined {
  return isOrdered(publication.topic) ? numericHeader(publication, Extension.sequence) : undefined;
}

/** How long a message may live from its arrival. No clock of the sender's is compared with one of this host's. */
export function lifeMsOf(publication: Incoming): number {
  const { messageExpiryInterval = Infinity } = publication.properties;
  // A broker completes a delivery that it has begun, however long ago the message expired [MQTT-3.3.2-5].
  if (publication.resent && messageExpiryInterval === 0) return 0;
  const expiration = numericHeader(publication, Header.expiration);
  const timestamp = numericHeader(publication, Header.timestamp);
  const ttlMs = expiration && timestamp ? expiration - timestamp : Infinity;
  return Math.min(messageExpiryInterval * 1000 + ROUNDING_MS, ttlMs);
}

function decodeJson(mediaType: string, text: string, headers: MessageHeaders): Message | undefined {
  try {
    if (mediaType === CONTENT_TYPES.object) return new ObjectMessage(JSON.parse(text), headers, text);
    if (mediaType === CONTENT_TYPES.map) return new MapMessage(readMap(text), headers, text);
    if (mediaType === CONTENT_TYPES.stream) return new StreamMessage(readStream(text), headers, text);
  } catch {
    // A body that is not what it claims to be is still text.
  }
  return undefined;
}
