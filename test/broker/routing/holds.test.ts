import test from 'ava';
import { leftover, tableFault } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';

const HOUR_MS = 3600 * 1000;

function sessionsOf(client) {
  const present = [];
  client.on('connected', (sessionPresent) => present.push(sessionPresent));
  return present;
}

test("a clean session's messages are held for 24 hours", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1).on('closed', () => t.fail('the session was ended'));
  const heal = world.isolate(b1);
  world.client(a1).publish('x', 'held', 1);
  world.run(10_000);
  world.skip(23.9 * HOUR_MS);
  heal();
  world.run(4000);
  t.deepEqual(subscriber.payloads, ['held']);
});

test('when a hold runs out, that is counted and logged, and the sessions that it was for end on their return', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const clean = world.subscriber(b1, 'short', 1);
  const fleeting = world.subscriber(b1, 'short', 0).on('closed', () => t.fail('nothing was owed to this one'));
  const month = world
    .subscriber(b2, 'long', 1, { persistent: true, version: 4 })
    .on('closed', () => t.fail('it was held'));
  const publisher = world.client(a1);
  const heal = world.isolate(b1, b2);
  publisher.publish('short', 'given up', 1);
  publisher.publish('long', 'held', 1);
  world.run(10_000);
  world.skip(25 * HOUR_MS);
  publisher.publish('short', 'not held', 1);
  world.until(() => publisher.unacknowledged === 0, 'PUBACK');
  t.is(a1.rows('SELECT max(last) AS last FROM debts')[0].last, 2);
  t.true(a1.lines.some((line) => /no longer held for b1 of cluster b: it has been away for 25 hours/.test(line)));

  // The origin still tells after a restart of its own.
  a1.kill();
  a1.start();
  const connections = sessionsOf(clean);
  heal();
  world.run(10_000);
  t.deepEqual(connections, [false]);
  t.is(b1.counters.sessionsLost, 1);
  t.deepEqual(month.payloads, ['held']);
  t.true(fleeting.connected);
  t.deepEqual(a1.rows('SELECT * FROM lapses'), []);
});

test("a persistent MQTT 3.1.1 session's messages are held for 30 days, also across restarts of the origin", (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const subscriber = world.subscriber(a2, 'x', 1, { persistent: true, version: 4 });
  const connections = sessionsOf(subscriber);
  a2.powerOff();
  world.client(a1).publish('x', 'held', 1);
  world.run(5000);
  world.skip(29 * 24 * HOUR_MS);
  a1.kill();
  a1.start();
  world.run(5000);
  t.truthy(a1.status().backlog.a);
  world.skip(25 * HOUR_MS);
  t.deepEqual(a1.status().backlog, {});
  t.is(a1.counters.expired, 1);
  a2.start();
  world.run(3000);
  t.false(connections.at(-1));
});

test('a broker that stops in good order leaves no hold for its clean sessions', (t) => {
  const world = simulate(t);
  const { a1, b1, c2 } = world.build({ a: 1, b: 1, c: 2 });
  for (const host of [b1, c2]) {
    world.subscriber(host, 'x', 1);
    host.stop();
  }
  world.run(1000);
  t.deepEqual(a1.rows('SELECT * FROM groups_table'), []);
});

for (const [name, victims] of [
  ['c', ['c1', 'c2']],
  ['c1', ['c1']],
  ['c/c2', ['c2']],
]) {
  test(`forgetting ${name} frees what is held everywhere, also at a site that is away, and ends its sessions`, (t) => {
    const world = simulate(t);
    const hosts = world.build({ a: 2, b: 1, c: 2, d: 1 });
    const { a1, a2, b1, d1 } = hosts;
    const subscriber = world.subscriber(hosts[victims[0]], 'x', 1, { persistent: true });
    const connections = sessionsOf(subscriber);
    for (const victim of victims) hosts[victim].powerOff();
    world.converge();
    for (const host of [a1, b1, d1]) world.client(host).publish('x', 'owed', 1);
    const heal = world.isolate(d1);
    world.run(10_000);
    t.truthy(leftover([b1]));

    a2.broker.router.forget(name);
    world.until(() => !leftover([a1, b1]), 'the logs to be freed', 1500);
    t.deepEqual(a2.status().away, ['d']);
    t.is(b1.counters.expired, 1);
    heal();
    world.until(() => !leftover([d1]), 'the returning site to follow', 4000);

    for (const victim of victims) hosts[victim].start();
    world.converge();
    world.run(3000);
    t.false(connections.at(-1));
    world.subscribe(subscriber, 'x', 1);
    world.client(b1).publish('x', 'afresh', 1);
    world.run(3000);
    t.deepEqual(subscriber.payloads, ['afresh']);
    t.falsy(tableFault(world.brokers));
  });
}

