import { Markup, type XmlElement, xml } from '../../wire/xml/index.ts';
import { DocumentError } from './document-error.ts';
import { type Endpoint, readEndpoint, writeEndpoint } from './endpoint.ts';
import { declare, NS } from './namespaces.ts';
import { type Payload, readPayload, writePayload } from './payload.ts';
import { expectContent, ownChildren, partsOf } from './structure.ts';
import { readTopic, writeTopic } from './topic-element.ts';

export interface Notification {
  /** The MQTT topic. Undefined if the message has no Topic. */
  topic?: string;
  payload: Payload;
  producer?: Endpoint;
  subscription?: Endpoint;
  /** The number of an ordered message. It is an attribute of the `subscription`: the schema lets no other part have it. */
  sequence?: number;
}

/** Each message gets its own copy of the namespace URIs that a batch declares once. This bounds what that adds up to. */
const MAX_GROWTH = 16;
const FREE_GROWTH_BYTES = 2 ** 20;

/** Reads a wsnt:Notify, bare or in an Envelope. One bad message refuses them all. */
export function readNotify(document: XmlElement): Notification[] {
  const notify = expectContent(document, 'Notify');
  const messages = ownChildren(notify, ['NotificationMessage']);
  if (messages.length === 0) throw new DocumentError('Notify has no NotificationMessage: add one');
  let bytesLeft = FREE_GROWTH_BYTES + MAX_GROWTH * notify.sourceLength;
  return messages.map((message) => {
    const notification = readNotificationMessage(message);
    bytesLeft -= sizeOf(notification);
    if (bytesLeft >= 0) return notification;
    throw new DocumentError(
      `the messages of Notify grow more than ${MAX_GROWTH}-fold with the namespaces that they inherit: send fewer at a time`,
    );
  });
}

export function readNotificationMessage(message: XmlElement): Notification {
  const parts = partsOf(message, 'SubscriptionReference', 'Topic', 'ProducerReference', 'Message');
  if (!parts.Message) throw new DocumentError(`${message.name} has no Message: put the payload in one`);
  const sequence = readSequence(parts.SubscriptionReference?.attribute('sequence', NS.sk));
  return {
    topic: parts.Topic && readTopic(parts.Topic),
    payload: readPayload(parts.Message),
    producer: parts.ProducerReference && readEndpoint(parts.ProducerReference),
    subscription: parts.SubscriptionReference && readEndpoint(parts.SubscriptionReference),
    ...(sequence && { sequence }),
  };
}

/** A standalone wsnt:Notify. A message that `writeNotificationMessage` has written already is taken as it is. */
export function writeNotify(notifications: readonly (Notification | Markup)[]): Markup {
  if (notifications.length === 0) throw new DocumentError('Notify needs a message: give at least one');
  const messages = notifications.map((each) => (each instanceof Markup ? each : writeNotificationMessage(each)));
  return xml`<wsnt:Notify${declare('wsnt')}>${messages}</wsnt:Notify>`;
}

/** A standalone wsnt:NotificationMessage. Whoever has called `writePayload` already can pass what that gave. */
export function writeNotificationMessage(
  { topic, payload, producer, subscription, sequence }: Notification,
  content: Markup = writePayload(payload),
): Markup {
  const numbered = sequence === undefined ? undefined : xml`${declare('sk')} sk:sequence="${String(sequence)}"`;
  return xml`
    <wsnt:NotificationMessage${declare('wsnt')}>
      ${subscription && writeEndpoint('wsnt:SubscriptionReference', subscription, numbered)}
      ${topic && writeTopic('wsnt:Topic', topic)}
      ${producer && writeEndpoint('wsnt:ProducerReference', producer)}
      <wsnt:Message>${content}</wsnt:Message>
    </wsnt:NotificationMessage>`;
}

function readSequence(text = ''): number | undefined {
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

function sizeOf({ topic = '', payload, producer, subscription }: Notification): number {
  const texts = [topic, ...(producer?.parameters ?? []), ...(subscription?.parameters ?? [])];
  return texts.reduce((sum, text) => sum + text.length, payload.bytes.length);
}
