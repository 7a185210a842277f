import test from 'ava';
import { leftover } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';
import { addUser, removeUser, SHA512 } from '../access/fixtures.ts';
import { change, logIn } from '../access/simulated.ts';
import { ForeignBroker } from '../bridges/foreign-broker.ts';
import { configure, publishAll, restart, startBridged, untilConnected } from '../bridges/simulated.ts';
import { network, numbersOf, ordering, range, settle, TOPIC } from '../ordering/setup.ts';
import { attentive, restore, untilAtRest } from './restoring.ts';

const DAY_MS = 24 * 3600_000;
const WILL = { topic: 'state', payload: 'offline', qos: 1 };

for (const [name, sizes] of Object.entries({ a1: { a: 1 }, a2: { a: 2 } })) {
  test(`${name} comes back from before several restarts: no receiver gets a message twice, or misses a new one`, (t) => {
    const world = simulate(t);
    const { [name]: origin, a1, b2, c1 } = world.build({ ...sizes, b: 2, c: 1 });
    const subscribers = [b2, c1, ...(origin === a1 ? [] : [a1])].map((host) => world.subscriber(host, 'x', 1));
    publishAll(world, origin, 'x', numerals(10));
    const backup = origin.backup();
    t.truthy(leftover([origin]));
    for (let run = 1; run <= 3; run++) {
      publishAll(world, origin, 'x', numerals(10, 10 * run));
      world.run(2000);
      restart(world, origin);
    }
    restart(world, b2);
    world.subscribe(world.client(b2), 'unrelated', 1);
    world.subscribe(subscribers[0], 'x', 1);
    world.run(30_000);

    restore(world, origin, backup);
    publishAll(world, origin, 'x', numerals(10, 40));
    untilAtRest(world);
    world.publish(origin, 'x', '50', 0);
    world.run(500);
    for (const { payloads } of subscribers) t.deepEqual(payloads, numerals(51));
  });
}

test('a site that was cut off gets what the backup has for it, and then what is new', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const heal = world.isolate(b1);
  publishAll(world, a1, 'x', ['saved']);
  const backup = a1.backup();
  publishAll(world, a1, 'x', ['only on the lost disk']);
  restore(world, a1, backup);
  publishAll(world, a1, 'x', ['new']);
  heal();
  untilAtRest(world);
  t.deepEqual(subscriber.payloads, ['saved', 'new']);
});

test('a receiver stops asking for numbers that the restored log lacks, also while that is kept for another', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const [subscriber, away] = [attentive(world, b1, 'x'), attentive(world, b2, 'x')];
  b2.kill();
  publishAll(world, a1, 'x', ['saved']);
  const backup = a1.backup();
  world.run(2000);
  // It hears how far the stream goes, and gets none of it.
  const { inbox } = b1.broker.router.streams;
  inbox.receive = () => {};
  publishAll(world, a1, 'x', numerals(5));
  world.run(2000);
  a1.kill();
  world.run(500);
  delete inbox.receive;

  restore(world, a1, backup);
  publishAll(world, a1, 'x', ['new']);
  world.run(3000);
  const { origin } = a1.broker.router.streams;
  origin.asked = () => t.fail('b1 still asks');
  world.run(10_000);
  delete origin.asked;
  b2.start();
  untilAtRest(world);
  for (const { payloads } of [subscriber, away]) t.deepEqual(payloads, ['saved', 'new']);
});

for (const name of ['b1', 'b2']) {
  test(`the sessions of ${name} end with a restore, which is counted once, and their clients begin again`, (t) => {
    const world = simulate(t);
    const { a1, [name]: host } = world.build({ a: 1, b: 2 });
    const subscriber = attentive(world, host, 'x');
    Object.assign(subscriber, { absent: true }).drop();
    publishAll(world, a1, 'x', ['in the backup']);
    world.run(2000);
    const backup = host.backup();
    subscriber.absent = false;
    publishAll(world, a1, 'x', numerals(5));
    world.run(2000);

    restore(world, host, backup);
    world.run(2000);
    t.false(subscriber.sessionPresent);
    publishAll(world, a1, 'x', ['after']);
    untilAtRest(world);
    t.deepEqual(subscriber.payloads, ['in the backup', ...numerals(5), 'after']);

    restart(world, host);
    world.run(1000);
    t.true(subscriber.sessionPresent);
    t.is(host.counters.sessionsLost, 1);
    t.is(
      host.lines.filter((line) => line.startsWith('starting from a backup (persistent sessions ended: 1;')).length,
      1,
    );
  });
}

