import test from 'ava';
import fc from 'fast-check';
import packets from 'mqtt-packet';
import { Violation } from '../../../broker/data/mqtt/codes.ts';
import {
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

const OPTIONS = { seed: 1, numRuns: 300 };
const text = fc.string({ unit: 'grapheme', maxLength: 60 }).map((value) => value.replaceAll('\0', ''));
const topic = text.map((value) => `t${value.replace(/[+#]/g, '/')}`);
const bytes = fc.uint8Array({ maxLength: 20_000, size: 'large' }).map(Buffer.from);
const version = fc.constantFrom(4, 5);
const packetId = fc.integer({ min: 1, max: 65_535 });
const properties = fc.record(
  {
    payloadFormatIndicator: fc.boolean(),
    messageExpiryInterval: fc.nat(),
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
  messageId: packetId,
  properties,
});

function writePublish(out, message, ...fields) {
  writePublishHead(out, message, ...fields);
  out.bytes(message.buffer, message.payloadStart, message.end);
}

function split(packet) {
  const splitter = new PacketSplitter(2 ** 20);
  splitter.push(packet);
  return splitter.next() ? [packet[0], new ByteReader(packet, splitter.bodyStart, splitter.end)] : undefined;
}

test('a PUBLISH read in place, stored and written again is what mqtt-packet would write', (t) => {
  const names = new TopicNames();
  const check = (packet, from, to, qos, id, dup) => {
    const message = new Message();
    const readId = readPublish(...split(packets.generate(packet, { protocolVersion: from })), from, names, message);
    t.deepEqual([message.topic, message.qos, readId], [packet.topic, packet.qos, packet.qos ? packet.messageId : 0]);
    const [stored, out] = [new ByteWriter(), new ByteWriter()];
    message.write(stored, qos);
    writePublish(out, new Message().read(stored.take(), 0, names), qos, id, dup, to);
    const expected = { ...packet, qos, messageId: id, dup, properties: from === 5 ? packet.properties : {} };
    t.true(out.take().equals(packets.generate(expected, { protocolVersion: to })));
  };
  fc.assert(fc.property(publishPacket, version, version, fc.nat(2), packetId, fc.boolean(), check), OPTIONS);
});

test('acknowledgements agree with mqtt-packet both ways', (t) => {
  const check = ([cmd, type, failure], messageId, protocolVersion, failed) => {
    const reasonCode = failed && protocolVersion === 5 ? failure : 0;
    const [header, reader] = split(packets.generate({ cmd, messageId, reasonCode }, { protocolVersion }));
    t.deepEqual([readAcknowledgement(header, reader), readReason(reader, protocolVersion)], [messageId, reasonCode]);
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
      readPublish(...found, 5, new TopicNames(), message);
    } catch (error) {
      t.true(error instanceof MalformedError || error instanceof Violation);
      return;
    }
    const out = new ByteWriter();
    writePublish(out, message, 0, 0, false, 5);
    t.notThrows(() => packets.parser({ protocolVersion: 5 }).parse(out.take()));
  };
  fc.assert(fc.property(publishPacket, fc.nat(200), fc.nat(255), check), OPTIONS);
});
