import test from 'ava';
import { simulate } from '../../simulator/world.ts';

const RESERVE = { representative: false };
const HIGH = 1_000_000_000;

const idsOf = (...hosts) => hosts.map((host) => host.status().id);
const numbers = (count) => Array.from({ length: count }, (_, number) => String(number));

function join(world, name, options = {}) {
  const host = world.host(name, name[0], options).start();
  world.converge();
  return host;
}

test('a reserve has a high ID, and represents only when no other can', (t) => {
  const world = simulate(t);
  const [a1, a2, a3] = [join(world, 'a1'), join(world, 'a2', RESERVE), join(world, 'a3')];
  t.deepEqual(idsOf(a1, a2, a3), [1, HIGH + 2, 3]);
  for (const [victim, heir] of [
    [a1, 'a3'],
    [a3, 'a2'],
  ]) {
    victim.kill();
    world.until(() => a2.status().representative === heir, 'the election', 2000);
  }
});

test('of brokers that start together, a reserve does not found, even if it is the earliest', (t) => {
  const world = simulate(t);
  const a1 = world.host('a1', 'a', RESERVE).start();
  world.run(200);
  join(world, 'a2');
  t.false(a1.lines.some((line) => /founding/.test(line)));
});

for (const [title, loss, peer] of [
  ['by multicast', 0, []],
  ['on a bad LAN without multicast', 0.15, ['a1:7701']],
]) {
  test(`a reserve hands over to an ordinary broker ${title}, stays a member, and nothing is lost`, (t) => {
    const world = simulate(t);
    if (peer.length > 0) world.internet.cutMulticast();
    const [a1, a2] = ['a1', 'a2'].map((name) => join(world, name, { ...RESERVE, peer }));
    const b1 = join(world, 'b1');
    const hosts = [a1, a2, b1];
    const subscribers = hosts.map((host) => world.subscriber(host, '#', 1));
    const publishers = hosts.map((host) => world.client(host));
    world.internet.lan.loss = loss;
    const a3 = world.host('a3', 'a', { peer });
    for (const number of numbers(100)) {
      if (number === '10') a3.start();
      for (const publisher of publishers) publisher.publish(publisher.host.name, number, 1);
      world.run(20);
    }
    world.converge(1000);
    world.until(() => subscribers.every(({ received }) => received.length >= 300), 'all messages', 3000);

    t.is(b1.status().tree[0].representative, 'a3');
    t.deepEqual(idsOf(a1, a2, a3), [HIGH + 1, HIGH + 2, 3]);
    t.deepEqual(
      world.log.filter((line) => /is lost|is gone|has left|taken|out of reach/.test(line)),
      [],
    );
    for (const { received } of subscribers) {
      for (const { name } of hosts) {
        const payloads = received.filter(({ topic }) => topic === name).map(({ payload }) => String(payload));
        t.deepEqual(payloads, numbers(100));
      }
    }
  });
}

test('a reserve takes its office back if the broker that it hands over to dies, and keeps its members', (t) => {
  for (let seed = 1; seed <= 4; seed++) {
    const world = simulate(t, seed);
    if (seed > 2) world.internet.cutMulticast();
    const options = { peer: ['a1:7701'] };
    const [a1, a2] = ['a1', 'a2'].map((name) => join(world, name, { ...RESERVE, ...options }));
    const a3 = world.host('a3', 'a', options).start();
    world.until(() => a1.status().role === 'electing', 'the resignation', 2000, 0.05);
    a3.kill();
    world.run(4000);
    t.like(a2.status(), { id: HIGH + 2, representative: 'a1', members: ['a1', 'a2'] });
    t.false(a2.lines.some((line) => /is gone/.test(line)));
  }
});

test('QoS 0 flows to and from a broker whose setting changes between starts', (t) => {
  const world = simulate(t);
  const [, a2, , b1] = [join(world, 'a1'), join(world, 'a2'), join(world, 'a3', RESERVE), join(world, 'b1')];
  const far = world.subscriber(b1, 'out', 0);
  for (const representative of [false, true, false]) {
    a2.kill();
    a2.situation.representative = representative;
    a2.start();
    world.converge();
    const near = world.subscriber(a2, 'in', 0);
    near.publish('out', String(representative));
    far.publish('in', String(representative));
    world.run(500);
    t.deepEqual(near.payloads, [String(representative)]);
  }
  t.deepEqual(far.payloads, ['false', 'true', 'false']);
});

test('retained messages that an ordinary broker brings reach a subscriber elsewhere, with a reserve in the cluster', (t) => {
  const world = simulate(t);
  const [a1, , b1] = [join(world, 'a1'), join(world, 'a2', RESERVE), join(world, 'b1')];
  world.publish(a1, 'old', 'value', 1, { retain: true });
  const subscriber = world.subscriber(b1, '#', 1);
  const a3 = world.host('a3', 'a');
  const heal = world.isolate(a3);
  a3.start();
  world.run(6000);
  world.publish(a3, 'new', 'value', 1, { retain: true });
  heal();
  world.until(() => subscriber.received.length === 2, 'the value', 10_000);
  t.is(subscriber.received[1].topic, 'new');
});
