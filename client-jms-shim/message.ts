import { isUtf8 } from 'node:buffer';
import { MessageFormatError } from './errors.ts';
import type { Topic } from './topic.ts';

/** `type` is what the sender declared. Either type can be read as `text` and as `bytes`. */
export type Message = TextMessage | BytesMessage;

export class TextMessage {
  readonly type = 'text';
  readonly text: string;
  /** Where the message arrived. Not set on one that is made to be sent. */
  readonly destination: Topic | undefined;

  constructor(text: string, destination?: Topic) {
    if (typeof text !== 'string' || /\p{Cs}/u.test(text)) {
      throw new MessageFormatError('the body of a text message is not a string of valid Unicode: send it as bytes');
    }
    this.text = text;
    this.destination = destination;
  }

  /** The text in UTF-8. */
  get bytes(): Uint8Array {
    return new TextEncoder().encode(this.text);
  }
}

export class BytesMessage {
  readonly type = 'bytes';
  readonly bytes: Uint8Array;
  /** Where the message arrived. Not set on one that is made to be sent. */
  readonly destination: Topic | undefined;

  constructor(bytes: Uint8Array, destination?: Topic) {
    if (!(bytes instanceof Uint8Array)) {
      throw new MessageFormatError('cannot make a message of this body: give a string, a Uint8Array or a Buffer');
    }
    this.bytes = bytes;
    this.destination = destination;
  }

  /** The bytes read as UTF-8. Most plain MQTT clients send text without saying that it is text. */
  get text(): string {
    if (!isUtf8(this.bytes)) throw new MessageFormatError('the body of the message is not UTF-8: read its bytes');
    return new TextDecoder('utf-8', { ignoreBOM: true }).decode(this.bytes);
  }
}

export function asMessage(body: Message | string | Uint8Array): Message {
  if (body instanceof TextMessage || body instanceof BytesMessage) return body;
  return typeof body === 'string' ? new TextMessage(body) : new BytesMessage(body);
}
