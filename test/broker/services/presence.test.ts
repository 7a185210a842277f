import test from 'ava';
import { metered } from '../../simulator/meter.ts';
import { simulate } from '../../simulator/world.ts';
import { instance, listsOf, send, senderOf } from './fixtures.ts';

const watchers = (world, hosts, filter = '$presence/s') => hosts.map((host) => world.subscriber(host, filter, 1));
const allShow = (clients, list) => () =>
  clients.every((client) => String(listsOf(client, 's').at(-1)) === String(list));

test('the whole list comes at once, and again after each change', (t) => {
  const world = simulate(t);
  const { a1, b2 } = world.build({ a: 1, b: 2 });
  const [early] = watchers(world, [a1]);
  const first = instance(world, b2, 's', 'one');
  instance(world, a1, 's', 'two');
  instance(world, a1, 'other', 'three');
  const [late] = watchers(world, [b2], '$presence/+');
  first.unsubscribe('$service/s');
  world.run(6000);
  t.deepEqual(listsOf(early, 's'), [[], ['b/one'], ['a/two', 'b/one'], ['a/two']]);
  t.deepEqual([listsOf(late, 's'), listsOf(late, 'other')], [[['a/two', 'b/one'], ['a/two']], [['a/three']]]);
  const [{ since, ...entry }] = JSON.parse(early.received[1].payload);
  t.deepEqual(entry, { service: 's', cluster: 'b', instance: 'one', address: '$service/s/b/one', broker: 'b2' });
  t.true(Math.abs(since / 1000 - b2.process.wallMs()) < 10_000);
});

test('a login, a logout and a crash show everywhere within a second, also while the service flaps', (t) => {
  const world = simulate(t);
  world.internet.wan.delayMs = 20;
  const hosts = world.build({ a: 2, b: 2, c: 2 });
  const all = watchers(world, Object.values(hosts));
  for (let round = 0; round < 6; round++) {
    const client = world.client(hosts.b2, { id: `i${round}` });
    client.subscribe('$service/s', 1);
    world.until(allShow(all, [`b/i${round}`]), 'the login', 1000, 1);
    if (round % 2) client.leave();
    else Object.assign(client, { absent: true }).drop();
    world.until(allShow(all, []), 'the logout', 1000, 1);
  }
  t.pass();
});

test('a lost broker takes its instances offline within a second of being missed', (t) => {
  const world = simulate(t);
  const { a1, a2, b1, b2, b3, c1 } = world.build({ a: 2, b: 3, c: 1 });
  for (const host of [b1, b2, b3, c1]) instance(world, host, 's', host.name);
  const all = watchers(world, [a1, a2]);
  b3.powerOff();
  world.until(() => b1.status().members.length === 2, 'the loss');
  world.until(allShow(all, ['b/b1', 'b/b2', 'c/c1']), 'the member', 1000);
  b1.powerOff();
  world.until(() => b2.status().role === 'representative', 'the election');
  world.until(allShow(all, ['b/b2', 'c/c1']), 'the representative', 1000);
  c1.powerOff();
  world.until(() => !a1.status().clusters.includes('c'), 'the loss');
  world.until(allShow(all, ['b/b2']), 'the cluster', 1000);
  t.is(listsOf(all[1], 's').length, 4, 'nobody else has blinked');
});

test('the instances of a cluster with many filters stay online while its representative changes', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const filters = Array.from({ length: 5000 }, (_, number) => ({ topic: `x/${number}`, qos: 0 }));
  world.client(b2).subscribeToAll(filters, () => {});
  instance(world, b2, 's', 'one');
  const [watcher] = watchers(world, [a1]);
  b1.stop();
  world.run(3000);
  t.deepEqual(listsOf(watcher, 's'), [['b/one']]);
});

test('a process that flaps costs about one update a second, whatever its client ids, and delays no other', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const [watcher] = watchers(world, [a1]);
  const { messages } = metered(world, () => {
    for (let number = 0; number < 500; number++) {
      const client = world.client(b1);
      client.subscribe('$service/s', 1);
      world.run(15);
      client.leave();
      world.run(15);
    }
  });
  const seconds = 500 * 0.04;
  t.true(messages.of('change') <= 4 + 1.25 * seconds, `${messages.of('change')} changes`);
  t.true(world.subscribe(world.client(b1), '$service/calm', 1) < 200);
  world.until(allShow([watcher], []), 'the last word', 1000);
  t.true(watcher.received.length <= 5 + 1.25 * seconds);
});

test('one restart is not made to wait, and shows as a new login', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const client = instance(world, b1, 's', 'one');
  const [watcher] = watchers(world, [a1]);
  client.drop();
  world.run(200);
  t.true(world.subscribe(client, '$service/s', 1) < 200);
  const [before, , after] = watcher.payloads.map((text) => JSON.parse(text)[0]);
  t.true(after.since > before.since);
});

