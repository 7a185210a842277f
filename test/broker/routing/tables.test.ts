import test from 'ava';
import { tableFault } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';

const groups = (host) => host.rows('SELECT cluster, filter, qos FROM groups_table ORDER BY cluster, filter');

test('a subscription is in all three tables by its SUBACK, and leaves them when it ends', (t) => {
  const world = simulate(t);
  const { a1, a2, b2, c2 } = world.build({ a: 2, b: 2, c: 2 }, { maxChildren: 1 });
  const client = world.subscriber(a2, 'plant/+/temp', 1, { id: 'panel' });
  const row = { filter: 'plant/+/temp', qos: 1 };
  t.deepEqual(a2.rows('SELECT client_id, filter, qos FROM clients_table'), [{ client_id: 'panel', ...row }]);
  t.deepEqual(a1.rows('SELECT broker, filter, qos FROM brokers_table'), [{ broker: 'a2', ...row }]);
  for (const host of [b2, c2]) t.deepEqual(groups(host), [{ cluster: 'a', ...row }]);

  client.unsubscribe('plant/+/temp');
  world.run(200);
  for (const host of world.brokers) {
    t.deepEqual(host.rows('SELECT filter FROM clients_table UNION SELECT filter FROM brokers_table'), []);
    t.deepEqual(groups(host), []);
  }
});

test('a change goes up only when a filter appears, disappears or changes its QoS there', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const version = () => b1.rows("SELECT version FROM records WHERE header ->> 'cluster' = 'a'")[0].version;
  const first = world.subscriber(a1, 'x', 0);
  const before = version();
  world.subscriber(a1, 'x', 0);
  const other = world.subscriber(a2, 'x', 0);
  first.unsubscribe('x');
  world.run(500);
  t.is(version(), before);
  world.subscribe(other, 'x', 1);
  t.deepEqual(groups(b1), [{ cluster: 'a', filter: 'x', qos: 1 }]);
});

test('a publish at the far end of the tree, the moment that SUBACK comes, is delivered', (t) => {
  const world = simulate(t);
  const { a2, e2 } = world.build({ a: 2, b: 1, c: 1, d: 1, e: 2 }, { maxChildren: 1 });
  e2.syncMs = 20;
  const [first, second, publisher] = [a2, a2, e2].map((host) => world.client(host));
  for (let number = 0; number < 10; number++) {
    // The second changes no record, and must wait all the same.
    for (const client of [first, second]) {
      client.subscribe(`x/${number}`, number % 3, () => publisher.publish(`x/${number}`, `${client.id} ${number}`, 1));
      world.run(5);
    }
    world.run(500);
    for (const client of [first, second]) t.true(client.payloads.includes(`${client.id} ${number}`));
  }
});

test('SUBACK does not wait for those known to be away', (t) => {
  const world = simulate(t);
  const { a1, a2, c1 } = world.build({ a: 2, b: 1, c: 1 });
  a2.powerOff();
  c1.powerOff();
  world.converge();
  t.true(world.subscribe(world.client(a1), 'x', 1) < 100);
  t.is(a1.counters.unconfirmedSubscriptions, 0);
});

test('SUBACK comes after 5 s anyway, and is counted', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  b1.diskFailure = 'the disk is full';
  const waitedMs = world.subscribe(world.client(a1), 'x', 1);
  t.true(waitedMs > 4800 && waitedMs <= 5001);
  t.is(a1.counters.unconfirmedSubscriptions, 1);
});

test('a broker that boots alone accepts subscriptions and publishes, and rejoins unaided', (t) => {
  const world = simulate(t);
  const { a2, b1 } = world.build({ a: 2, b: 1 });
  const remote = world.subscriber(b1, 'x', 1);
  a2.powerOff();
  const heal = world.isolate(a2);
  a2.start();
  const local = world.subscriber(a2, 'x', 1);
  local.publish('x', 'from the island', 1);
  world.until(() => local.unacknowledged === 0 && local.received.length === 1, 'the acknowledgement', 5100);
  world.run(30_000);
  heal();
  world.until(() => remote.received.length === 1, 'the delivery', 3000);
  world.until(() => !tableFault(world.brokers), 'equal tables', 1000);
  t.deepEqual(remote.payloads, ['from the island']);
});

