import * as documents from '../../topics/documents/index.ts';
import { decode } from '../message/decode.ts';
import { payloadOf, producerOf } from '../message/labels.ts';
import { asMessage, type Message } from '../message/message.ts';
import { asTopic, Topic } from '../topic.ts';
import { readDocument, type WriteOptions, writeDocument, type XmlDocument } from './document.ts';

/** A WS-Addressing endpoint: its address, and any reference parameters, each an XML element. */
export type EndpointReference = documents.Endpoint;

/** What a NotificationMessage has beside its payload. */
export interface Notified {
  readonly destination: Topic | undefined;
  readonly producerReference: EndpointReference | undefined;
  readonly subscriptionReference: EndpointReference | undefined;
  /** The number of an ordered message. A document has a place for it only with a `subscriptionReference`. */
  readonly sequence: number | undefined;
}

export type NotifiedMessage = Message & Notified;

/** Where the WS-Notification door publishes a message that has no Topic. */
export const NO_TOPIC = Topic.fromMqtt(documents.NO_TOPIC);

/** The messages of a wsnt:Notify, with the bodies that a consumer would get. */
export function readNotify(document: XmlDocument): NotifiedMessage[] {
  return readDocument(document, documents.readNotify).map((notification) => {
    const { topic, payload, producer, subscription, sequence } = notification;
    const { bytes, contentType, isText } = payload;
    const userProperties = Object.fromEntries(documents.userPropertiesOf(notification));
    const properties = { contentType, payloadFormatIndicator: isText, userProperties };
    return Object.assign(decode({ payload: bytes, properties }), {
      destination: topic === undefined ? undefined : Topic.fromMqtt(topic),
      producerReference: producer,
      subscriptionReference: subscription,
      sequence,
    });
  });
}

type Writable = Message & Partial<Notified>;

/** A wsnt:Notify of these messages, as the door would push them. One that has no `destination` gets no Topic. */
export function writeNotify(messages: Writable | readonly Writable[], options: WriteOptions = {}): string {
  return writeDocument('writeNotify', options, () => documents.writeNotify([messages].flat().map(notificationOf)));
}

function notificationOf(message: Writable): documents.Notification {
  const { destination = NO_TOPIC, producerReference, subscriptionReference, sequence } = message;
  const topic = asTopic(destination);
  return {
    topic: topic.equals(NO_TOPIC) ? undefined : topic.mqttTopic,
    payload: payloadOf(asMessage(message)),
    producer: producerReference ?? documents.endpointFromJson(producerOf(message)),
    subscription: subscriptionReference,
    sequence,
  };
}
