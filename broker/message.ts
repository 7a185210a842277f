import { DOLLAR } from '../topics/filters.ts';
import { isOrdered } from '../topics/ordered.ts';
import type { TopicNames } from '../topics/topic-names.ts';
import { ByteReader, ByteWriter, MalformedError, NO_BYTES, varintBytes } from '../wire/bytes.ts';
import { type Postmark, readPostmark, writePostmark } from './postmark.ts';

export type Qos = 0 | 1 | 2;

/** The broker that is to give a message to one member of a shared group, or to an instance of a service. */
export interface Pick {
  /** The instance's address, or the group's whole filter, `$share/NAME/…`, with a digest of any criteria. */
  share: string;
  cluster: string;
  broker: string;
}

export const NO_PICKS: readonly Pick[] = [];

const QOS = 3;
const RETAIN = 4;
const WILL = 8;
const GROUPS_ONLY = 16;
const LENT = 32;
const NOTES = 64;
const EXPEDITED = 128;
// The flags among the notes.
const LOCAL = 1;
const POSTMARKED = 2;

/**
 * A view of one message in somebody's buffer. Its owner points it at one message after another, so nobody keeps it:
 * what must wait is written out as bytes.
 *
 * In the log, in queues and between brokers a message is: QoS and flags (1 byte), the length of the rest (varint),
 * its notes if it has any, the topic (16-bit length, UTF-8), MQTT 5 properties (varint length, bytes), and the payload.
 */
export class Message {
  buffer = NO_BYTES;
  qos: Qos = 0;
  topic = '';
  /** Where the topic's length is. */
  topicStart = 0;
  topicEnd = 0;
  /** The payload follows the properties directly. */
  propertiesStart = 0;
  payloadStart = 0;
  end = 0;
  /** If it came as a plain PUBLISH that can go out unchanged: where that starts, and its version of MQTT, or else 0. */
  packetStart = 0;
  packetVersion = 0;

  retain = false;
  will = false;
  /** It is for its picks alone: ordinary subscriptions have had it already, or it goes to a service. */
  groupsOnly = false;
  /** In a session's queue: a shared group has it too. */
  lent = false;
  /** It may overtake what waits in a session's queue. */
  expedited = false;
  /** How long its origin is to keep it before publishing it. This is never written out. */
  delayMs = 0;
  /** That of its publisher's lane. Nor is this written out. */
  track = 0;

  // The notes, which most messages have none of.
  /** By the calendar of the broker that wrote it, or 0 for never. */
  expiresAtMs = 0;
  /** The network time at which it was published as retained, or 0. */
  stamp = 0;
  /** In a session's queue: its subscription identifiers, as MQTT 5 properties. */
  identifiers = NO_BYTES;
  picks = NO_PICKS;
  /** In a queue: how often an application has been given it without acknowledging it. */
  attempts = 0;
  /**
   * It stays in the cluster that it was published in, unlike what others publish under a local topic's name.
   * Only a message that is retained or has picks says so.
   */
  local = false;
  postmark: Postmark | undefined;

  static of(topic: string, payload: Buffer, properties = NO_BYTES): Message {
    return new Message().assemble(topic, payload, properties);
  }

  /** About its size, in any format. */
  get bytes(): number {
    return this.end - this.topicStart;
  }

  get payload(): Buffer {
    return this.buffer.subarray(this.payloadStart, this.end);
  }

  /** A retained message that is empty deletes. */
  get empty(): boolean {
    return this.payloadStart === this.end;
  }

  /** Its topic begins with `$`. Every message is asked this, and a byte is read faster than a character. */
  get special(): boolean {
    return this.buffer[this.topicStart + 2] === DOLLAR;
  }

  /** Even at QoS 0 it overtakes nothing. */
  get ordered(): boolean {
    return this.special && isOrdered(this.topic);
  }

  hasExpired(nowMs: number): boolean {
    return this.expiresAtMs > 0 && this.expiresAtMs <= nowMs;
  }

  /** From the calendar of another broker, which is so far behind, to that of this one. */
  convertExpiry(skewMs: number): void {
    if (this.expiresAtMs > 0) this.expiresAtMs = Math.max(1, this.expiresAtMs + skewMs);
  }

  /** Views a new buffer that is made of these parts. */
  assemble(topic: string, payload: Buffer, properties: Buffer): this {
    const topicBytes = Buffer.byteLength(topic);
    this.topic = topic;
    this.topicStart = this.packetVersion = 0;
    this.topicEnd = this.propertiesStart = 2 + topicBytes;
    this.payloadStart = this.propertiesStart + properties.length;
    this.end = this.payloadStart + payload.length;
    this.buffer = Buffer.allocUnsafe(this.end);
    this.buffer.write(topic, this.buffer.writeUInt16BE(topicBytes));
    this.buffer.set(properties, this.propertiesStart);
    this.buffer.set(payload, this.payloadStart);
    return this;
  }