test('a session that is kept has its queue and what was held meanwhile, and its gap is counted and logged', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = attentive(world, b1, 'x');
  Object.assign(subscriber, { absent: true }).drop();
  publishAll(world, a1, 'x', ['in the backup']);
  world.run(2000);
  const backup = b1.backup();
  publishAll(world, a1, 'x', numerals(5));
  world.run(2000);
  b1.kill();
  publishAll(world, a1, 'x', ['held']);

  restore(world, b1, backup, { keepQueues: true });
  subscriber.absent = false;
  publishAll(world, a1, 'x', ['after']);
  untilAtRest(world);
  t.true(subscriber.sessionPresent);
  t.deepEqual(subscriber.payloads, ['in the backup', 'held', 'after']);
  t.is(b1.counters.skipped, 5);
  t.true(b1.lines.includes('skipping 5 messages that cluster a no longer keeps'));
});

test("a shared group's queue is not handed out again", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const worker = attentive(world, a1, '$share/g/x');
  Object.assign(worker, { absent: true }).drop();
  publishAll(world, a1, 'x', ['job']);
  const backup = a1.backup();
  const other = world.subscriber(b1, '$share/g/x', 1);
  world.run(3000);
  restore(world, a1, backup);
  publishAll(world, a1, 'x', ['next job']);
  world.run(5000);
  t.deepEqual(other.payloads, ['job', 'next job']);
});

test('a delayed message that was due before the restore is dropped, and a later one goes out', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  for (const ms of ['2000', '20000']) world.publish(a1, 'x', ms, 1, { userProperties: { 'skerry-delay-ms': ms } });
  const backup = a1.backup();
  world.run(5000);
  restore(world, a1, backup);
  world.run(20_000);
  t.deepEqual([subscriber.payloads, a1.counters.expired], [['2000', '20000'], 1]);
});

test('of the wills in a backup, only that of a client whose end no member has seen goes out', (t) => {
  const world = simulate(t);
  const { a2, b1 } = world.build({ a: 2, b: 1 });
  const watcher = world.subscriber(b1, 'state', 1);
  const [left, lost, cut] = ['left', 'lost', 'cut'].map((payload) =>
    world.client(a2, { persistent: true, will: { ...WILL, payload } }),
  );
  world.run(500);
  const backup = a2.backup();
  lost.absent = cut.absent = true;
  left.leave();
  lost.drop();
  world.run(2000);
  restore(world, a2, backup);
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['lost', 'cut']);
});

test('the wills in a backup that is days old do not go out', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const watcher = world.subscriber(b1, 'state', 1);
  const device = world.client(a1, { will: WILL });
  const backup = a1.backup();
  device.leave();
  world.run(500);
  a1.wallOffsetMs = 2 * DAY_MS;
  restore(world, a1, backup);
  world.run(15_000);
  t.deepEqual(watcher.payloads, []);
});

test('users are as they were last made, also by the broker that is restored', async (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1, b: 1 });
  change(a1, addUser, 'alice', SHA512);
  world.run(1000);
  const backup = a1.backup();
  change(a1, removeUser, 'alice');
  change(a1, addUser, 'bob', SHA512);
  world.run(1000);
  restore(world, a1, backup);
  world.run(100);
  t.is((await logIn(world, a1, 'alice')).code, 0x86);
  t.is((await logIn(world, a1, 'bob')).code, 0);
});

test('deleted retained messages stay deleted, and a newer value comes back from the members', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const retain = (host, topic, payload) => world.publish(host, `${host.name}/${topic}`, payload, 1, { retain: true });
  for (const host of [a1, b2]) for (const topic of ['gone', 'changed']) retain(host, topic, 'old');
  world.run(1000);
  const backups = [a1, b2].map((host) => host.backup());
  for (const host of [a1, b2]) {
    retain(host, 'gone', '');
    retain(host, 'changed', 'new');
  }
  world.run(1000);
  restore(world, a1, backups[0]);
  restore(world, b2, backups[1]);
  world.converge();
  // The newer value of a1 was on its disk alone.
  for (const host of [a1, b1, b2]) t.deepEqual(world.retainedAt(host), ['a1/changed=old', 'b2/changed=new']);
});

test('a bridge keeps its queue, and goes on both ways', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const a1 = startBridged(world, 'a1', remote, { in: ['in'], out: ['out'] });
  remote.silent = true;
  publishAll(world, a1, 'out', ['saved']);
  restore(world, a1, a1.backup());
  remote.silent = false;
  untilConnected(world, a1);
  const subscriber = world.subscriber(a1, 'in', 1);
  publishAll(world, a1, 'out', ['new']);
  remote.emit('in', 'inward');
  world.run(1000);
  t.deepEqual([remote.payloads, subscriber.payloads], [['saved', 'new'], ['inward']]);
});

