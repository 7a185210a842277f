import test from 'ava';
import { leftover } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';
import { numbers } from '../../support/numbers.ts';

const SHARE = '$share/workers/jobs/#';
const got = (...members) => members.flatMap(({ payloads }) => payloads.map(Number)).sort((a, b) => a - b);

function publish(world, host, count, qos = 1) {
  const publisher = world.client(host);
  for (const number of numbers(count)) publisher.publish(`jobs/${number}`, String(number), qos);
  world.until(() => publisher.unacknowledged === 0, 'PUBACK');
  world.run(1000);
}

for (const qos of [0, 1, 2]) {
  test(`at QoS ${qos} each message goes to one member in the network, in the publisher's cluster if there is one`, (t) => {
    const world = simulate(t);
    const { a1, a2, b1, c1 } = world.build({ a: 2, b: 1, c: 1 });
    const [near, nearer, far] = [a1, a2, b1].map((host) => world.subscriber(host, SHARE, qos));
    const others = ['jobs/#', '$share/others/jobs/+'].map((filter) => world.subscriber(a1, filter, qos));
    publish(world, a2, 60, qos);
    t.deepEqual([got(near, nearer), got(near).length, b1.counters.copiesReceived], [numbers(60), 30, 0]);
    for (const other of others) t.deepEqual(got(other), numbers(60));

    for (const member of [near, nearer]) member.received = [];
    publish(world, c1, 60, qos);
    t.deepEqual([got(near, nearer, far), got(far).length], [numbers(60), 20]);
  });
}

for (const persistent of [false, true]) {
  test(`what a ${persistent ? 'persistent' : 'clean'} member leaves unacknowledged goes to one at another site`, (t) => {
    const world = simulate(t);
    const { a1, b1 } = world.build({ a: 1, b: 1 });
    const idle = Object.assign(world.subscriber(a1, SHARE, 1, { persistent, receiveMaximum: 5 }), { mute: true });
    const spare = world.subscriber(b1, SHARE, 1);
    publish(world, a1, 50);
    Object.assign(idle, { absent: true }).drop();
    world.run(1000);
    t.deepEqual([got(idle), got(spare)], [numbers(5), numbers(50)]);
    Object.assign(idle, { absent: false, mute: false, received: [] });
    world.run(3000);
    t.deepEqual([idle.received, a1.counters.sessionsLost, leftover(world.brokers)], [[], 0, undefined]);
  });
}

test('a QoS 2 message that a member was sent goes to no other', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const idle = Object.assign(world.subscriber(a1, SHARE, 2, { receiveMaximum: 5 }), { mute: true });
  const spare = world.subscriber(b1, SHARE, 2);
  publish(world, a1, 50, 2);
  Object.assign(idle, { absent: true }).drop();
  world.run(1000);
  t.deepEqual(got(idle, spare), numbers(50));
});

test('a member that never answers holds up only what it has', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const idle = Object.assign(world.subscriber(a1, SHARE, 1, { receiveMaximum: 2 }), { mute: true });
  const lively = world.subscriber(a1, SHARE, 1);
  publish(world, a1, 20_000);
  t.deepEqual([idle.received.length, lively.received.length], [2, 19_998]);
  Object.assign(idle, { absent: true }).drop();
  world.run(500);
  t.deepEqual(got(lively), numbers(20_000));
});

for (const persistent of [false, true]) {
  test(`what a slow ${persistent ? 'persistent' : 'clean'} member has had for long outlives a crash, once`, (t) => {
    const world = simulate(t);
    const { a1 } = world.build({ a: 1 });
    const slow = Object.assign(world.subscriber(a1, SHARE, 1, { persistent, receiveMaximum: 2 }), { mute: true });
    const lively = world.subscriber(a1, SHARE, 1, { persistent: true });
    publish(world, a1, 8300);
    slow.absent = true;
    for (let crashes = 0; crashes < 2; crashes++) {
      a1.kill();
      a1.start();
      world.run(3000);
    }
    Object.assign(slow, { absent: false, received: [] });
    world.run(1000);
    t.deepEqual([got(lively), slow.received], [numbers(8300), []]);
  });
}

test('a slow member does not hold up the others behind a run of expired messages', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  Object.assign(world.subscriber(a1, SHARE, 1, { receiveMaximum: 1 }), { mute: true });
  const publisher = world.client(a1);
  for (const number of numbers(8300)) publisher.publish('jobs', 'stale', 1, { expiryS: number && 1 });
  publisher.publish('jobs', 'fresh', 1);
  world.run(3000);
  const lively = world.subscriber(a1, SHARE, 1);
  world.run(1000);
  t.deepEqual(lively.payloads, ['fresh']);
});

