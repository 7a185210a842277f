import { isUtf8 } from 'node:buffer';
import { isTopic } from '../../../topics/filters.ts';
import { ByteReader, MalformedError } from '../../../wire/bytes.ts';
import type { Message } from '../../message.ts';
import { Reason, Violation } from './codes.ts';

const PAYLOAD_FORMAT = 0x01;
const MESSAGE_EXPIRY = 0x02;
const CONTENT_TYPE = 0x03;
const RESPONSE_TOPIC = 0x08;
const CORRELATION_DATA = 0x09;
const TOPIC_ALIAS = 0x23;
const USER_PROPERTY = 0x26;

/** Properties reach subscribers byte for byte, so a bad one would close their connections, not the publisher's. */
export function checkPublishProperties({ buffer, propertiesStart, payloadStart }: Message): void {
  const reader = new ByteReader(buffer, propertiesStart, payloadStart);
  let seen = 0;
  while (!reader.done) {
    const property = reader.byte();
    switch (property) {
      case USER_PROPERTY:
        skipText(reader);
        skipText(reader);
        continue;
      case PAYLOAD_FORMAT:
        if (reader.byte() > 1) throw new MalformedError('the payload format is neither 0 nor 1');
        break;
      case MESSAGE_EXPIRY:
        reader.skip(4);
        break;
      case CONTENT_TYPE:
        skipText(reader);
        break;
      case RESPONSE_TOPIC:
        if (!isTopic(buffer.toString('utf8', skipText(reader), reader.offset))) {
          throw new Violation(Reason.protocolError, 'the response topic is empty or has a wildcard');
        }
        break;
      case CORRELATION_DATA:
        reader.skip(reader.uint16());
        break;
      case TOPIC_ALIAS:
        throw new Violation(Reason.topicAliasInvalid, 'it uses a topic alias, and none was offered');
      default:
        throw new MalformedError(`a client's PUBLISH cannot have property ${property}`);
    }
    if (seen & (1 << property)) throw new Violation(Reason.protocolError, `property ${property} is there twice`);
    seen |= 1 << property;
  }
}

/** Passes over a string [MQTT-1.5.4-1, MQTT-1.5.4-2], and gives the offset of its first byte. */
function skipText(reader: ByteReader): number {
  const { buffer } = reader;
  const start = reader.skip(reader.uint16());
  let bits = 0;
  for (let at = start; at < reader.offset; at++) {
    if (buffer[at] === 0) throw new MalformedError('a property holds a null character');
    bits |= buffer[at] as number;
  }
  if (bits > 127 && !isUtf8(buffer.subarray(start, reader.offset))) throw new MalformedError('a property is not UTF-8');
  return start;
}