  /** Reads the topic field that both this format and MQTT's PUBLISH have. */
  readTopic(reader: ByteReader, names: TopicNames): void {
    this.buffer = reader.buffer;
    this.topicStart = reader.offset;
    const topic = names.read(reader.buffer, reader.skip(reader.uint16()), reader.offset);
    if (topic === undefined) throw new MalformedError('a topic is empty, has a wildcard or is not UTF-8');
    this.topic = topic;
    this.topicEnd = reader.offset;
  }

  /** Views the message at `offset`. The next one starts at `end`. */
  read(buffer: Buffer, offset: number, names: TopicNames): this {
    const reader = new ByteReader(buffer, offset);
    const flags = reader.byte();
    this.end = reader.varint() + reader.offset;
    if (flags & NOTES) this.#readNotes(reader);
    else this.clearNotes();
    this.readTopic(reader, names);
    this.propertiesStart = reader.skip(reader.varint());
    this.payloadStart = reader.offset;
    if ((flags & QOS) > 2 || this.payloadStart > this.end || this.end > buffer.length) {
      throw new MalformedError('a message has a bad header');
    }
    this.packetVersion = 0;
    this.qos = (flags & QOS) as Qos;
    this.retain = (flags & RETAIN) !== 0;
    this.will = (flags & WILL) !== 0;
    this.groupsOnly = (flags & GROUPS_ONLY) !== 0;
    this.lent = (flags & LENT) !== 0;
    this.expedited = (flags & EXPEDITED) !== 0;
    return this;
  }

  write(out: ByteWriter, qos: Qos): void {
    const noted =
      this.expiresAtMs > 0 ||
      this.stamp > 0 ||
      this.attempts > 0 ||
      this.local ||
      this.postmark !== undefined ||
      this.identifiers !== NO_BYTES ||
      this.picks !== NO_PICKS;
    const notes = noted ? this.#notes() : NO_BYTES;
    const propertyBytes = this.payloadStart - this.propertiesStart;
    const restBytes = this.topicEnd - this.topicStart + varintBytes(propertyBytes) + this.end - this.propertiesStart;
    const flags = (this.retain ? RETAIN : 0) | (this.will ? WILL : 0) | (this.groupsOnly ? GROUPS_ONLY : 0);
    out.byte(qos | flags | (this.lent ? LENT : 0) | (this.expedited ? EXPEDITED : 0) | (noted ? NOTES : 0));
    out.varint(noted ? notes.length + restBytes : restBytes);
    if (noted) out.bytes(notes);
    out.bytes(this.buffer, this.topicStart, this.topicEnd);
    out.varint(propertyBytes);
    out.bytes(this.buffer, this.propertiesStart, this.end);
  }

  encode(qos = this.qos): Buffer {
    const out = new ByteWriter();
    this.write(out, qos);
    return out.take();
  }

  /** One that can be kept, and changed. */
  copy(): Message {
    return Object.assign(new Message(), this);
  }

  clearNotes(): void {
    this.expiresAtMs = this.stamp = this.attempts = 0;
    this.local = false;
    this.postmark = undefined;
    this.identifiers = NO_BYTES;
    this.picks = NO_PICKS;
  }

  #notes(): Buffer {
    const out = new ByteWriter();
    out.varint(this.expiresAtMs);
    out.varint(this.stamp);
    out.varint(this.attempts);
    out.byte((this.local ? LOCAL : 0) | (this.postmark ? POSTMARKED : 0));
    out.varint(this.identifiers.length);
    out.bytes(this.identifiers);
    out.varint(this.picks.length);
    for (const { share, cluster, broker } of this.picks) for (const text of [share, cluster, broker]) out.text(text);
    if (this.postmark) writePostmark(out, this.postmark);
    return out.take();
  }

  #readNotes(reader: ByteReader): void {
    this.expiresAtMs = reader.varint();
    this.stamp = reader.varint();
    this.attempts = reader.varint();
    const flags = reader.byte();
    this.local = (flags & LOCAL) !== 0;
    const identifierBytes = reader.varint();
    this.identifiers = identifierBytes > 0 ? reader.bytes(identifierBytes) : NO_BYTES;
    const picks: Pick[] = [];
    for (let left = reader.varint(); left > 0; left--) {
      picks.push({ share: reader.text(), cluster: reader.text(), broker: reader.text() });
    }
    this.picks = picks.length > 0 ? picks : NO_PICKS;
    this.postmark = flags & POSTMARKED ? readPostmark(reader) : undefined;
  }
}

/** Moves a reader past some messages. */
export function skipMessages(reader: ByteReader, count: number): void {
  for (let skipped = 0; skipped < count; skipped++) {
    reader.byte();
    reader.skip(reader.varint());
  }
}

/** Views each message of a batch in turn. */
export function* eachMessage(messages: Buffer, names: TopicNames): Generator<Message> {
  const message = new Message();
  for (let offset = 0; offset < messages.length; ) {
    offset = message.read(messages, offset, names).end;
    yield message;
  }
}