test('messages wait while all members are offline, and go to the first that connects anywhere', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.subscriber(a1, SHARE, 1, { persistent: true }).leave();
  publish(world, b1, 20);
  a1.powerOff();
  a1.start();
  world.converge();
  const newcomer = world.subscriber(b1, SHARE, 1);
  world.run(1000);
  t.deepEqual(newcomer.payloads.map(Number), numbers(20));
});

test('the messages of a group end with its last member', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const only = Object.assign(world.subscriber(a1, SHARE, 1), { mute: true });
  publish(world, a1, 3);
  Object.assign(only, { absent: true }).drop();
  world.run(500);
  const founder = world.subscriber(a1, SHARE, 1);
  founder.leave();
  world.run(62_000);
  t.deepEqual([founder.received, a1.counters.sessionsLost, a1.rows('SELECT * FROM sessions')], [[], 1, []]);
});

test("what a killed broker's member had not acknowledged goes to another when the broker is back", (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const idle = Object.assign(world.subscriber(a2, SHARE, 1), { mute: true, absent: true });
  const spare = world.subscriber(b1, SHARE, 1);
  publish(world, a1, 20);
  a2.kill();
  a2.start();
  world.run(5000);
  t.deepEqual([got(idle), got(spare)], [numbers(20), numbers(20)]);
});

test('30 s after a broker is lost its QoS 1 messages go to another member, and QoS 2 waits for it', (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  const [lost, spare] = [b1, c1].map((host) => world.subscriber(host, SHARE, 2, { persistent: true }));
  const publisher = world.client(a1);
  b1.powerOff();
  for (const number of numbers(40)) publisher.publish('jobs', String(number), number < 20 ? 1 : 2);
  world.run(25_000);
  t.is(spare.received.length, 20);
  world.run(20_000);
  t.deepEqual([got(spare).slice(0, 20), spare.received.length], [numbers(20), 30]);
  a1.kill();
  a1.start();
  world.run(45_000);
  t.is(spare.received.length, 30);
  b1.start();
  world.run(5000);
  t.deepEqual(got(lost, spare), numbers(40));
});

test('what is picked for a broker just after its return is not picked again', (t) => {
  const world = simulate(t);
  const { a1, a2, a3 } = world.build({ a: 3 });
  const members = [a2, a3].map((host) => world.subscriber(host, SHARE, 1, { persistent: true }));
  const publisher = world.client(a1);
  a2.stop();
  world.run(33_000);
  a2.start();
  for (const number of numbers(100)) {
    publisher.publish('jobs', String(number), 1);
    world.run(20);
  }
  world.run(1000);
  t.deepEqual(got(...members), numbers(100));
});

test('the only member of a group gets each message once more after a restart, not twice', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const only = Object.assign(world.subscriber(a1, SHARE, 1, { persistent: true }), { mute: true });
  for (const number of numbers(5)) world.publish(a1, 'jobs/x', String(number));
  world.run(2000);
  Object.assign(only, { absent: true }).drop();
  world.run(2000);
  a1.kill();
  a1.start();
  Object.assign(only, { absent: false, mute: false, received: [] });
  world.run(10_000);
  t.deepEqual(only.payloads.map(Number), numbers(5));
});

test('QoS 1 for a cut-off broker whose member has left waits for an offline member', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const gone = world.subscriber(b1, SHARE, 1);
  const offline = world.subscriber(a1, SHARE, 1, { persistent: true });
  offline.leave();
  world.run(1000);
  const publisher = world.client(a1);
  const heal = world.isolate(b1);
  for (const number of numbers(10)) publisher.publish('jobs', String(number), 1);
  world.run(1000);
  gone.leave();
  world.run(120_000);
  heal();
  world.run(20_000);
  offline.absent = false;
  world.run(2000);
  t.deepEqual([offline.sessionPresent, got(gone, offline)], [true, numbers(10)]);
});

for (const [role, name] of [
  ['picked broker', 'b1'],
  ['origin', 'a1'],
]) {
  test(`QoS 2 that waits while the ${role} is cut off, for a member that has since left, goes to another`, (t) => {
    const world = simulate(t);
    const hosts = world.build({ a: 1, b: 1, c: 1 });
    const [gone, spare] = [hosts.b1, hosts.c1].map((host) => world.subscriber(host, SHARE, 2));
    const heal = world.isolate(hosts[name]);
    publish(world, hosts.a1, 10, 2);
    gone.leave();
    world.run(120_000);
    heal();
    world.run(10_000);
    t.deepEqual(got(gone, spare), numbers(10));
  });
}
