import { isUtf8 } from 'node:buffer';
import type { IPublishPacket } from 'mqtt';
import { BytesMessage, type Message, TextMessage } from './message.ts';
import type { Topic } from './topic.ts';

/** A message as MQTT 5 carries it. The payload is the bare body, so that plain clients take part. */
export interface Publication {
  topic: string;
  payload: Buffer;
  properties: IPublishPacket['properties'];
}

/** Roughly what the objects around a body take, so that empty messages fill a buffer too. */
const OVERHEAD_BYTES = 256;

export function bufferedBytes({ payload }: Publication): number {
  return payload.length + OVERHEAD_BYTES;
}

/** Copies the body, so the sender may reuse its bytes at once. */
export function encode(message: Message, destination: Topic): Publication {
  const topic = destination.mqttTopic;
  if (message.type === 'text') {
    const properties = { payloadFormatIndicator: true, contentType: 'text/plain; charset=utf-8' };
    return { topic, payload: Buffer.from(message.text), properties };
  }
  return { topic, payload: Buffer.from(message.bytes), properties: { contentType: 'application/octet-stream' } };
}

/** Copies the body, so consumers share no bytes, and none keeps a socket's whole read buffer alive. */
export function decode({ payload, properties }: Publication, destination: Topic): Message {
  return properties?.payloadFormatIndicator && isUtf8(payload)
    ? new TextMessage(payload.toString(), destination)
    : new BytesMessage(new Uint8Array(payload), destination);
}
