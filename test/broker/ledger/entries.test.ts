import test from 'ava';
import { Crossings } from '../../../broker/data/bridges/crossings.ts';
import { packEntries, unpackEntries } from '../../../broker/ledger/packed-entries.ts';
import { Message } from '../../../broker/message.ts';
import { peerMessage } from '../../../broker/routing/frames.ts';
import { decodeControl, encodeControl } from '../../../wire/link/frames.ts';
import { simulate } from '../../simulator/world.ts';

test('what was read ahead is the same as what is read singly, and gives way to a later change', (t) => {
  const world = simulate(t);
  const { ledger } = world.build({ a: 1 }).a1.broker.context;
  const values = { 'a "b"': 'small', '\u{1f600}': 'x'.repeat(5000), 1: '' };
  const put = (key, text) => ledger.put({ kind: 'crossed', key, value: Buffer.from(text) });
  for (const [key, text] of Object.entries(values)) put(key, text);
  world.run(100);
  const keys = [...Object.keys(values), 'none'];
  const read = () => keys.map((key) => ledger.get('crossed', key));
  const singly = read();
  ledger.emptyCache();
  put('other', 'unsynced');
  ledger.prefetch(['crossed'], [...keys, 'other']);
  t.deepEqual(read(), singly);
  put('none', 'new');
  ledger.drop('crossed', 'a "b"');
  world.run(100);
  t.deepEqual(
    ['none', 'a "b"', 'other'].map((key) => ledger.get('crossed', key)?.value.toString()),
    ['new', undefined, 'unsynced'],
  );
});

test('a retained message crosses a relay with a few bytes more than its own, and keeps the time that it has left', (t) => {
  const value = Message.of('plant/pump', Buffer.alloc(1000)).encode();
  const entry = { kind: 'retained', key: 'plant/pump', stamp: 2 ** 50, value, author: 'x', number: 7 };
  const attachment = packEntries([{ ...entry, expiresAtMs: 1500 }], 1000);
  t.true(attachment.bytes.length < value.length + 16);
  const route = { from: 'a', to: 'b', origin: 'o', ticket: 't' };
  const notice = { type: 'pulled', ...route, done: 1, start: '', cut: {}, positions: [], attachment };
  const frame = encodeControl({ type: 'relayed', notice, path: ['b'], detoursLeft: 1 });
  const arrived = decodeControl(peerMessage, frame).notice.attachment;
  t.deepEqual(unpackEntries(arrived, 'x', 9000), [{ ...entry, expiresAtMs: 9500 }]);
});

test('a pulled page holds nothing but retained messages, since each is stored as one', (t) => {
  const entry = { kind: 'erased', key: 'x', stamp: 1, value: Buffer.of(255), expiresAtMs: 0, number: 1 };
  const route = { from: 'a', to: 'b', origin: 'o', ticket: 't' };
  const attachment = packEntries([entry], 0);
  const frame = encodeControl({ type: 'pulled', ...route, done: 1, start: '', cut: {}, positions: [], attachment });
  t.throws(() => decodeControl(peerMessage, frame), { message: /unknown shape/ });
});

test('only so many topics of one bridge are noted, also after it reconnects', (t) => {
  const world = simulate(t);
  const { context } = world.build({ a: 1 }).a1.broker;
  const crossings = new Crossings(context, 'owner', 2);
  for (const topics of ['abc', 'ad']) {
    crossings.begin(false, 'mixed');
    for (const topic of topics) crossings.received(topic, Buffer.from(topics));
    world.run(100);
  }
  t.deepEqual(context.ledger.keys('crossed', '', 9), ['owner a', 'owner b']);
  t.true(crossings.has('a', Buffer.from('ad'), true));
});
