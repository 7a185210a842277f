import type { IPublishPacket } from 'mqtt-packet';

/** A message as MQTT 5 carries it. The payload is the bare body, so that plain clients take part. */
export interface Publication {
  topic: string;
  payload: Buffer;
  qos: 0 | 1;
  properties: NonNullable<IPublishPacket['properties']>;
}

/** One that has come from a broker. */
export interface Incoming extends Publication {
  /** At QoS 1. */
  packetId: number | undefined;
  /** MQTT's DUP flag. */
  resent: boolean;
}

/** Roughly what the objects around a message take, so that empty ones fill a buffer too. */
const OVERHEAD_BYTES = 256;
/** An identifier and two lengths. */
const USER_PROPERTY_BYTES = 5;

/** Never less than the size of the packet. */
export function bufferedBytes({ topic, payload, properties }: Publication): number {
  const { contentType = '', responseTopic = '', correlationData = '', userProperties = {} } = properties;
  let bytes = OVERHEAD_BYTES + payload.length + correlationData.length;
  bytes += Buffer.byteLength(topic + contentType + responseTopic);
  for (const [name, texts] of Object.entries(userProperties)) {
    const nameBytes = USER_PROPERTY_BYTES + Buffer.byteLength(name);
    for (const text of Array.isArray(texts) ? texts : [texts]) bytes += nameBytes + Buffer.byteLength(text);
  }
  return bytes;
}

/** Copies the bytes, so that a message does not keep a socket's whole read buffer alive. */
export function incomingOf({ topic, payload, qos, properties = {}, messageId, dup }: IPublishPacket): Incoming {
  if (properties.correlationData) properties.correlationData = Buffer.from(properties.correlationData);
  const packetId = qos === 0 ? undefined : messageId;
  return { topic, payload: Buffer.from(payload), qos: qos === 0 ? 0 : 1, properties, packetId, resent: dup };
}

export function correlationOf({ properties }: Publication): string | undefined {
  return properties.correlationData?.toString();
}

/** Undefined if the payload is not JSON. */
export function jsonIn(payload: Buffer): unknown {
  try {
    return JSON.parse(payload.toString());
  } catch {
    return undefined;
  }
}
