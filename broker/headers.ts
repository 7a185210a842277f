import type { UserProperty } from '../topics/typed-properties.ts';
import { ByteReader, ByteWriter, MalformedError } from '../wire/bytes.ts';
import type { Message } from './message.ts';

export const PAYLOAD_FORMAT = 0x01;
export const CONTENT_TYPE = 0x03;
export const RESPONSE_TOPIC = 0x08;
export const CORRELATION_DATA = 0x09;
export const USER_PROPERTY = 0x26;
/** A property's identifier, and the length of its first text. */
const HEAD_BYTES = 3;

/** What a message says of itself, in the MQTT 5 properties that it carries. */
export interface Headers {
  isText?: boolean;
  contentType?: string;
  responseTopic?: string;
  correlationId?: string;
  userProperties?: UserProperty[];
}

/** Each property whole, for those that must pass on byte for byte. */
export function splitProperties({ buffer, propertiesStart, payloadStart }: Message): Buffer[] {
  const reader = new ByteReader(buffer, propertiesStart, payloadStart);
  const properties: Buffer[] = [];
  try {
    while (!reader.done) {
      const start = reader.offset;
      const property = reader.byte();
      reader.skip(property === PAYLOAD_FORMAT ? 1 : reader.uint16());
      if (property === USER_PROPERTY) reader.skip(reader.uint16());
      properties.push(buffer.subarray(start, reader.offset));
    }
  } catch (error) {
    // Properties are checked at their origin only, and a faulty one must not end this broker.
    if (!(error instanceof MalformedError)) throw error;
  }
  return properties;
}

export function readHeaders(message: Message): Headers {
  const userProperties: UserProperty[] = [];
  const headers: Headers = { userProperties };
  for (const property of splitProperties(message)) {
    const identifier = property[0];
    if (identifier === USER_PROPERTY) userProperties.push(pairIn(property));
    else if (identifier === PAYLOAD_FORMAT) headers.isText = property[1] === 1;
    else if (identifier === CONTENT_TYPE) headers.contentType = textIn(property);
    else if (identifier === RESPONSE_TOPIC) headers.responseTopic = textIn(property);
    else if (identifier === CORRELATION_DATA) headers.correlationId = textIn(property);
  }
  return headers;
}

/** For a property that is one text. */
export function textIn(property: Buffer): string {
  return property.toString('utf8', HEAD_BYTES);
}

function pairIn(property: Buffer): UserProperty {
  const nameEnd = HEAD_BYTES + property.readUInt16BE(1);
  return [property.toString('utf8', HEAD_BYTES, nameEnd), property.toString('utf8', nameEnd + 2)];
}

/** The first of that name. */
export function userPropertyOf({ userProperties }: Headers, name: string): string | undefined {
  return userProperties?.find(([other]) => other === name)?.[1];
}

/** A user property up to the length of its value. */
export function userPropertyHead(name: string): Buffer {
  return writeHeaders({ userProperties: [[name, '']] }).subarray(0, -2);
}

/** Gives a function that finds the value in a property, if that is a user property of this name. */
export function userPropertyReader(name: string): (property: Buffer) => string | undefined {
  const head = userPropertyHead(name);
  return (property) =>
    property.length > head.length && head.compare(property, 0, head.length) === 0
      ? property.toString('utf8', head.length + 2)
      : undefined;
}

/** Each text must fit MQTT's 65,535 bytes. */
export function writeHeaders({ isText, contentType, responseTopic, correlationId, userProperties }: Headers): Buffer {
  const out = new ByteWriter();
  const write = (property: number, ...texts: string[]): void => {
    out.byte(property);
    for (const text of texts) {
      out.uint16(Buffer.byteLength(text));
      out.bytes(Buffer.from(text));
    }
  };
  if (isText) out.bytes(Buffer.of(PAYLOAD_FORMAT, 1));
  if (contentType !== undefined) write(CONTENT_TYPE, contentType);
  if (responseTopic !== undefined) write(RESPONSE_TOPIC, responseTopic);
  if (correlationId !== undefined) write(CORRELATION_DATA, correlationId);
  for (const pair of userProperties ?? []) write(USER_PROPERTY, ...pair);
  return out.take();
}
