import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { ForeignBroker } from './foreign-broker.ts';
import { configure, numbers, publishAll, restart, startBridged, untilConnected } from './simulated.ts';

/** The bridge runs on a1. a2 has it in its settings too, and a3 has not. */
function start(t) {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const [a1, a2] = ['a1', 'a2'].map((name) => startBridged(world, name, remote, { in: ['in'], out: ['out'] }));
  const a3 = world.host('a3', 'a').start();
  world.converge();
  return { world, remote, a1, a2, a3 };
}

const hostAt = (host) => host.status().bridges[0]?.host;

/** A message each way every 50 ms. Gives the function that stops that, and says how many there were. */
function startTraffic(world, remote, host) {
  const client = world.client(host);
  let count = 0;
  const timer = world.process.every(50, () => {
    client.publish('out', String(count), 1);
    remote.emit('in', String(count++));
  });
  return () => {
    timer.cancel();
    return count;
  };
}

test('members that start together run a bridge once', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const hosts = ['a1', 'a2', 'a3'].map((name) => configure(world, world.host(name, 'a'), remote).start());
  world.converge();
  world.run(3000);
  t.is(
    hosts.filter(({ lines }) => lines.findLast((line) => /runs here/.test(line)) === 'bridge cloud runs here').length,
    1,
  );
  t.is(new Set(hosts.map(hostAt)).size, 1);
  for (const host of hosts) world.publish(host, 'x', host.name);
  world.run(200);
  t.deepEqual(remote.payloads, ['a1', 'a2', 'a3']);
});

for (const place of ['a2', 'a3', 'b1']) {
  test(`when the host loses power, the next sends what ${place} held for it at once, in order and once`, (t) => {
    const { world, remote, a1, a2, a3 } = start(t);
    const b1 = world.host('b1', 'b').start();
    world.converge();
    const origin = Object.assign({ a2, a3, b1 }[place], { syncMs: 70 });
    const subscriber = world.subscriber(a3, 'in', 1);
    const stop = startTraffic(world, remote, origin);
    world.run(1010);
    a1.powerOff();
    t.true(world.until(() => hostAt(a2) === 'a2' && a2.status().bridges[0].connected, 'the move') < 6000);
    world.run(2000);
    const count = stop();
    world.until(() => new Set(remote.payloads).size === count, 'what was picked for the lost host', 5000, 100);
    a1.start();
    world.converge();
    world.run(3000);
    t.deepEqual(subscriber.payloads, numbers(count));
    t.deepEqual([...new Set(remote.payloads)], numbers(count));
    t.true(remote.received.length <= count + 3);
  });
}

test('QoS 2 does not wait for a lost host either', (t) => {
  const { world, remote, a1, a3 } = start(t);
  a1.powerOff();
  world.publish(a3, 'out', 'x', 2);
  world.until(() => remote.received.length > 0, 'the message', 6000);
  t.deepEqual(remote.payloads, ['x']);
});

test('a broker that restarts while a former host is away does not send again what that has stored', (t) => {
  const { world, remote, a1, a2, a3 } = start(t);
  // While this one is away, the log is not freed.
  const a4 = world.host('a4', 'a').start();
  world.subscriber(a4, 'other', 1, { persistent: true });
  a4.powerOff();
  publishAll(world, a3, 'out', numbers(100));
  world.run(1000);
  a1.powerOff();
  world.until(() => hostAt(a2) === 'a2', 'the move');
  restart(world, a3);
  world.run(33_000);
  t.deepEqual(remote.payloads, numbers(100));
});

test('what waited at a dead host goes out in order when that returns, and the bridge stays where it is', (t) => {
  const { world, remote, a1, a2, a3 } = start(t);
  remote.down = true;
  remote.dropAll();
  publishAll(world, a3, 'out', numbers(3000));
  world.publish(a3, 'out', 'old', 1, { retain: true });
  world.run(5000);
  t.like(a3.status().bridges, [{ host: 'a1', connected: false, backlog: 3001 }]);
  t.regex(a3.status().problems.join(), /bridge cloud: it is not connected/);
  a1.kill();
  remote.down = false;
  world.until(() => hostAt(a3) === 'a2', 'the move');
  world.publish(a3, 'out', 'new', 1, { retain: true });
  world.run(2000);
  const connects = remote.connects.length;
  a1.start();
  world.until(() => remote.received.length >= 3002, 'the backlog');
  world.run(15_000);
  t.deepEqual(remote.payloads, ['new', ...numbers(3000), 'old']);
  t.is(String(remote.retained.get('out').payload), 'new');
  t.deepEqual([a1, a2, a3].map(hostAt), ['a2', 'a2', 'a2']);
  t.is(remote.connects.length, connects);
});

