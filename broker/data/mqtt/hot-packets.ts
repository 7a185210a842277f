import { ByteReader, type ByteWriter, MalformedError, NO_BYTES, varintBytes } from '../../../wire/bytes.ts';
import type { Context } from '../../context.ts';
import type { Message, Qos } from '../../message.ts';
import { ClientAliases } from './aliases.ts';
import { PUBLISH, PUBREC, PUBREL, Reason, type Version, Violation } from './codes.ts';
import type { Instructions } from './instructions.ts';
import { lifeMsOf, MESSAGE_EXPIRY, readProperties, sortProperties, TOPIC_ALIAS } from './properties.ts';

// PUBLISH and its acknowledgements are read in place and written directly: packet objects cost ten times as much.

export const DUP = 8;
const RETAIN = 1;

// Beside success, the reasons that PUBACK and PUBREC may give, and those of PUBREL and PUBCOMP.
const RECEIPT_REASONS = [0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99];
const RELEASE_REASONS = [0x92];

/** What reading a client's PUBLISH depends on. */
export interface Source extends Pick<Context, 'topics'> {
  calendar: { readonly nowMs: number };
  version: Version;
  /** Undefined until the client gives one. */
  aliases: Pick<ClientAliases, 'resolve'> | undefined;
  /** Of the PUBLISH that was read last. */
  instructions: Instructions | undefined;
}

/** What a PUBLISH has beyond its message. */
export interface Head {
  version: Version;
  qos: Qos;
  packetId: number;
  duplicate: boolean;
  /** 0 is none. */
  alias: number;
  /** The client knows the alias, so the topic is left out. */
  nameless: boolean;
  /** What is left of the message's expiry, if it has one. */
  expiryS: number | undefined;
}

/** Points `message` at the PUBLISH whose body `reader` spans, and gives its packet id. */
export function readPublish(header: number, reader: ByteReader, source: Source, message: Message): number {
  const { buffer, offset } = reader;
  const qos = (header >> 1) & 3;
  if (qos === 3) throw new MalformedError('a PUBLISH has QoS 3');
  if (qos === 0 && header & DUP) throw new MalformedError('a PUBLISH at QoS 0 is marked as a duplicate');
  const nameless = source.version === 5 && buffer[offset] === 0 && buffer[offset + 1] === 0;
  if (nameless) reader.skip(2);
  else message.readTopic(reader, source.topics);
  const packetId = qos === 0 ? 0 : readPacketId(reader);
  message.clearNotes();
  message.expedited = false;
  message.delayMs = 0;
  source.instructions = undefined;
  message.propertiesStart = reader.skip(source.version === 5 ? reader.varint() : 0);
  message.payloadStart = reader.offset;
  message.end = reader.end;
  message.packetStart = offset - 1 - varintBytes(reader.end - offset);
  message.packetVersion = isPlain(message, source.version) ? source.version : 0;
  if (nameless || message.payloadStart > message.propertiesStart) takeProperties(buffer, nameless, source, message);
  message.qos = qos as Qos;
  message.retain = (header & RETAIN) !== 0;
  return packetId;
}

/** At QoS 0, not retained, and with no length in more bytes than it needs, which a subscriber might refuse. */
function isPlain({ buffer, packetStart, topicEnd, propertiesStart, payloadStart }: Message, version: Version): boolean {
  const lengthBytes = version === 5 ? varintBytes(payloadStart - propertiesStart) : 0;
  return buffer[packetStart] === PUBLISH << 4 && propertiesStart - topicEnd === lengthBytes;
}

