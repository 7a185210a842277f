import {
  type Endpoint,
  endpointFromJson,
  NO_TOPIC,
  type Notification,
  type Payload,
  PRODUCER_PROPERTY,
  userPropertiesOf,
  WRAPPED_PROPERTY,
} from '../../../topics/documents/index.ts';
import { Extension } from '../../../topics/extensions.ts';
import { isOrdered } from '../../../topics/ordered.ts';
import type { UserProperty } from '../../../topics/typed-properties.ts';
import { type Headers, readHeaders, userPropertyOf, writeHeaders } from '../../headers.ts';
import { Message } from '../../message.ts';
import { asBuffer } from './work/xml-jobs.ts';

// Between notifications and the network's messages. What MQTT has no place for travels in user properties.

/** Only in a pull point's queue. */
const SUBSCRIPTION = 'skerry-subscription';
/** The identities of the brokers that have pushed a message, in a user property and in an HTTP header alike. */
export const VIA = 'skerry-via';
const MAX_HOPS = 32;

export function messageOf(notification: Notification, via: string[] = []): Message {
  const { topic = NO_TOPIC, payload } = notification;
  const { bytes, contentType, isText } = payload;
  const userProperties = userPropertiesOf(notification);
  if (via.length > 0) userProperties.push([VIA, via.join()]);
  const message = Message.of(topic, asBuffer(bytes), writeHeaders({ contentType, isText, userProperties }));
  return Object.assign(message, { qos: 1 });
}

/** The reference goes first, so it hides any that the publisher has made up. Another broker's push brings a `sequence`. */
export function withSubscription(message: Message, subscription: Endpoint | undefined, sequence?: number): Message {
  const { topic, buffer, propertiesStart, payloadStart, end, expiresAtMs, expedited } = message;
  const userProperties: UserProperty[] = [[SUBSCRIPTION, JSON.stringify(subscription ?? null)]];
  if (sequence) userProperties.push([Extension.sequence, String(sequence)]);
  const added = writeHeaders({ userProperties });
  const properties = Buffer.concat([added, buffer.subarray(propertiesStart, payloadStart)]);
  return Object.assign(Message.of(topic, buffer.subarray(payloadStart, end), properties), { expiresAtMs, expedited });
}

export function payloadOf(message: Message, headers: Headers = readHeaders(message)): Payload {
  const { contentType, isText } = headers;
  const staysWrapped = userPropertyOf(headers, WRAPPED_PROPERTY) === 'true';
  return { bytes: message.payload, contentType, isText, staysWrapped };
}

export function notificationOf(message: Message, subscription?: Endpoint): Notification {
  const headers = readHeaders(message);
  return {
    topic: message.topic === NO_TOPIC ? undefined : message.topic,
    payload: payloadOf(message, headers),
    producer: endpointFromJson(userPropertyOf(headers, PRODUCER_PROPERTY)),
    subscription: subscription ?? endpointFromJson(userPropertyOf(headers, SUBSCRIPTION)),
    sequence: (isOrdered(message.topic) && Number(userPropertyOf(headers, Extension.sequence))) || undefined,
  };
}

export const viaOf = (message: Message): string[] => readVia(userPropertyOf(readHeaders(message), VIA));

export function readVia(text = ''): string[] {
  const names = text.split(',').map((name) => name.trim());
  return names.filter((name) => /^[\w-]{1,32}$/.test(name)).slice(-MAX_HOPS);
}