test('a copy that is restored while the original runs is refused, and ends no session of the original', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const watcher = world.subscriber(b1, 'state', 1);
  const device = world.subscriber(a1, 'x', 1, { persistent: true, will: WILL });
  const twin = world.host('twin', 'a');
  restore(world, twin, a1.backup());
  world.run(15_000);
  t.is(twin.status().role, 'refused');
  publishAll(world, b1, 'x', ['still served']);
  world.run(500);
  t.deepEqual([device.payloads, watcher.payloads], [['still served'], []]);
});

test('a refused copy runs no bridge, and publishes no will or delayed message of the original', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const a1 = startBridged(world, 'a1', remote);
  world.client(a1, { will: { ...WILL, qos: 0 } });
  world.publish(a1, 'x', 'delayed', 1, { userProperties: { 'skerry-delay-ms': '5000' } });
  const [twin, connects] = [configure(world, world.host('twin', 'a'), remote), remote.connects.length];
  restore(world, twin, a1.backup());
  world.run(15_000);
  t.is(twin.status().role, 'refused');
  t.deepEqual([remote.connects.length, remote.payloads, twin.counters.published], [connects, ['delayed'], 0]);
});

test('a copy that began behind a cut gives up its bridge once it is refused', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const a1 = startBridged(world, 'a1', remote);
  const twin = configure(world, world.host('twin', 'a'), remote);
  const heal = world.isolate(twin);
  restore(world, twin, a1.backup());
  world.until(() => remote.connects.length > 2, 'the fight');
  heal();
  world.run(30_000);
  const connects = remote.connects.length;
  world.run(60_000);
  t.is(remote.connects.length, connects);
  const states = [a1, twin].map((host) => `${host.status().role} ${host.status().bridges[0].connected}`);
  t.deepEqual(states.sort(), ['refused false', 'representative true']);
});

test('a manager that is restored learns of the clusters that have come since', (t) => {
  const world = simulate(t);
  const { manager } = world;
  const { a1 } = world.build({ a: 1, b: 1 });
  const backup = manager.backup();
  world.build({ c: 1 });
  a1.kill();
  world.converge();
  manager.kill();
  manager.restore(backup);
  manager.start();
  world.build({ d: 1 });
  const listed = (name) => manager.status().clusters.some((cluster) => cluster.name === name);
  world.until(() => ['b', 'c', 'd'].every(listed), 'the registrations');
  t.deepEqual(world.running.at(-1).status().clusters, ['b', 'c', 'd']);
});

test('what waited for a number in the backup is not ordered a second time', (t) => {
  const { world, at, a1 } = network(t, { a: 1, b: 1, c: 1 });
  at.a1.on('connected', (present) => present || at.a1.subscribe(TOPIC, 1));
  world.client(a1).publish(TOPIC, 'first', 1);
  world.until(() => a1.rows('SELECT 1 FROM outbox').length > 0, 'the outbox', 1000, 0.1);
  const backup = a1.backup();
  world.run(5000);
  restore(world, a1, backup);
  settle(world);
  world.publish(a1, TOPIC, 'second');
  world.run(5000);
  for (const { payloads } of Object.values(at)) t.deepEqual(payloads, ['first', 'second']);
  t.is(a1.counters.sessionsLost, 1);
});

test('a restored voter makes no majority with one that has missed the same ring', (t) => {
  const { world, at, a1, b1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  const backup = a1.backup();
  const healC = world.isolate(c1);
  world.until(() => ordering(a1).voters.length === 2, 'a ring without c1');
  world.publish(b1, TOPIC, 'without c1');
  world.run(1000);
  a1.kill();
  const healB = world.isolate(b1);
  healC();
  restore(world, a1, backup);
  world.client(c1).publish(TOPIC, 'without b1', 1);
  world.run(30_000);
  t.deepEqual([at.c1.payloads, ordering(c1).waitingFor], [[], ['b/b1']]);

  healB();
  world.converge();
  settle(world);
  world.run(2000);
  for (const client of [at.b1, at.c1]) {
    t.deepEqual([client.payloads, numbersOf(client)], [['without c1', 'without b1'], range(2, 1)]);
  }

  // It has been part of a ring since, so its word counts again.
  b1.kill();
  world.client(c1).publish(TOPIC, 'last', 1);
  world.until(() => at.c1.payloads.at(-1) === 'last', 'a ring without b1');
});