/** An alias, an expiry or an instruction is not passed on as it came, so a message with any is put together anew. */
function takeProperties(buffer: Buffer, nameless: boolean, source: Source, message: Message): void {
  const { propertiesStart, payloadStart, end } = message;
  const sorted = sortProperties(new ByteReader(buffer, propertiesStart, payloadStart), 'publish');
  const alias = sorted?.alias;
  if (nameless && alias === undefined) throw new Violation(Reason.protocolError, 'a PUBLISH has no topic and no alias');
  if (!sorted) return;
  const topic = alias === undefined ? message.topic : resolveAlias(source, alias, nameless ? '' : message.topic);
  message.assemble(topic, buffer.subarray(payloadStart, end), sorted.passed);
  source.instructions = sorted.instructions;
  const lifeMs = lifeMsOf(sorted);
  if (lifeMs > 0) message.expiresAtMs = source.calendar.nowMs + lifeMs;
}

function resolveAlias(source: Source, alias: number, topic: string): string {
  source.aliases ??= new ClientAliases();
  return source.aliases.resolve(alias, topic);
}

/** Whether the packet that a message came in is the very one that `writePublishHead` would begin. */
export function goesUnchanged(message: Message, { version, qos, alias, expiryS }: Head): boolean {
  const added = alias > 0 || expiryS !== undefined || message.identifiers !== NO_BYTES;
  return message.packetVersion === version && qos === 0 && !message.retain && !added;
}

/** The size of the whole packet. */
export function publishBytes(message: Message, head: Head): number {
  const bytes = bodyBytes(message, head, propertyBytes(message, head));
  return 1 + varintBytes(bytes) + bytes;
}

/** Writes all of a PUBLISH but its payload. */
export function writePublishHead(out: ByteWriter, message: Message, head: Head): void {
  const { version, qos, alias, expiryS } = head;
  const properties = propertyBytes(message, head);
  out.byte((PUBLISH << 4) | (head.duplicate ? DUP : 0) | (qos << 1) | (message.retain ? RETAIN : 0));
  out.varint(bodyBytes(message, head, properties));
  if (head.nameless) out.uint16(0);
  else out.bytes(message.buffer, message.topicStart, message.topicEnd);
  if (qos > 0) out.uint16(head.packetId);
  if (version !== 5) return;
  out.varint(properties);
  if (properties === 0) return;
  if (alias > 0) {
    out.byte(TOPIC_ALIAS);
    out.uint16(alias);
  }
  if (expiryS !== undefined) {
    out.byte(MESSAGE_EXPIRY);
    out.uint16(expiryS >>> 16);
    out.uint16(expiryS & 0xffff);
  }
  out.bytes(message.identifiers);
  out.bytes(message.buffer, message.propertiesStart, message.payloadStart);
}

function propertyBytes(message: Message, { version, alias, expiryS }: Head): number {
  if (version !== 5) return 0;
  const added = (alias > 0 ? 3 : 0) + (expiryS === undefined ? 0 : 5) + message.identifiers.length;
  return added + message.payloadStart - message.propertiesStart;
}

function bodyBytes(message: Message, { version, qos, nameless }: Head, properties: number): number {
  const rest = message.end - message.payloadStart + (version === 5 ? varintBytes(properties) + properties : 0);
  return (nameless ? 2 : message.topicEnd - message.topicStart) + (qos === 0 ? 0 : 2) + rest;
}

/** Gives the packet id of a PUBACK, PUBREC, PUBREL or PUBCOMP. `readReason` goes on from there. */
export function readAcknowledgement(header: number, reader: ByteReader): number {
  if ((header & 15) !== flagsOf(header >> 4)) throw new MalformedError('an acknowledgement has wrong flags');
  return readPacketId(reader);
}

export function readReason(type: number, reader: ByteReader, version: Version): number {
  const reason = version === 5 && !reader.done ? reader.byte() : Reason.success;
  if (reason !== Reason.success && !(type <= PUBREC ? RECEIPT_REASONS : RELEASE_REASONS).includes(reason)) {
    throw new MalformedError(`an acknowledgement cannot have the reason ${reason}`);
  }
  if (version === 5 && !reader.done) readProperties(reader, 'acknowledgement');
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
