// Inputs from another broker that the fuzzers found harmful, kept so that no change of seeds loses them.
import test from 'ava';
import { packEntries } from '../../broker/ledger/packed-entries.ts';
import { Message } from '../../broker/message.ts';
import { peerMessage } from '../../broker/routing/frames.ts';
import { ByteReader, ByteWriter, MalformedError, NO_BYTES } from '../../wire/bytes.ts';
import { FrameAssembler, PROTOCOL_VERSION } from '../../wire/link/frames.ts';
import { simulate } from '../simulator/world.ts';

const accepted = (message) => peerMessage.safeParse(message).success;

test('an interest that the database cannot hold is refused', (t) => {
  const change = (interest) => ({
    type: 'change',
    key: 'k',
    base: 1,
    version: 2,
    checksum: 0,
    filters: ['a'],
    interests: [interest],
  });
  t.deepEqual([5, 0.5, 1e308].map(change).map(accepted), [true, false, false]);
});

test('a page of retained messages cannot say that a negative number of filters is done', (t) => {
  const empty = {
    type: 'pulled',
    from: 'a',
    to: 'b',
    origin: 'o',
    ticket: 't',
    attachment: packEntries([], 0),
    start: '',
    cut: {},
    positions: [],
  };
  t.deepEqual(
    [0, -1].map((done) => accepted({ ...empty, done })),
    [true, false],
  );
});

test('an entry that could not be read back is refused before it is stored', (t) => {
  const head = { type: 'page', author: 'x', scope: 'cluster', after: 0, through: 1, stamp: 1 };
  const page = (kind, key, value) => ({
    ...head,
    attachment: packEntries([{ kind, key, value, stamp: 1, number: 1, expiresAtMs: 0 }], 0),
  });
  const message = Message.of('a', Buffer.from('on')).encode();
  t.true(accepted(page('retained', 'a', message)));
  t.false(accepted(page('retained', 'a', message.subarray(0, 3))));
  const misspelt = page('session', 'é', NO_BYTES);
  t.true(accepted(misspelt));
  misspelt.attachment.bytes[misspelt.attachment.bytes.indexOf('é')] = 0xed;
  t.false(accepted(misspelt));
  t.false(accepted(page('will', 'pump', Buffer.of(9))));
});

test('a malformed message in a batch that has waited does not end the broker', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = world.subscriber(a1, '#', 1);
  const batch = ['a/#', 'a'].map((topic) => Message.of(topic, Buffer.from(topic)).encode(1));
  a1.broker.mqtt.data.distributor.deliver(Buffer.concat(batch), 0, false);
  world.run(100);
  t.deepEqual(subscriber.payloads, ['a']);
});

test('the largest number that can be read can be written again', (t) => {
  const out = new ByteWriter();
  out.varint(new ByteReader(Buffer.from('ffffffffffffff7f', 'hex')).varint());
  t.notThrows(() => new ByteReader(out.take()).varint());
});

test('a frame cannot go on for ever in empty chunks', (t) => {
  const assembler = new FrameAssembler();
  const middle = PROTOCOL_VERSION << 4;
  const feed = () => {
    for (let count = 0; count < 2_000_000; count++) assembler.add(count === 0 ? middle | 2 : middle, NO_BYTES);
  };
  t.throws(feed, { instanceOf: MalformedError });
});