test('an instance that moves to another broker is listed once', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const [watcher] = watchers(world, [a1]);
  instance(world, b2, 's', 'one');
  b2.powerOff();
  const moved = instance(world, b1, 's', 'one');
  send(world, watcher, '$service/s');
  world.run(3000);
  t.is(moved.received.length, 1);
  t.true(listsOf(watcher, 's').every((list) => list.length < 2));
  t.is(JSON.parse(watcher.payloads.at(-1))[0].broker, 'b1');
});

test('the digest mends a login and a logout that a broker has missed', (t) => {
  const world = simulate(t);
  const { a2, b1 } = world.build({ a: 2, b: 1 });
  const old = instance(world, b1, 's', 'old');
  const [watcher] = watchers(world, [a2]);
  const { replication } = a2.broker.router.books;
  replication.change = () => {};
  old.leave();
  world.client(b1, { id: 'new' }).subscribe('$service/s', 1);
  world.run(500);
  delete replication.change;
  t.deepEqual(listsOf(watcher, 's'), [['b/old']]);
  world.until(allShow([watcher], ['b/new']), 'the digest', 5100);
});

test('a subscriber that is slow, or has been away, gets the latest list', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const away = world.subscriber(a1, '$presence/s', 1, { persistent: true });
  const [slow] = watchers(world, [a1]);
  world.subscribe(slow, 'bulk', 0);
  away.leave();
  slow.stopReading();
  for (let count = 0; count < 2; count++) world.publish(a1, 'bulk', Buffer.alloc(2 * 2 ** 20), 0);
  for (const id of ['one', 'two', 'three']) instance(world, a1, 's', id);
  slow.goOnReading();
  away.absent = false;
  world.run(500);
  for (const client of [slow, away]) t.deepEqual(listsOf(client, 's'), [[], ['a/one', 'a/three', 'a/two']]);
});

test('a subscriber that never reads is not owed word of ever more services', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const [slow] = watchers(world, [a1], '$presence/+');
  world.subscribe(slow, 'bulk', 0);
  slow.stopReading();
  world.publish(a1, 'bulk', Buffer.alloc(2 * 2 ** 20), 0);
  const { mqtt, router } = a1.broker;
  const [changed] = [...router.services.watchers].slice(-1);
  for (let number = 0; number <= 100_000; number++) changed(`bygone-${number}`);
  world.run(1000);
  t.false(mqtt.connected.has(slow.id));
});

for (const [what, sizes, side] of [
  ['five brokers in three clusters', { a: 2, b: 2, c: 1 }, ['a1', 'a2']],
  ['one cluster', { a: 5 }, ['a2', 'a4']],
  ['five clusters', { a: 1, b: 1, c: 1, d: 1, e: 1 }, ['a1', 'b1']],
]) {
  test(`both sides of a 2 + 3 split of ${what} go on working`, (t) => {
    const world = simulate(t);
    const hosts = Object.values(world.build(sizes));
    const clients = hosts.map((host) => instance(world, host, 's', host.name));
    for (const client of clients) {
      world.subscribe(client, '$presence/s', 0);
      client.on(
        'message',
        (packet) => String(packet.payload) === 'ping' && client.publish(senderOf(packet), 'pong', 1),
      );
    }
    const works = (isWith) => {
      const reachable = (one) =>
        clients.filter((other) => isWith(one, other)).map(({ host }) => `${host.cluster}/${host.name}`);
      world.until(() => clients.every((one) => allShow([one], reachable(one))()), 'presence', 20_000, 100);
      for (const one of clients) {
        one.received = one.received.slice(-1);
        for (const { host } of clients) one.publish(`$service/s/${host.cluster}/${host.name}`, 'ping', 1);
      }
      world.run(2000);
      for (const one of clients) t.is(one.payloads.filter((text) => text === 'pong').length, reachable(one).length);
    };
    const heal = world.isolate(...hosts.filter(({ name }) => side.includes(name)));
    works((one, other) => side.includes(one.id) === side.includes(other.id));
    heal();
    works(() => true);
  });
}

test('80 services on each broker add nothing to idle traffic', (t) => {
  const idle = (services) => {
    const world = simulate(t);
    const { a2 } = world.build({ a: 2, b: 2 });
    const logins = Array.from({ length: services }, (_, number) => ({ topic: `$service/s${number}`, qos: 1 }));
    for (const host of world.brokers) world.client(host).subscribeToAll(logins, () => {});
    world.run(25_000);
    t.is(a2.broker.router.services.names.length, services);
    return metered(world, () => world.run(10_000)).bytesOf(a2) / 10;
  };
  const [one, many] = [idle(1), idle(80)];
  t.true(many < 1000 && many < 1.01 * one, `${many} against ${one}`);
});
