import test from 'ava';
import { fanOutOrder } from '../../../broker/routing/streams/fan-out.ts';
import { simulate } from '../../simulator/world.ts';

test('the order is the sorted list, rotated by the topic', (t) => {
  const orders = Array.from({ length: 100 }, (_, index) => fanOutOrder([...'dbeac'], `topic/${index}`, 3).join(''));
  t.deepEqual([...new Set(orders)].sort(), ['abcde', 'bcdea', 'cdeab', 'deabc', 'eabcd']);
});

test('three sites subscribe to everything: a publish arrives once at each, and then the links are quiet', (t) => {
  const world = simulate(t);
  const { a2, b2, c2 } = world.build({ a: 2, b: 2, c: 2 });
  const subscribers = [a2, b2, c2].map((host) => world.subscriber(host, '#', 1));
  subscribers[1].publish('x', 'once', 1);
  world.run(2000);
  const bytesBefore = world.internet.wanBytes;
  world.run(30_000);
  for (const { payloads } of subscribers) t.deepEqual(payloads, ['once']);
  t.is(
    world.brokers.reduce((sum, { counters }) => sum + counters.copiesSent, 0),
    2,
  );
  const links = 6;
  t.true((world.internet.wanBytes - bytesBefore) / 30 / links < 25, 'only heartbeats and digests');
});

test('a chain of relays longer than any usual tree still delivers', (t) => {
  const world = simulate(t);
  const hosts = Array.from({ length: 40 }, (_, number) =>
    world.host(`h${number}`, `c${number}`, { fanOut: 1 }).start(),
  );
  world.converge();
  const subscribers = hosts.slice(1).map((host) => world.subscriber(host, 'x', 0));
  world.client(hosts[0]).publish('x', 'far');
  world.run(5000);
  t.true(subscribers.every(({ received }) => received.length === 1));
});

for (const qos of [0, 1]) {
  for (const [victim, how] of [
    ['a1', 'kill'],
    ['c1', 'kill'],
    ['c1', 'powerOff'],
    ['d1', 'kill'],
    ['d1', 'powerOff'],
  ]) {
    test(`QoS ${qos} flows again within 3 s of ${how} of representative ${victim}, through relays too`, (t) => {
      const world = simulate(t);
      const hosts = world.build({ a: 2, b: 2, c: 2, d: 2, e: 2 }, { fanOut: 1 });
      const subscribers = [...'bcde'].map((cluster) => world.subscriber(hosts[`${cluster}2`], '#', qos));
      const publisher = world.client(hosts.a2);
      let number = 0;
      world.process.every(20, () => publisher.publish(`x/${number++ % 7}`, `${world.nowMs}`, qos));
      world.run(1000);
      hosts[victim][how]();
      world.run(3000);
      for (const { payloads } of subscribers) t.true(world.nowMs - Number(payloads.at(-1)) < 200);
    });
  }
}

test('QoS 0 does not wait long for what a relay sent to a dead representative after the origin knew', (t) => {
  const world = simulate(t);
  const { a1, a2, b2, c1 } = world.build({ a: 2, b: 2, c: 1 }, { fanOut: 1 });
  const [subscriber] = [a2, c1].map((host) => world.subscriber(host, '#', 0));
  const publisher = world.client(b2);
  let number = 0;
  world.process.every(20, () => publisher.publish(`x/${number++ % 7}`, `${world.nowMs}`));
  world.run(1000);
  a1.powerOff();
  const heal = world.internet.cut((from, to) => from === a2 && to === c1);
  world.run(2000);
  heal();
  world.run(1000);
  t.true(world.nowMs - Number(subscriber.payloads.at(-1)) < 400);
});

test('QoS 0 from a broker that has just started waits for links that are still being dialled', (t) => {
  const world = simulate(t);
  const hosts = Object.values(world.build({ a: 1, b: 1, c: 1, d: 1 }));
  const subscribers = hosts.map((host) => world.subscriber(host, '#', 0));
  world.internet.wan.delayMs = 40;
  const publisher = world.client(world.host('e1', 'e', { fanOut: 1 }).start());
  const payloads = Array.from({ length: 20 }, (_, number) => `${number}`);
  world.until(() => publisher.host.broker.router.ready, 'the tables');
  for (const payload of payloads) {
    publisher.publish(`x/${payload}`, payload);
    world.run(1);
  }
  world.run(3000);
  for (const subscriber of subscribers) t.deepEqual(subscriber.payloads, payloads);
});
