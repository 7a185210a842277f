import type { TopicNames } from '../../../topics/topic-names.ts';
import { type ByteReader, type ByteWriter, MalformedError, varintBytes } from '../../../wire/bytes.ts';
import type { Message, Qos } from '../../message.ts';
import { PUBLISH, PUBREL, Reason, type Version } from './codes.ts';
import { checkPublishProperties } from './publish-properties.ts';

// PUBLISH and its acknowledgements are read in place and written directly: packet objects cost ten times as much.

const DUP = 8;
export const RETAIN = 1;

/** Points `message` at the PUBLISH whose body `reader` spans, and gives its packet id. */
export function readPublish(
  header: number,
  reader: ByteReader,
  version: Version,
  names: TopicNames,
  message: Message,
): number {
  const qos = (header >> 1) & 3;
  if (qos === 3) throw new MalformedError('a PUBLISH has QoS 3');
  if (qos === 0 && header & DUP) throw new MalformedError('a PUBLISH at QoS 0 is marked as a duplicate');
  message.qos = qos as Qos;
  message.readTopic(reader, names);
  const packetId = qos === 0 ? 0 : readPacketId(reader);
  message.propertiesStart = reader.skip(version === 5 ? reader.varint() : 0);
  message.payloadStart = reader.offset;
  message.end = reader.end;
  if (message.payloadStart > message.propertiesStart) checkPublishProperties(message);
  return packetId;
}

/** The length of the PUBLISH, after its fixed header. */
export function publishBodyBytes(message: Message, qos: Qos, version: Version): number {
  const propertyBytes = message.payloadStart - message.propertiesStart;
  const rest = message.end - message.payloadStart + (version === 5 ? varintBytes(propertyBytes) + propertyBytes : 0);
  return message.topicEnd - message.topicStart + (qos === 0 ? 0 : 2) + rest;
}

/** Writes all of a PUBLISH but its payload. */
export function writePublishHead(
  out: ByteWriter,
  message: Message,
  qos: Qos,
  packetId: number,
  duplicate: boolean,
  version: Version,
): void {
  out.byte((PUBLISH << 4) | (duplicate ? DUP : 0) | (qos << 1));
  out.varint(publishBodyBytes(message, qos, version));
  out.bytes(message.buffer, message.topicStart, message.topicEnd);
  if (qos > 0) out.uint16(packetId);
  if (version !== 5) return;
  out.varint(message.payloadStart - message.propertiesStart);
  out.bytes(message.buffer, message.propertiesStart, message.payloadStart);
}

/** Gives the packet id of a PUBACK, PUBREC, PUBREL or PUBCOMP. `readReason` goes on from there. */
export function readAcknowledgement(header: number, reader: ByteReader): number {
  if ((header & 15) !== flagsOf(header >> 4)) throw new MalformedError('an acknowledgement has wrong flags');
  return readPacketId(reader);
}

export function readReason(reader: ByteReader, version: Version): number {
  const reason = version === 5 && !reader.done ? reader.byte() : Reason.success;
  if (version === 5 && !reader.done) reader.skip(reader.varint());
  if (!reader.done) throw new MalformedError('an acknowledgement is too long');
  return reason;
}

export function writeAcknowledgement(
  out: ByteWriter,
  type: number,
  packetId: number,
  reason: number,
  version: Version,
): void {
  const explained = version === 5 && reason !== Reason.success;
  out.byte((type << 4) | flagsOf(type));
  out.byte(explained ? 3 : 2);
  out.uint16(packetId);
  if (explained) out.byte(reason);
}

function flagsOf(type: number): number {
  return type === PUBREL ? 2 : 0;
}

function readPacketId(reader: ByteReader): number {
  const packetId = reader.uint16();
  if (packetId === 0) throw new MalformedError('a packet id is 0');
  return packetId;
}
