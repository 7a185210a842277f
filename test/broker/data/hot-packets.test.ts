import test from 'ava';
import fc from 'fast-check';
import packets from 'mqtt-packet';
import { ClientAliases } from '../../../broker/data/mqtt/aliases.ts';
import { Violation } from '../../../broker/data/mqtt/codes.ts';
import {
  publishBytes,
  readAcknowledgement,
  readPublish,
  readReason,
  writeAcknowledgement,
  writePublishHead,
} from '../../../broker/data/mqtt/hot-packets.ts';
import { PacketSplitter } from '../../../broker/data/mqtt/packet-splitter.ts';
import { Message } from '../../../broker/message.ts';
import { TopicNames } from '../../../topics/topic-names.ts';
import { ByteReader, ByteWriter, MalformedError } from '../../../wire/bytes.ts';

const names = new TopicNames();
const OPTIONS = { seed: 1, numRuns: 300 };
const text = fc.string({ unit: 'grapheme', maxLength: 60 }).map((value) => value.replaceAll('\0', ''));
const topic = text.map((value) => `t${value.replace(/[+#]/g, '/')}`);
const bytes = fc.uint8Array({ maxLength: 20_000, size: 'large' }).map(Buffer.from);
const version = fc.constantFrom(4, 5);
const packetId = fc.integer({ min: 1, max: 65_535 });
const properties = fc.record(
  {
    payloadFormatIndicator: fc.boolean(),
    messageExpiryInterval: fc.integer({ min: 1, max: 2 ** 32 - 1 }),
    topicAlias: fc.integer({ min: 1, max: 1024 }),
    contentType: text,
    responseTopic: topic,
    correlationData: bytes,
    userProperties: fc.dictionary(topic, text, { minKeys: 1, maxKeys: 3 }),
  },
  { requiredKeys: [] },
);
const publishPacket = fc.record({
  cmd: fc.constant('publish'),
  topic,
  payload: bytes,
  qos: fc.nat(2),
  retain: fc.boolean(),
  messageId: packetId,
  properties,
});

const sourceOf = (version) => ({ version, topics: names, calendar: { nowMs: 0 }, aliases: new ClientAliases() });

function writePublish(message, head) {
  const out = new ByteWriter();
  writePublishHead(out, message, head);
  out.bytes(message.buffer, message.payloadStart, message.end);
  return out.take();
}

function split(packet) {
  const splitter = new PacketSplitter(2 ** 20);
  splitter.push(packet);
  return splitter.next() ? [packet[0], new ByteReader(packet, splitter.bodyStart, splitter.end)] : undefined;
}

test('a PUBLISH read in place, stored and written again is what mqtt-packet would write', (t) => {
  const check = (packet, from, to, qos, id, dup, alias) => {
    const message = new Message();
    const readId = readPublish(...split(packets.generate(packet, { protocolVersion: from })), sourceOf(from), message);
    t.deepEqual([message.topic, message.qos, readId], [packet.topic, packet.qos, packet.qos ? packet.messageId : 0]);
    const stored = new Message().read(message.encode(qos), 0, names);
    const head = {
      version: to,
      qos,
      packetId: id,
      duplicate: dup,
      alias,
      expiryS: stored.expiresAtMs / 1000 || undefined,
    };
    const { topicAlias: _, messageExpiryInterval, ...passed } = from === 5 ? packet.properties : {};
    const added = { ...(alias && { topicAlias: alias }), ...(messageExpiryInterval && { messageExpiryInterval }) };
    const expected = { ...packet, qos, messageId: id, dup, properties: { ...added, ...passed } };
    const written = writePublish(stored, head);
    t.true(written.equals(packets.generate(expected, { protocolVersion: to })));
    t.is(publishBytes(stored, head), written.length);
  };
  fc.assert(fc.property(publishPacket, version, version, fc.nat(2), packetId, fc.boolean(), fc.nat(2), check), OPTIONS);
});

test('acknowledgements agree with mqtt-packet both ways', (t) => {
  const check = ([cmd, type, failure], messageId, protocolVersion, failed) => {
    const reasonCode = failed && protocolVersion === 5 ? failure : 0;
    const [header, reader] = split(packets.generate({ cmd, messageId, reasonCode }, { protocolVersion }));
    t.deepEqual(
      [readAcknowledgement(header, reader), readReason(type, reader, protocolVersion)],
      [messageId, reasonCode],
    );
    const out = new ByteWriter();
    writeAcknowledgement(out, type, messageId, reasonCode, protocolVersion);
    const parsed = [];
    packets
      .parser({ protocolVersion })
      .on('packet', (packet) => parsed.push(packet))
      .parse(out.take());
    t.deepEqual([parsed[0].cmd, parsed[0].messageId, parsed[0].reasonCode ?? 0], [cmd, messageId, reasonCode]);
  };
  const kind = fc.constantFrom(['puback', 4, 0x97], ['pubrec', 5, 0x97], ['pubrel', 6, 0x92], ['pubcomp', 7, 0x92]);
  fc.assert(fc.property(kind, packetId, version, fc.boolean(), check), OPTIONS);
});

test('a damaged PUBLISH is either refused, or passed on in a form that mqtt-packet reads', (t) => {
  const check = (packet, position, byte) => {
    const damaged = packets.generate({ ...packet, payload: 'p' }, { protocolVersion: 5 });
    damaged[1 + (position % (damaged.length - 1))] = byte;
    const message = new Message();
    try {
      const found = split(damaged);
      if (!found) return;
      readPublish(...found, sourceOf(5), message);
    } catch (error) {
      t.true(error instanceof MalformedError || error instanceof Violation);
      return;
    }
    const written = writePublish(message, { version: 5, qos: 0, alias: 0 });
    t.notThrows(() => packets.parser({ protocolVersion: 5 }).parse(written));
  };
  fc.assert(fc.property(publishPacket, fc.nat(200), fc.nat(255), check), OPTIONS);
});