test('a starting broker holds publishes until it has its tables', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(a1, 'x', 1);
  for (const [name, cluster] of [
    ['b2', 'b'],
    ['c1', 'c'],
  ])
    world.client(world.host(name, cluster).start()).publish('x', name, 1);
  world.run(2000);
  t.deepEqual(subscriber.payloads, ['b2', 'c1']);
});

test("a lost cluster's QoS 0 interest ends, and its QoS 1 interest is held", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.subscriber(b1, 'fleeting', 0);
  world.subscriber(b1, 'kept', 1);
  const heal = world.isolate(b1);
  world.run(10_000);
  t.deepEqual(groups(a1), [{ cluster: 'b', filter: 'kept', qos: 1 }]);
  t.deepEqual(a1.status().away, ['b']);
  heal();
  world.until(() => !tableFault(world.brokers), 'equal tables', 3000);
});

test('rows that were damaged on disk are mended at the start', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  for (const filter of ['x', 'y']) for (const host of [a1, b1]) world.subscriber(host, filter, 1);
  a2.kill();
  a2.database.exec(
    "DELETE FROM groups_table WHERE filter = 'x'; UPDATE brokers_table SET filter = 'z' WHERE filter = 'y'",
  );
  a2.start();
  t.true(world.until(() => !tableFault(world.brokers), 'equal tables', 1000) > 0);
});

test('a change that went missing is mended by the next digest', (t) => {
  const world = simulate(t);
  const { a2, b1, b2 } = world.build({ a: 2, b: 2 });
  for (const deaf of [b1, b2]) {
    const { replication } = deaf.broker.router.books;
    replication.change = () => {};
    world.client(a2).subscribe(`for/${deaf.name}`, 1);
    world.run(100);
    t.truthy(tableFault(world.brokers));
    delete replication.change;
    world.until(() => !tableFault(world.brokers), 'equal tables', 5200);
  }
});

test("a representative that never knew a broker keeps that broker's interest", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1, { persistent: true });
  const publisher = world.client(a1);
  b1.powerOff();
  const stranger = world.host('b2', 'b').start();
  world.converge();
  world.subscriber(stranger, 'x', 1).unsubscribe('x');
  world.run(1000);
  publisher.publish('x', 'held', 1);
  world.run(60_000);
  b1.start();
  world.until(() => subscriber.received.length === 1, 'the delivery', 3000);
  t.deepEqual(subscriber.payloads, ['held']);
});

test('a representative that wakes from a stall does not drop what its members subscribed to meanwhile', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const [subscriber, publisher] = [world.subscriber(a2, 'old', 1), world.client(b1)];
  a1.process.pause(5000);
  world.run(3000);
  world.subscribe(subscriber, 'new', 1);
  a2.process.pause(8000);
  world.run(5000);
  publisher.publish('new', 'owed', 1);
  world.run(8000);
  t.deepEqual(subscriber.payloads, ['owed']);
});

test('a member that was dropped while a SUBACK waited for it cannot take over without that subscription', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const [subscriber, publisher] = [world.subscriber(b1, 'old', 1), world.client(a1)];
  world.manager.kill();
  const healLan = world.internet.cut((from, to) => from.lan === to.lan);
  let known = false;
  subscriber.subscribe('new', 1, () => {
    known = b1.status().tree.some(({ cluster, attached }) => cluster === 'a' && attached);
  });
  // The other site has the filter, in a version of the record that still lists b2.
  world.run(500);
  const healWan = world.isolate(b1);
  world.run(15_000);
  t.is(a1.status().tree[1].representative, b2.name);
  publisher.publish('new', 'owed if known', 1);
  world.run(1000);
  healLan();
  healWan();
  world.run(5000);
  t.true(!known || b1.counters.unconfirmedSubscriptions > 0 || subscriber.received.length === 1);
});