test('a cluster that was forgotten while it was only cut off comes back whole', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 0);
  const heal = world.isolate(b1);
  world.run(10_000);
  a1.broker.router.forget('b');
  heal();
  world.converge();
  world.client(a1).publish('x', 'hello');
  world.run(100);
  t.deepEqual(subscriber.payloads, ['hello']);
});

test('those who are here cannot be forgotten', (t) => {
  const world = simulate(t);
  const { a1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  t.throws(() => a1.broker.router.forget('b'), { message: /^b is not away.*nothing to forget$/ });
  c1.powerOff();
  world.converge();
  t.throws(() => a1.broker.router.forget('b1'), { message: /choose from c$/ });
  t.throws(() => a1.broker.router.forget('c/c1'), { message: /all of cluster c is out of reach: forget c,/ });
});

test('a site that returns after a month ends only the sessions that missed its own messages', (t) => {
  const world = simulate(t);
  const { a1, b1, z1 } = world.build({ a: 1, b: 1, z: 1 });
  const [ashore, watching] = ['shore/#', 'ship/#'].map((filter) =>
    world.subscriber(b1, filter, 1, { persistent: true }),
  );
  const heal = world.isolate(z1);
  world.run(10_000);
  world.skip(31 * 24 * HOUR_MS);
  // The first that the ship has ever published, when the hold has long run out, and before a restart.
  world.client(z1).publish('ship/position', 'given up', 1);
  world.run(100);
  z1.kill();
  z1.start();
  ashore.absent = true;
  ashore.drop();
  world.client(a1).publish('shore/tide', 'queued', 1);
  const connections = [ashore, watching].map(sessionsOf);
  heal();
  world.run(10_000);
  ashore.absent = false;
  world.run(1000);
  t.deepEqual(connections, [[true], [false]]);
  t.deepEqual(ashore.payloads, ['queued']);
});

test('a broker whose hold ran out in a reachable cluster is told for the other sites too', (t) => {
  const world = simulate(t);
  const { a1, b2 } = world.build({ a: 1, b: 2 });
  const connections = sessionsOf(world.subscriber(b2, 'x', 1));
  const heal = world.isolate(b2);
  world.client(a1).publish('x', 'given up', 1);
  world.run(10_000);
  world.skip(25 * HOUR_MS);
  t.is(a1.counters.expired, 1);
  heal();
  world.run(5000);
  t.deepEqual(connections, [false]);
});

test('a broker whose hold ran out while the WAN was down is told for the other sites too', (t) => {
  const world = simulate(t);
  const { a1, b2 } = world.build({ a: 1, b: 2 });
  const connections = sessionsOf(world.subscriber(b2, 'x', 1));
  const healLan = world.isolate(b2);
  world.client(a1).publish('x', 'given up', 1);
  world.run(10_000);
  world.skip(23 * HOUR_MS);
  const healWan = world.isolate(a1);
  world.run(10_000);
  world.skip(2 * HOUR_MS);
  healWan();
  world.run(5000);
  healLan();
  world.run(5000);
  t.deepEqual(connections, [false]);
});

test('a broker that returns having given up nothing ends no session, at its own site or another', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const subscribers = [a2, b1].map((host) => world.subscriber(host, 'x', 1));
  world.client(a1).publish('x', 'delivered', 1);
  world.run(2000);
  const heal = world.isolate(a1);
  world.run(10_000);
  world.skip(25 * HOUR_MS);
  const connections = subscribers.map(sessionsOf);
  heal();
  world.converge();
  world.run(5000);
  t.deepEqual(connections, [[], []]);
});
