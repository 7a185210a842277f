import type { TopicNames } from '../topics/topic-names.ts';
import { ByteReader, type ByteWriter, MalformedError, NO_BYTES, varintBytes } from '../wire/bytes.ts';

export type Qos = 0 | 1 | 2;

/**
 * A view of one message in somebody's buffer. Its owner points it at one message after another, so nobody keeps it:
 * what must wait is written out as bytes.
 *
 * In the log, in queues and between brokers a message is: QoS (1 byte), the length of the rest (varint),
 * the topic (16-bit length, UTF-8), MQTT 5 properties (varint length, bytes), and the payload.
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

  /** About its size, in any format. */
  get bytes(): number {
    return this.end - this.topicStart;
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
    const qos = reader.byte();
    this.end = reader.varint() + reader.offset;
    this.readTopic(reader, names);
    this.propertiesStart = reader.skip(reader.varint());
    this.payloadStart = reader.offset;
    if (qos > 2 || this.payloadStart > this.end || this.end > buffer.length) {
      throw new MalformedError('a message has a bad header');
    }
    this.qos = qos as Qos;
    return this;
  }

  write(out: ByteWriter, qos: Qos): void {
    const propertyBytes = this.payloadStart - this.propertiesStart;
    out.byte(qos);
    out.varint(this.topicEnd - this.topicStart + varintBytes(propertyBytes) + this.end - this.propertiesStart);
    out.bytes(this.buffer, this.topicStart, this.topicEnd);
    out.varint(propertyBytes);
    out.bytes(this.buffer, this.propertiesStart, this.end);
  }
}

/** Moves a reader past some messages. */
export function skipMessages(reader: ByteReader, count: number): void {
  for (let skipped = 0; skipped < count; skipped++) {
    reader.byte();
    reader.skip(reader.varint());
  }
}
