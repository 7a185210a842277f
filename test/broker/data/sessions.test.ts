import test from 'ava';
import { leftover } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';

const numbers = (count) => Array.from({ length: count }, (_, index) => `${index}`);

function leave(world, client) {
  client.absent = true;
  client.drop();
  world.run(10);
}

/** Gives Session Present. */
function comeBack(world, client) {
  const present = [];
  client.once('connected', (sessionPresent) => present.push(sessionPresent)).absent = false;
  world.until(() => present.length > 0, 'CONNACK');
  return present[0];
}

test('a persistent session, its subscriptions and its queue survive a power cut', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = world.subscriber(a1, 'x', 1, { persistent: true });
  const publisher = world.client(a1);
  leave(world, subscriber);
  publisher.publish('x', 'not kept', 0);
  publisher.publish('x', 'before', 1);
  world.until(() => publisher.unacknowledged === 0, 'PUBACK', 100, 0.05);
  a1.powerOff();
  a1.start();
  publisher.publish('x', 'after', 1);
  world.run(2000);
  t.true(comeBack(world, subscriber));
  world.run(100);
  t.deepEqual(subscriber.payloads, ['before', 'after']);
  t.false(subscriber.received.some(({ dup }) => dup));
  t.falsy(leftover([a1]));
});

test('a clean start discards the stored session for good', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = world.subscriber(a1, 'x', 1, { persistent: true, id: 'same' });
  leave(world, subscriber);
  world.client(a1).publish('x', 'discarded', 1);
  leave(world, world.client(a1, { id: 'same' }));
  a1.powerOff();
  a1.start();
  t.false(comeBack(world, subscriber));
  t.falsy(leftover([a1]));
});

test('a session expires on time, and what it was owed is counted and logged', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(a1, 'x', 1, { persistent: true, expiryS: 200, id: 'sleeper' });
  leave(world, subscriber);
  world.run(199_000);
  t.true(comeBack(world, subscriber));
  leave(world, subscriber);
  world.client(b1).publish('x', 'too late', 1);
  world.run(201_000);
  t.deepEqual(b1.rows('SELECT * FROM groups_table'), []);
  t.is(a1.counters.sessionsLost, 1);
  t.true(a1.lines.includes('the session of client "sleeper" has ended: it expired with 1 messages queued'));
  t.false(comeBack(world, subscriber));
});

test('a backlog drains through ten reconnects with no gap, past the end of the packet ids', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = world.subscriber(a1, 'x', 2, { persistent: true, receiveMaximum: 500 });
  const publisher = world.client(a1);
  leave(world, subscriber);
  const payloads = numbers(66_000);
  for (const payload of payloads) {
    publisher.publish('x', payload, 1 + Number(payload >= 65_000));
    if (publisher.unacknowledged >= 5000) world.run(10);
  }
  subscriber.on('message', () => subscriber.received.length % 6560 === 0 && subscriber.drop());
  comeBack(world, subscriber);
  world.until(() => subscriber.received.at(-1)?.payload.toString() === payloads.at(-1), 'the backlog');
  t.true([...new Set(subscriber.payloads)].join() === payloads.join());
  t.is(subscriber.received.filter(({ qos }) => qos === 2).length, 1000);
});

test("a slow clean session's backlog goes to disk, and comes back in order", (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = world.subscriber(a1, 'x', 1, { receiveMaximum: 1 });
  const publisher = world.client(a1);
  const payloads = numbers(200).map((number) => number.padEnd(50_000));
  for (const payload of payloads) publisher.publish('x', payload, 1);
  world.run(5);
  t.true(a1.rows('SELECT sum(length(messages)) AS bytes FROM queues')[0].bytes > 7_000_000);
  world.run(1000);
  t.true(subscriber.payloads.join() === payloads.join());
  t.falsy(leftover([a1]));
});

test('a session past its limit is ended, and the publisher and the others go on', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 }, { maxQueueBytes: 10_000 });
  const [absent, present] = [1, 2].map(() => world.subscriber(a1, 'x', 1, { persistent: true }));
  const publisher = world.client(a1);
  leave(world, absent);
  for (let count = 0; count < 20; count++) {
    publisher.publish('x', 'x'.repeat(1000), 1);
    world.run(10);
  }
  t.is(present.received.length, 20);
  t.is(a1.counters.sessionsLost, 1);
  t.false(comeBack(world, absent));
  t.falsy(leftover([a1]));
});

test('a client is closed after one and a half keep-alives of silence, and not before [MQTT-3.1.2-22]', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const client = world.client(a1, { keepAliveS: 100 });
  world.run(140_000);
  client.publish('x', 'alive');
  const silentMs = world.until(() => !client.connected, 'the close', 200_000);
  t.true(silentMs >= 150_000 && silentMs <= 150_300);
});

test('a connection that never sends CONNECT is closed after 10 s, even if it trickles bytes', (t) => {
  const world = simulate(t);
  const stream = world.build({ a: 1 }).a1.connect(world.process);
  let closed = false;
  stream.on('close', () => {
    closed = true;
  });
  stream.write(Buffer.of(0x10, 100));
  world.process.every(1000, () => stream.write(Buffer.of(0)));
  t.true(world.until(() => closed, 'the close', 10_300) >= 10_000);
});
