import { ByteReader, MalformedError } from '../../../wire/bytes.ts';
import { CONNECT, DISCONNECT, PINGREQ, Reason, SUBSCRIBE, UNSUBSCRIBE, type Version, Violation } from './codes.ts';
import { type Place, readProperties, type Sorted, skipText } from './properties.ts';

// mqtt-packet passes over trailing bytes, text that is not UTF-8, and properties that are repeated or out of place.
// The specification wants those refused, so a packet's fields are walked once more.

/** A packet is handled in one step, and so many take about half a second. */
const MAX_FILTERS = 100_000;
const MAX_PROPERTIES_BYTES = 2 ** 20;

const HAS_WILL = 0x04;
const HAS_PASSWORD = 0x40;
const HAS_USERNAME = 0x80;

/** Gives the will's properties as they came, since mqtt-packet loses their order [MQTT-3.1.3-10]. */
export function checkConnect(packet: Buffer, version: Version): Sorted | undefined {
  const reader = bodyOf(packet);
  skipText(reader);
  const flags = reader.bytes(4)[1] as number;
  if (version === 5) readProperties(reader, 'connect');
  skipText(reader);
  const will = flags & HAS_WILL && version === 5 ? readProperties(reader, 'will') : undefined;
  if (flags & HAS_WILL) {
    skipText(reader);
    reader.skip(reader.uint16());
  }
  if (flags & HAS_USERNAME) skipText(reader);
  if (flags & HAS_PASSWORD) reader.skip(reader.uint16());
  checkEnd(reader, CONNECT);
  return will;
}

export function checkRequest(packet: Buffer, version: Version): void {
  const type = (packet[0] as number) >> 4;
  const reader = bodyOf(packet);
  if (type === SUBSCRIBE || type === UNSUBSCRIBE) {
    reader.skip(2);
    if (version === 5) checkProperties(reader, type === SUBSCRIBE ? 'subscribe' : 'unsubscribe');
    for (let count = 1; !reader.done; count++) {
      if (count > MAX_FILTERS) throw new Violation(Reason.quotaExceeded, `it sent over ${MAX_FILTERS} filters at once`);
      skipText(reader);
      if (type === SUBSCRIBE) reader.skip(1);
    }
  } else if (type === DISCONNECT && version === 5 && !reader.done) {
    reader.skip(1);
    if (!reader.done) checkProperties(reader, 'disconnect');
  }
  if (type === PINGREQ || type === DISCONNECT) checkEnd(reader, type);
}

function checkProperties(reader: ByteReader, place: Place): void {
  const start = reader.offset;
  if (reader.varint() > MAX_PROPERTIES_BYTES)
    throw new Violation(Reason.packetTooLarge, 'it sent over 1 MiB of properties');
  reader.offset = start;
  readProperties(reader, place);
}

function bodyOf(packet: Buffer): ByteReader {
  const reader = new ByteReader(packet, 1);
  reader.varint();
  return reader;
}

function checkEnd(reader: ByteReader, type: number): void {
  if (!reader.done) throw new MalformedError(`a packet of type ${type} goes on after its last field`);
}
