// A message that came from elsewhere leaves again with the labels that it came with, and without those that it lacked.

import { type Payload, PRODUCER_PROPERTY, WRAPPED_PROPERTY } from '../../topics/documents/index.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import type { Publication } from '../mqtt/publication.ts';
import { CONTENT_TYPES, type Message } from './message.ts';

const received = new WeakMap<Message, Publication['properties']>();

export function withLabels(message: Message, properties: Publication['properties']): Message {
  received.set(message, properties);
  return message;
}

/** The bytes are a copy. */
export function payloadOf(message: Message): Payload {
  const labels = received.get(message);
  return {
    bytes: message.type === 'bytes' ? Buffer.from(message.bytes) : Buffer.from(message.text),
    contentType: message.contentType ?? (labels ? undefined : CONTENT_TYPES[message.type]),
    isText: message.type !== 'bytes' && (!labels || labels.payloadFormatIndicator === true),
    staysWrapped: labels && userProperty(labels, WRAPPED_PROPERTY) === 'true',
  };
}

export function producerOf(message: Message): string | undefined {
  const labels = received.get(message);
  return labels && userProperty(labels, PRODUCER_PROPERTY);
}
