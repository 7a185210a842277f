import { isUtf8 } from 'node:buffer';
import { checkOptions } from '../checks.ts';
import { MessageFormatError } from '../errors.ts';
import type { SendOptions, SendReceipt } from '../sending/producer.ts';
import type { Topic } from '../topic.ts';
import { type Field, type Fields, writeMap, writeObject, writeStream } from './json.ts';

export type PropertyValue = boolean | bigint | number | string;

/** What a sender may say of a message, besides its body. */
export interface MessageHeaders {
  /** Selectors see these. One that is `undefined` is left out. */
  properties?: Record<string, PropertyValue | undefined>;
  /** It arrives as a string if it is UTF-8. */
  correlationId?: string | Uint8Array;
  replyTo?: Topic;
  jmsType?: string;
  /** By default, that of the message's type. Receivers tell the type by it. */
  contentType?: string;
}

export const HEADERS = ['properties', 'correlationId', 'replyTo', 'jmsType', 'contentType'] as const;

/** Every type can be read as `text` and as `bytes`, which give the payload that plain MQTT clients see. */
export type Message = TextMessage | BytesMessage | MapMessage | StreamMessage | ObjectMessage;

/** A string is sent as a text message, and bytes as a bytes message. */
export type Body = Message | string | Uint8Array;

/** What a message has once it is received. Times are milliseconds since 1970, by the sender's clock. */
export interface Arrival {
  readonly destination: Topic;
  /** Plain MQTT clients set no id and no times. */
  readonly messageId: string | undefined;
  readonly timestamp: number | undefined;
  readonly expiration: number | undefined;
  readonly deliveryTime: number | undefined;
  readonly priority: number;
  readonly persistent: boolean;
  /** Its number, if its topic is under `$ordered/`. Every subscriber sees the same. */
  readonly sequence: number | undefined;
  /** 1 the first time. */
  readonly deliveryCount: number;
  readonly redelivered: boolean;
  /** In a `client` session, acknowledges all that it has received; in `auto` and `dups-ok`, this message, early. */
  acknowledge(): Promise<void>;
  /** Sends an answer to `replyTo`, with this message's correlation id, through the session that received it. */
  reply(body: Body, options?: Omit<SendOptions, 'topic'>): Promise<SendReceipt>;
}

export type ReceivedMessage = Message & Arrival;

abstract class BaseMessage implements MessageHeaders {
  properties: Record<string, PropertyValue | undefined>;
  correlationId: string | Uint8Array | undefined;
  replyTo: Topic | undefined;
  jmsType: string | undefined;
  contentType: string | undefined;

  constructor(headers: MessageHeaders = {}) {
    checkOptions('a message', headers, HEADERS);
    const { properties, correlationId, replyTo, jmsType, contentType } = headers;
    this.properties = { ...properties };
    this.correlationId = correlationId;
    this.replyTo = replyTo;
    this.jmsType = jmsType;
    this.contentType = contentType;
  }
}

/** Its payload is fixed when it is made. */
abstract class Utf8Message extends BaseMessage {
  readonly text: string;

  constructor(text: string, headers: MessageHeaders | undefined) {
    super(headers);
    this.text = text;
  }

  get bytes(): Uint8Array {
    return new TextEncoder().encode(this.text);
  }
}

export class TextMessage extends Utf8Message {
  readonly type = 'text';

  constructor(text: string, headers?: MessageHeaders) {
    if (typeof text !== 'string' || /\p{Cs}/u.test(text)) {
      throw new MessageFormatError('the body of a text message is not a string of valid Unicode: send it as bytes');
    }
    super(text, headers);
  }
}

export class BytesMessage extends BaseMessage {
  readonly type = 'bytes';
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array, headers?: MessageHeaders) {
    if (!(bytes instanceof Uint8Array)) {
      const cure = 'give a string, a Uint8Array, or a message such as createObjectMessage makes';
      throw new MessageFormatError(`cannot make a message of this body: ${cure}`);
    }
    super(headers);
    this.bytes = bytes;
  }

  /** The bytes read as UTF-8. Most plain MQTT clients send text without saying that it is text. */
  get text(): string {
    if (!isUtf8(this.bytes)) throw new MessageFormatError('the body of the message is not UTF-8: read its bytes');
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(this.bytes);
  }
}

// A received message is given the `text` that it came as, so that it is read and forwarded unchanged.

export class MapMessage extends Utf8Message {
  readonly type = 'map';
  readonly map: Fields;

  constructor(map: Fields, headers?: MessageHeaders, text = writeMap(map)) {
    super(text, headers);
    this.map = Object.freeze({ ...map });
  }
}

export class StreamMessage extends Utf8Message {
  readonly type = 'stream';
  readonly values: readonly Field[];

  constructor(values: readonly Field[], headers?: MessageHeaders, text = writeStream(values)) {
    super(text, headers);
    this.values = Object.freeze([...values]);
  }
}

export class ObjectMessage extends Utf8Message {
  readonly type = 'object';
  readonly object: unknown;

  constructor(object: unknown, headers?: MessageHeaders, text = writeObject(object)) {
    super(text, headers);
    this.object = object;
  }
}

export const CONTENT_TYPES = {
  text: 'text/plain; charset=utf-8',
  bytes: 'application/octet-stream',
  object: 'application/json',
  map: 'application/vnd.skerry.map+json',
  stream: 'application/vnd.skerry.stream+json',
} as const satisfies Record<Message['type'], string>;

export function asMessage(body: Body): Message {
  if (body instanceof BaseMessage) return body;
  return typeof body === 'string' ? new TextMessage(body) : new BytesMessage(body);
}
