import test from 'ava';
import { simulate } from '../../simulator/world.ts';

const will = (delayS) => ({
  topic: 'state',
  payload: 'offline',
  qos: 1,
  retain: true,
  properties: { willDelayInterval: delayS },
});

/** A client that says that it is online whenever it connects. */
function device(world, host, { delayS = 0, qos = 1, ...options } = {}) {
  const client = world.client(host, { id: 'device', will: will(delayS), ...options });
  const announce = () => client.publish('state', 'online', qos, { retain: true });
  announce();
  return client.on('connected', announce);
}

function network(t) {
  const world = simulate(t);
  const hosts = world.build({ a: 3, b: 1 });
  for (const host of world.brokers) host.syncMs = 10;
  return { world, ...hosts, watcher: world.subscriber(hosts.b1, 'state', 1) };
}

for (const victim of ['a1', 'a2']) {
  test(`the wills of the clients of ${victim} go out once, 10 s after it dies, and not again when it returns`, (t) => {
    const { world, watcher, b1, [victim]: host } = network(t);
    device(world, host).absent = true;
    world.run(500);
    host.powerOff();
    const tookMs = world.until(() => watcher.received.length === 2, 'the will');
    t.true(tookMs >= 10_000 && tookMs < 14_000, `${tookMs} ms`);
    host.start();
    world.run(15_000);
    t.deepEqual(watcher.payloads, ['online', 'offline']);
    t.deepEqual(world.retainedAt(b1), ['state=offline']);
  });
}

test('a will outlives a broker that dies right after CONNACK', (t) => {
  const { world, watcher, a2 } = network(t);
  world.client(a2, { will: will(0) }).absent = true;
  a2.powerOff();
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['offline']);
});

test('a broker that is alone in its cluster publishes the wills when it has restarted', (t) => {
  const { world, a1, b1 } = network(t);
  const watcher = world.subscriber(a1, 'state', 1);
  device(world, b1).absent = true;
  world.run(500);
  b1.powerOff();
  world.run(1000);
  b1.start();
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['online', 'offline']);
});

test('a will that was withdrawn does not go out when its broker dies', (t) => {
  const { world, watcher, a2 } = network(t);
  const client = device(world, a2);
  world.run(500);
  client.leave();
  world.run(100);
  a2.powerOff();
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['online']);
});

test("a will's delay holds when its broker dies, and a client that is back in time has none", (t) => {
  const { world, watcher, a2 } = network(t);
  const client = device(world, a2, { delayS: 30, persistent: true });
  world.run(500);
  a2.powerOff();
  world.run(20_000);
  a2.start();
  world.run(40_000);
  t.deepEqual(watcher.payloads, ['online', 'online']);
  client.absent = true;
  a2.powerOff();
  t.true(world.until(() => watcher.payloads.at(-1) === 'offline', 'the will', 40_000) >= 30_000);
});

for (const persistent of [false, true]) {
  test(`a second connection elsewhere closes a ${persistent ? 'persistent' : 'clean'} one, whose will comes first`, (t) => {
    const { world, watcher, a2, a3 } = network(t);
    const near = world.subscriber(a2, '#', 1);
    const far = world.subscriber(watcher.host, '#', 1);
    const first = Object.assign(world.client(a2, { id: 'device', will: will(0), persistent }), { absent: true });
    const second = world.client(a3, { id: 'device', persistent });
    second.publish('data', 'at QoS 0', 0);
    second.publish('data', 'at QoS 1', 1);
    world.run(15_000);
    t.deepEqual([first.connected, first.farewell, second.connected], [false, 0x8e, true]);
    for (const { payloads } of [near, far]) t.deepEqual(payloads, ['offline', 'at QoS 0', 'at QoS 1']);
  });
}

test('a client that moves on from a dead broker has its will before its next birth, and none after', (t) => {
  const { world, watcher, a2, a3 } = network(t);
  const client = device(world, a2);
  world.run(500);
  a2.powerOff();
  client.moveTo(a3);
  t.true(world.until(() => watcher.received.length === 3, 'the birth') < 1000);
  world.run(15_000);
  a2.start();
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['online', 'offline', 'online']);
});

test('the clients of a broker that was only cut off are made to announce themselves again', (t) => {
  const { world, watcher, a3, b1 } = network(t);
  const client = device(world, a3);
  world.run(500);
  const heal = world.isolate(a3);
  world.run(20_000);
  heal();
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['online', 'offline', 'online']);
  t.deepEqual([client.connected, world.retainedAt(b1)], [true, ['state=online']]);
});

test('a member that was off for days has no copy of a will that was withdrawn meanwhile', (t) => {
  const { world, watcher, a1, a2, a3 } = network(t);
  const client = device(world, a2);
  world.run(500);
  a3.powerOff();
  client.leave();
  world.run(500);
  world.skip(3 * 24 * 3600_000);
  a1.powerOff();
  a2.powerOff();
  a3.wallOffsetMs = 3 * 24 * 3600_000;
  a3.start();
  world.run(30_000);
  t.deepEqual(watcher.payloads, ['online']);
});

test('a will goes out once although another member is cut off', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, b1 } = world.build({ a: 3, b: 1 });
  const watcher = world.subscriber(b1, 'state/#', 1);
  const flag = (topic) => ({ topic, payload: topic, qos: 1, retain: true });
  const polite = world.client(a1, { will: flag('state/polite') });
  const rude = world.client(a2, { will: flag('state/rude') });
  world.run(500);
  const heal = world.isolate(a3);
  world.run(3000);
  polite.leave();
  Object.assign(rude, { absent: true }).drop();
  world.run(20_000);
  heal();
  world.run(30_000);
  t.deepEqual(watcher.payloads, ['state/rude']);
});

test('a broker that boots before its switch does not say that connected devices are offline', (t) => {
  const world = simulate(t);
  const { a1, a3, b1 } = world.build({ a: 3, b: 1 });
  const watcher = world.subscriber(b1, 'state', 1);
  const client = world.client(a1, { id: 'device', will: { topic: 'state', payload: 'offline', qos: 1, retain: true } });
  world.run(500);
  a3.powerOff();
  world.run(3000);
  const heal = world.isolate(a3);
  a3.start();
  world.run(20_000);
  heal();
  world.run(20_000);
  t.deepEqual([watcher.payloads, client.farewell], [[], undefined]);
});

test('the last of three brokers publishes the wills of two that were killed together', (t) => {
  const world = simulate(t);
  const { a1, a2, a3 } = world.build({ a: 3 });
  const watcher = world.subscriber(a3, 'state', 1);
  device(world, a1).absent = true;
  world.run(500);
  for (const host of [a1, a2]) host.kill();
  world.run(16_000);
  t.deepEqual(watcher.payloads, ['online', 'offline']);
});

test('one of two brokers publishes the wills of the other, also while the WAN has long been down', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2, b: 1 });
  const watcher = world.subscriber(a2, 'state', 1);
  device(world, a1).absent = true;
  world.isolate(a1, a2);
  world.run(60_000);
  a1.powerOff();
  world.run(14_000);
  t.deepEqual(watcher.payloads, ['online', 'offline']);
});

test('a will that a cut-off broker publishes late, for a client that has moved on, is not the last word', (t) => {
  const { world, watcher, a2, a3, b1 } = network(t);
  const client = device(world, a3);
  world.run(500);
  a3.process.pause(5000);
  client.moveTo(a2);
  world.run(15_000);
  t.deepEqual([watcher.payloads.at(-1), world.retainedAt(b1)], ['online', ['state=online']]);
});
