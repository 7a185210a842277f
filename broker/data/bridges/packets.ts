import type { IPublishPacket } from 'mqtt-packet';
import { ByteReader, ByteWriter, MalformedError, NO_BYTES } from '../../../wire/bytes.ts';
import type { Context } from '../../context.ts';
import { Message } from '../../message.ts';
import { generatePacket, parsePacket } from '../mqtt/cold-packets.ts';
import { readPublish, type Source, writePublishHead } from '../mqtt/hot-packets.ts';
import { obey } from '../mqtt/instructions.ts';
import { secondsLeft } from '../mqtt/sender.ts';
import { readTrail, TRAIL, writeTrail } from './trail.ts';

// Between messages and the packet objects of the `mqtt` package.

type Properties = NonNullable<IPublishPacket['properties']>;

const BARE = { version: 5, qos: 0, packetId: 0, duplicate: false, alias: 0, nameless: false } as const;

/** Those of a message that leaves by this broker. It throws a MalformedError if they cannot be read. */
export function propertiesOf({ calendar, self }: Context, message: Message): Properties {
  const { buffer, propertiesStart, payloadStart, expiresAtMs, topic } = message;
  const { payload } = message;
  let properties: Properties = {};
  if (propertiesStart < payloadStart) {
    const out = new ByteWriter();
    const carrier = Message.of('-', NO_BYTES, buffer.subarray(propertiesStart, payloadStart));
    writePublishHead(out, carrier, { ...BARE, expiryS: undefined });
    properties = (parsePacket(out.take(), 5) as IPublishPacket).properties ?? {};
  }
  if (expiresAtMs > 0) properties.messageExpiryInterval = Math.max(1, secondsLeft(expiresAtMs - calendar.nowMs));
  const trail = [...readTrail(properties.userProperties?.[TRAIL], topic, payload), self.identity];
  return withTrail(properties, writeTrail(trail, topic, payload));
}

/** It is checked as a client's would be, and throws a MalformedError or a Violation as that does. */
export function messageOf(
  { calendar, topics }: Context,
  packet: IPublishPacket,
  topic: string,
  trail: string[],
): Message {
  const { topicAlias, subscriptionIdentifier, ...passed } = packet.properties ?? {};
  const properties = withTrail(passed, writeTrail(trail, topic, packet.payload as Buffer));
  const reader = new ByteReader(encode({ ...packet, topic, properties, qos: 0, dup: false }));
  const header = reader.byte();
  reader.varint();
  const source: Source = { topics, calendar, version: 5, aliases: undefined, instructions: undefined };
  const message = new Message();
  readPublish(header, reader, source, message);
  message.qos = packet.qos > 0 ? 1 : 0;
  // The publisher cannot be told that an instruction makes no sense, so its message goes on without.
  if (source.instructions) obey(source.instructions, message, calendar.nowMs);
  return message;
}

function withTrail(properties: Properties, trail: string): Properties {
  return { ...properties, userProperties: { ...properties.userProperties, [TRAIL]: trail } };
}

function encode(packet: IPublishPacket): Buffer {
  try {
    return generatePacket(packet, 5);
  } catch (error) {
    throw new MalformedError((error as Error).message);
  }
}