test('a host that returns does not take the bridge back from one that has no connection either', (t) => {
  const { world, remote, a1, a2 } = start(t);
  a1.kill();
  remote.down = true;
  world.until(() => hostAt(a2) === 'a2', 'the move');
  world.run(500);
  a1.start();
  world.run(2000);
  t.deepEqual([hostAt(a1), hostAt(a2)], ['a2', 'a2']);
});

test('a site that cannot reach the cluster keeps its messages for the latest host', (t) => {
  const { world, remote, a1, a2 } = start(t);
  const b1 = world.host('b1', 'b').start();
  world.converge();
  a1.kill();
  world.until(() => hostAt(a2) === 'a2', 'the move');
  world.converge();
  const heal = world.isolate(b1);
  world.until(() => b1.status().clusters.length === 1, 'the cut to be noticed');
  publishAll(world, b1, 'out', numbers(10));
  heal();
  world.until(() => remote.received.length === 10, 'the messages', 20_000);
  t.deepEqual(remote.payloads, numbers(10));
});

test('a large backlog for a host that died behind a cut goes to the next, ahead of what is new', (t) => {
  const { world, remote, a1 } = start(t);
  const b1 = world.host('b1', 'b').start();
  world.converge();
  const heal = world.isolate(b1);
  const client = world.client(b1);
  let count = 0;
  const publish = (bytes) => client.publish('out', String(count++).padEnd(bytes), 1);
  while (count < 100) publish(50_000);
  a1.powerOff();
  world.run(8000);
  const timer = world.process.every(20, () => publish(0));
  heal();
  world.until(() => remote.received.length > 100, 'the backlog');
  timer.cancel();
  world.until(() => remote.received.length >= count, 'the rest');
  t.deepEqual(remote.payloads.map(Number), numbers(count).map(Number));
});

test('a host that is stopped hands over at once, and nothing is doubled or left behind', (t) => {
  const { world, remote, a1, a3 } = start(t);
  remote.pace = (answer) => world.process.after(120, answer);
  const subscriber = world.subscriber(a3, 'in', 1);
  const stop = startTraffic(world, remote, a3);
  world.run(1000);
  a1.stop();
  world.run(3000);
  const count = stop();
  world.run(500);
  t.is(a1.process, undefined);
  t.deepEqual(
    remote.payloads.toSorted((a, b) => a - b),
    numbers(count),
  );
  t.deepEqual(subscriber.payloads, numbers(count));
});

test('a host that comes back without the bridge in its settings passes its backlog on', (t) => {
  const { world, remote, a1, a2 } = start(t);
  remote.down = true;
  remote.dropAll();
  publishAll(world, a1, 'out', numbers(10));
  restart(world, Object.assign(a1, { bridges: [] }));
  remote.down = false;
  world.until(() => remote.received.length === 10, 'the backlog');
  t.deepEqual([remote.payloads, hostAt(a2)], [numbers(10), 'a2']);
});

test('a member that was cut off, and got nowhere, does not take the bridge away on its return', (t) => {
  const { world, remote, a1, a2 } = start(t);
  const unreachable = Object.assign(new ForeignBroker(), { down: true });
  restart(world, configure(world, a2, unreachable, { in: ['in'], out: ['out'] }));
  world.converge();
  const heal = world.isolate(a2);
  world.until(() => hostAt(a2) === 'a2', 'it to try for itself', 40_000, 100);
  publishAll(world, a2, 'out', numbers(5));
  heal();
  world.converge();
  untilConnected(world, a2);
  world.until(() => remote.received.length === 5, 'what it had kept');
  t.deepEqual([remote.payloads, hostAt(a1), hostAt(a2), remote.connects.length], [numbers(5), 'a1', 'a1', 1]);
});
