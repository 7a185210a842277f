import { isUtf8 } from 'node:buffer';
import { Header } from '../../../topics/extensions.ts';
import { isTopic } from '../../../topics/filters.ts';
import { ByteReader, MalformedError, NO_BYTES } from '../../../wire/bytes.ts';
import { CONTENT_TYPE, CORRELATION_DATA, PAYLOAD_FORMAT, RESPONSE_TOPIC, USER_PROPERTY } from '../../headers.ts';
import { TRAIL } from '../bridges/trail.ts';
import { SUBSCRIPTION_IDENTIFIER } from '../subscription.ts';
import { Reason, Violation } from './codes.ts';
import { type Instructions, instructionAt } from './instructions.ts';

// Checks the MQTT 5 properties that a client sends, and takes off a message those that are meant for the broker.

export const MESSAGE_EXPIRY = 0x02;
const WILL_DELAY = 0x18;
export const TOPIC_ALIAS = 0x23;

/** Just under what would be sent on as one second. */
const INSTANT_MS = 499;

/** Where a client may put properties. */
export type Place = 'connect' | 'will' | 'publish' | 'acknowledgement' | 'subscribe' | 'unsubscribe' | 'disconnect';

/** Passes over a value, and gives it if it is a number. */
type Read = (reader: ByteReader) => number | undefined;

const uint16 = (reader: ByteReader): number => reader.uint16();
const uint32 = (reader: ByteReader): number => reader.buffer.readUInt32BE(reader.skip(4));
const binary: Read = (reader) => void reader.skip(reader.uint16());
const text: Read = (reader) => void skipText(reader);

function within(least: number, most: number, read: (reader: ByteReader) => number): Read {
  return (reader) => {
    const value = read(reader);
    if (value < least || value > most) throw new Violation(Reason.protocolError, `a property cannot be ${value}`);
    return value;
  };
}

const flag = within(0, 1, (reader) => reader.byte());

const topic: Read = (reader) => {
  if (isTopic(reader.buffer.toString('utf8', skipText(reader), reader.offset))) return undefined;
  throw new Violation(Reason.protocolError, 'the response topic is empty or has a wildcard');
};

const MESSAGE: Place[] = ['publish', 'will'];

const PROPERTIES = new Map<number, [name: string, read: Read, places: Place[]]>([
  [PAYLOAD_FORMAT, ['payload format', flag, MESSAGE]],
  [MESSAGE_EXPIRY, ['message expiry', uint32, MESSAGE]],
  [CONTENT_TYPE, ['content type', text, MESSAGE]],
  [RESPONSE_TOPIC, ['response topic', topic, MESSAGE]],
  [CORRELATION_DATA, ['correlation data', binary, MESSAGE]],
  [SUBSCRIPTION_IDENTIFIER, ['subscription identifier', within(1, 2 ** 28 - 1, (r) => r.varint()), ['subscribe']]],
  [0x11, ['session expiry', uint32, ['connect', 'disconnect']]],
  [0x15, ['authentication method', text, ['connect']]],
  [0x16, ['authentication data', binary, ['connect']]],
  [0x17, ['request for problem information', flag, ['connect']]],
  [WILL_DELAY, ['will delay', uint32, ['will']]],
  [0x19, ['request for response information', flag, ['connect']]],
  [0x1f, ['reason string', text, ['acknowledgement', 'disconnect']]],
  [0x21, ['receive maximum', within(1, 65_535, uint16), ['connect']]],
  [0x22, ['topic alias maximum', uint16, ['connect']]],
  [TOPIC_ALIAS, ['topic alias', uint16, ['publish']]],
  [0x27, ['maximum packet size', within(1, 2 ** 32, uint32), ['connect']]],
]);

/** The properties of a message that are meant for the broker, and the others without them. */
export class Sorted {
  expiryS: number | undefined;
  alias: number | undefined;
  willDelayS: number | undefined;
  instructions: Instructions | undefined;
  passed = NO_BYTES;
}

/**
 * Checks the properties that `reader` spans. Those of a message reach subscribers byte for byte, so a bad one would
 * close their connections, not the publisher's. Undefined if all of them can be passed on.
 */
export function sortProperties(reader: ByteReader, place: Place): Sorted | undefined {
  const { buffer } = reader;
  const seen: number[] = [];
  let sorted: Sorted | undefined;
  let passedFrom = reader.offset;
  const passed: Buffer[] = [];
  while (!reader.done) {
    const start = reader.offset;
    const property = reader.byte();
    if (property === USER_PROPERTY) {
      const nameStart = skipText(reader);
      const name = place === 'publish' ? instructionAt(buffer, nameStart, reader.offset) : undefined;
      const valueStart = skipText(reader);
      if (name === undefined) continue;
      sorted ??= new Sorted();
      sorted.instructions ??= new Map();
      if (!sorted.instructions.has(name))
        sorted.instructions.set(name, buffer.toString('utf8', valueStart, reader.offset));
      if (name === Header.priority || name === TRAIL) continue;
    } else {
      const value = readOnce(reader, property, place, seen);
      if (property !== MESSAGE_EXPIRY && property !== TOPIC_ALIAS && property !== WILL_DELAY) continue;
      sorted ??= new Sorted();
      if (property === MESSAGE_EXPIRY) sorted.expiryS = value;
      else if (property === TOPIC_ALIAS) sorted.alias = value;
      else sorted.willDelayS = value;
    }
    if (start > passedFrom) passed.push(buffer.subarray(passedFrom, start));
    passedFrom = reader.offset;
  }
  if (!sorted) return undefined;
  if (reader.end > passedFrom) passed.push(buffer.subarray(passedFrom, reader.end));
  sorted.passed = passed.length > 1 ? Buffer.concat(passed) : (passed[0] ?? NO_BYTES);
  return sorted;
}

function readOnce(reader: ByteReader, property: number, place: Place, seen: number[]): number | undefined {
  const [name, read, places] = PROPERTIES.get(property) ?? [`property ${property}`];
  if (!read || !places?.includes(place)) {
    const reason =
      property === SUBSCRIPTION_IDENTIFIER && place === 'publish' ? Reason.protocolError : Reason.malformedPacket;
    throw new Violation(reason, `its ${place} cannot have a ${name}`);
  }
  if (seen.includes(property)) throw new Violation(Reason.protocolError, `the ${name} is there twice`);
  seen.push(property);
  return read(reader);
}

/** Checks and passes over a list of properties with its length, and gives it without that. */
export function readProperties(reader: ByteReader, place: Place): Sorted {
  const properties = reader.bytes(reader.varint());
  return sortProperties(new ByteReader(properties), place) ?? Object.assign(new Sorted(), { passed: properties });
}

/** How long a message lives, or 0 for ever. An interval of 0 leaves just the time to hand it to those who are there. */
export function lifeMsOf(sorted: Sorted | undefined): number {
  const expiryS = sorted?.expiryS;
  return expiryS === undefined ? 0 : Math.max(expiryS * 1000, INSTANT_MS);
}

/** Passes over a string [MQTT-1.5.4-1, MQTT-1.5.4-2], and gives the offset of its first byte. */
export function skipText(reader: ByteReader): number {
  const { buffer } = reader;
  const start = reader.skip(reader.uint16());
  let bits = 0;
  for (let at = start; at < reader.offset; at++) {
    if (buffer[at] === 0) throw new MalformedError('a string holds a null character');
    bits |= buffer[at] as number;
  }
  if (bits > 127 && !isUtf8(buffer.subarray(start, reader.offset))) throw new MalformedError('a string is not UTF-8');
  return start;
}
