import test from 'ava';
import { simulate } from '../../simulator/world.ts';

// QoS 0 is never repaired end to end, so what arrives here is the LAN channel's own work.

test('messages of any size cross a LAN that drops, doubles and reorders, whole and in order', (t) => {
  const world = simulate(t);
  const { a1, a2, a3 } = world.build({ a: 3 });
  const subscribers = [a1, a3].map((host) => world.subscriber(host, '#', 0));
  const publisher = world.client(a2);
  Object.assign(world.internet.lan, { loss: 0.1, duplication: 0.05, jitterMs: 2 });
  const sizes = [0, 1, ...Array.from({ length: 120 }, (_, index) => 1200 + index), 65_536, 16 * 2 ** 20 - 10, 5];
  const payloads = sizes.map((size, index) => Buffer.alloc(size, `${index}-`));
  for (const payload of payloads) publisher.publish('x', payload);
  world.until(() => subscribers.every(({ received }) => received.length === sizes.length), 'all messages', 120_000);
  for (const { received } of subscribers)
    t.true(received.every(({ payload }, index) => payload.equals(payloads[index])));
  t.true(world.internet.largestDatagramBytes <= 1320);
  t.true(a2.counters.resentDatagrams > 0);
});

test('a lost last datagram is sent again', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const subscriber = world.subscriber(a1, 'x', 0);
  const publisher = world.client(a2);
  const heal = world.isolate(a2);
  publisher.publish('x', 'alone');
  world.run(5);
  heal();
  world.run(200);
  t.deepEqual(subscriber.payloads, ['alone']);
});

test('a member that cannot hear a sender does not hold up the others, and catches up', (t) => {
  const world = simulate(t);
  const { a1, a2, a3 } = world.build({ a: 3 });
  const [quick, slow] = [a1, a3].map((host) => world.subscriber(host, 'x', 1));
  const publisher = world.client(a2);
  const heal = world.internet.cut((from, to) => from === a2 && to === a3);
  // More than the channel remembers, so the end-to-end repair has to step in.
  for (let number = 0; number < 40; number++) publisher.publish('x', Buffer.alloc(2 ** 20, number), 1);
  world.until(() => quick.received.length === 40, 'the quick member', 5000);
  t.is(slow.received.length, 0);
  heal();
  world.until(() => slow.received.length === 40, 'the slow member');
  t.true(slow.received.every(({ payload }, number) => payload[0] === number));
  t.true(a2.counters.repaired > 0);
});
