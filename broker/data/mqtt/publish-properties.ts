import { isUtf8 } from 'node:buffer';
import { isTopic } from '../../../topics/filters.ts';
import { type ByteReader, ByteWriter, MalformedError } from '../../../wire/bytes.ts';
import { SUBSCRIPTION_IDENTIFIER } from '../subscription.ts';
import { Reason, Violation } from './codes.ts';

const PAYLOAD_FORMAT = 0x01;
export const MESSAGE_EXPIRY = 0x02;
const CONTENT_TYPE = 0x03;
const RESPONSE_TOPIC = 0x08;
const CORRELATION_DATA = 0x09;
export const WILL_DELAY = 0x18;
export const TOPIC_ALIAS = 0x23;
const USER_PROPERTY = 0x26;

/** The properties that are meant for the broker, and the others without them. */
export interface Sorted {
  values: Map<number, number>;
  passed: Buffer;
}

/**
 * Checks the properties of a PUBLISH or a will, each of which may have one `own`. They reach subscribers byte for
 * byte, so a bad one would close their connections, not the publisher's. Undefined if all are to be passed on.
 */
export function sortProperties(reader: ByteReader, own: typeof TOPIC_ALIAS | typeof WILL_DELAY): Sorted | undefined {
  const { buffer } = reader;
  let taken: { values: Sorted['values']; out: ByteWriter } | undefined;
  let passedFrom = reader.offset;
  let seen = 0;
  while (!reader.done) {
    const start = reader.offset;
    const property = reader.byte();
    if (property === MESSAGE_EXPIRY || property === own) {
      taken ??= { values: new Map(), out: new ByteWriter() };
      taken.values.set(property, property === TOPIC_ALIAS ? reader.uint16() : buffer.readUInt32BE(reader.skip(4)));
      taken.out.bytes(buffer, passedFrom, start);
      passedFrom = reader.offset;
    } else checkPassed(property, reader);
    const bit = property === own ? 1 : 1 << property;
    if (property === USER_PROPERTY) continue;
    if (seen & bit) throw new Violation(Reason.protocolError, `property ${property} is there twice`);
    seen |= bit;
  }
  taken?.out.bytes(buffer, passedFrom, reader.end);
  return taken && { values: taken.values, passed: taken.out.take() };
}

function checkPassed(property: number, reader: ByteReader): void {
  switch (property) {
    case USER_PROPERTY:
      skipText(reader);
      skipText(reader);
      break;
    case PAYLOAD_FORMAT:
      if (reader.byte() > 1) throw new MalformedError('the payload format is neither 0 nor 1');
      break;
    case CONTENT_TYPE:
      skipText(reader);
      break;
    case RESPONSE_TOPIC:
      if (!isTopic(reader.buffer.toString('utf8', skipText(reader), reader.offset))) {
        throw new Violation(Reason.protocolError, 'the response topic is empty or has a wildcard');
      }
      break;
    case CORRELATION_DATA:
      reader.skip(reader.uint16());
      break;
    case SUBSCRIPTION_IDENTIFIER:
      throw new Violation(Reason.protocolError, "a client's message cannot have a subscription identifier");
    default:
      throw new MalformedError(`a client's message cannot have property ${property}`);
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
