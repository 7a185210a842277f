import test from 'ava';
import { forceRing } from '../../../broker/routing/ordering/standing.ts';
import { leftover } from '../../simulator/convergence.ts';
import { intercept } from '../../simulator/letter-faults.ts';
import { simulate } from '../../simulator/world.ts';
import { ALL, network, numbersOf, ordering, range, settle, TOPIC } from './setup.ts';

const HOUR_MS = 3600 * 1000;

const force = ({ broker }) => forceRing(broker.router.ordered);

function reasonsOf(client) {
  const reasons = [];
  client.on('acknowledged', ({ payload }, reason) => reasons.push(payload.length > 99 ? reason : `${payload}`));
  return reasons;
}

test('in a partition the majority goes on, the rest wait and say for whom, and all catch up', (t) => {
  const { world, at, a1, c1, c2 } = network(t, { a: 1, b: 1, c: 2 });
  const plain = world.subscriber(c1, 'plain', 1);
  const [waiting, other] = [world.client(c2), world.client(c2)];
  const [acknowledged, others] = [waiting, other].map(reasonsOf);
  const heal = world.isolate(c1, c2);
  world.manager.powerOff();
  waiting.publish('plain', 'before', 1);
  waiting.publish(TOPIC, 'waited', 1);
  waiting.publish('plain', 'behind', 1);
  other.publish('plain', 'beside', 1);
  world.publish(a1, TOPIC, 'went on');
  world.run(10_000);

  t.deepEqual([acknowledged, others], [['before'], ['beside']]);
  t.deepEqual(plain.payloads.sort(), ['before', 'behind', 'beside']);
  t.deepEqual([at.b1.payloads, at.c1.payloads], [['went on'], []]);
  t.like(ordering(c2), { state: 'waiting', waitingFor: ['a/a1', 'b/b1'], unordered: 1 });
  t.regex(c2.status().problems.join(), /wait for a\/a1, b\/b1/);

  heal();
  world.until(() => waiting.unacknowledged === 0, 'the acknowledgements');
  world.run(2000);
  t.deepEqual(acknowledged, ['before', 'waited', 'behind']);
  for (const subscriber of Object.values(at)) t.deepEqual(subscriber.payloads, ['went on', 'waited']);
  t.is(leftover(world.brokers), undefined);
});

test('ordering goes on within 3 s of the loss of a representative', (t) => {
  for (const lost of ['a1', 'b1', 'c1']) {
    const { world, at, ...hosts } = network(t, { a: 2, b: 2, c: 2 });
    const publishers = [hosts.a2, hosts.b2, hosts.c2].map((host) => world.client(host));
    hosts[lost].kill();
    for (const client of publishers) client.publish(TOPIC, '', 1);
    t.true(world.until(() => [at.a2, at.b2, at.c2].every(({ received }) => received.length === 3), 'all') < 3000);
  }
});

test('a QoS 2 message that waits is ordered once, however often its broker restarts and it is sent again', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1 });
  const publisher = world.client(a1, { persistent: true });
  b1.powerOff();
  publisher.publish(TOPIC, 'once', 2);
  for (const _ of range(2)) {
    world.run(7000);
    a1.powerOff();
    a1.start();
  }
  world.run(7000);
  t.is(publisher.unacknowledged, 1);
  b1.start();
  world.until(() => publisher.unacknowledged === 0, 'PUBCOMP');
  world.run(1000);
  t.deepEqual([at.a1.payloads, at.b1.payloads], [['once'], ['once']]);
});

test('what waits is bounded, and the rest is refused', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1 });
  const heal = world.isolate(b1);
  const publisher = world.client(a1);
  const reasons = reasonsOf(publisher);
  for (const _ of range(10)) publisher.publish(TOPIC, Buffer.alloc(4 * 2 ** 20), 1);
  world.run(5000);
  t.is(ordering(a1).unordered, 8);
  heal();
  world.until(() => publisher.unacknowledged === 0, 'the answers');
  t.deepEqual(reasons, [...Array(8).fill(0), 0x97, 0x97]);
  world.until(() => at.b1.received.length === 8, 'the messages');
});

test('the client ids of what waits count towards the bound', (t) => {
  const { world, a1, b1 } = network(t, { a: 1, b: 1 });
  b1.powerOff();
  world.client(a1, { id: 'x'.repeat(200) }).publish(TOPIC, '', 1);
  world.run(100);
  t.true(a1.broker.router.ordered.outbox.bytes > 200 + TOPIC.length);
});

test('what is kept for an absent site is bounded, and drains when it returns', (t) => {
  const { world, at, a1, c1 } = network(t, { a: 1, b: 1, c: 1 }, { maxLogBytes: 50_000 });
  const heal = world.isolate(c1);
  const publisher = world.client(a1);
  const reasons = reasonsOf(publisher);
  const publish = () => {
    publisher.publish(TOPIC, Buffer.alloc(20_000), 1);
    world.until(() => publisher.unacknowledged === 0, 'the answer');
  };
  range(4).forEach(publish);
  heal();
  world.until(() => ordering(a1).keptBytes === 0, 'the log to drain');
  publish();
  t.deepEqual(reasons, [0, 0, 0, 0x97, 0]);
  world.run(1000);
  t.deepEqual(numbersOf(at.c1), [1, 2, 3, 4]);
});

test('with drop-oldest it goes on, and a site that has missed messages ends its sessions', (t) => {
  const { world, at, a1, c1 } = network(t, { a: 1, b: 1, c: 1 }, { maxLogBytes: 50_000, whenLogFull: 'drop-oldest' });
  const heal = world.isolate(c1);
  for (const _ of range(5)) world.publish(a1, TOPIC, Buffer.alloc(20_000));
  heal();
  settle(world);
  world.run(1000);
  t.deepEqual(numbersOf(at.b1), range(5, 1));
  t.deepEqual([at.c1.sessionPresent, numbersOf(at.c1)], [false, []]);
  t.is(c1.counters.skipped, a1.counters.expired);
});

test('messages are kept for as long as the hold, and then the session is told', (t) => {
  const { world, at, a1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  const plain = world.subscriber(c1, 'plain', 1).on('closed', () => t.fail('it has missed nothing'));
  const closed = [];
  at.c1.on('closed', () => closed.push(at.c1.payloads));
  for (const hours of [23, 25]) {
    const heal = world.isolate(c1);
    world.publish(a1, TOPIC, `${hours}`);
    world.run(10_000);
    for (const { process } of world.running) if (process !== c1.process) process.skippedMs += hours * HOUR_MS;
    world.run(4000);
    t.is(ordering(a1).keptBytes > 0, hours < 24);
    heal();
    settle(world);
    world.run(1000);
  }
  t.deepEqual(closed, [['23']]);
  t.regex(c1.lines.join(), /ordered messages 2 to 2 were given up/);
  t.true(plain.connected);
});

for (const [first, lateMs] of [
  ['the gap', 0],
  ['the end of its hold', 3000],
]) {
  test(`a session that is cut off right at its SUBACK is told too, if its broker first hears of ${first}`, (t) => {
    const world = simulate(t);
    const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
    world.publish(a1, TOPIC, 'before');
    const closed = [];
    const subscriber = world.subscriber(c1, ALL, 1).on('closed', () => closed.push(subscriber.payloads));
    const heal = world.isolate(c1);
    world.publish(a1, TOPIC, 'given up');
    world.run(10_000);
    for (const { process } of [a1, b1]) process.skippedMs += 25 * HOUR_MS;
    world.run(4000);
    t.false(c1.broker.router.ordered.parts.sequence.log.state.owed);
    intercept(world, (host, _letter, deliver) => deliver(host === c1 ? lateMs : 0));
    heal();
    world.run(10_000);
    t.deepEqual([closed, c1.counters.skipped], [[[]], 1]);
  });
}

test('two voters that have lost their link for good go on through the others', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1, c: 1, d: 1 });
  world.internet.cut((...ends) => ends.includes(a1) && ends.includes(b1));
  world.run(10_000);
  for (const host of world.brokers) world.client(host).publish(TOPIC, host.name, 1);
  world.run(1000);
  for (const subscriber of Object.values(at)) t.deepEqual(numbersOf(subscriber), range(4, 1));
  t.is(ordering(a1).voters.length, 4);
});

test('a subscription that is made behind a cut keeps its session, though the others have gone on', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 3 });
  world.publish(a2, TOPIC, 'before');
  const heal = world.isolate(a1);
  const subscriber = world.subscriber(a1, ALL, 1).on('closed', () => t.fail('nothing was owed to it'));
  world.publish(a2, TOPIC, 'unknown to it');
  world.run(3000);
  heal();
  settle(world);
  world.publish(a2, TOPIC, 'after');
  world.run(100);
  t.deepEqual(subscriber.payloads, ['after']);
});

test('a backlog of 500 kB crosses 50 kbit/s about once, while the others go on', (t) => {
  const { world, at, a1, c1 } = network(t, { a: 3, c: 1 });
  const heal = world.isolate(c1);
  for (const _ of range(50)) world.publish(a1, TOPIC, Buffer.from(world.random.id(10_000), 'base64url'));
  world.internet.wan.bytesPerMs = 6.25;
  heal();
  world.until(() => ordering(c1).state === 'catching-up', 'the heal');
  const publisher = world.client(a1);
  publisher.publish(TOPIC, 'meanwhile', 1);
  t.true(world.until(() => publisher.unacknowledged === 0, 'PUBACK') < 500);
  world.until(() => at.c1.received.length === 51, 'the backlog', 110_000, 500);
  settle(world);
  world.until(() => ordering(c1).voters.includes('c/c1'), 'its seat');
});

test('a message that takes a minute to cross a link is ordered all the same', (t) => {
  const { world, at, a1 } = network(t, { a: 1, b: 1, c: 1 });
  world.internet.wan.bytesPerMs = 6.25;
  world.client(a1).publish(TOPIC, Buffer.from(world.random.id(300_000), 'base64url'), 1);
  world.until(() => Object.values(at).every(({ received }) => received.length === 1), 'the message', 240_000, 500);
  t.pass();
});

test('a ring forms and then stays over round trips of 1.5 s', (t) => {
  const world = simulate(t);
  world.build({ a: 1, b: 1, c: 1, d: 1, e: 1 });
  world.internet.wan.delayMs = 750;
  world.run(20_000);
  const subscribers = world.brokers.map((host) => world.subscriber(host, ALL, 1));
  world.until(() => world.brokers.every((host) => ordering(host).voters.length === 5), 'five voters', 120_000, 500);
  const changes = () => world.log.filter((line) => line.includes('the voters')).length;
  const before = changes();
  for (const host of world.brokers) world.client(host).publish(TOPIC, host.name, 1);
  world.run(30_000);
  for (const subscriber of subscribers) t.deepEqual(numbersOf(subscriber), range(5, 1));
  t.is(changes(), before);
});

test('a voter whose disk fails is left out, and catches up', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 2, b: 1, c: 1 });
  b1.diskFailure = 'the disk is full';
  world.publish(a1, TOPIC, 'without it');
  t.deepEqual(ordering(a1).voters, ['a/a1', 'c/c1', 'a/a2']);
  b1.diskFailure = undefined;
  world.until(() => ordering(a1).voters.includes('b/b1'), 'its return');
  t.deepEqual(at.b1.payloads, ['without it']);
});

test('an operator can force a ring, and the lost voters rejoin it unharmed', (t) => {
  const { world, at, a1, b1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  world.publish(b1, TOPIC, 'before');
  t.throws(() => force(a1), { message: /nothing to force/ });
  world.run(100);
  for (const host of [b1, c1]) host.powerOff();
  world.client(a1).publish(TOPIC, 'waited', 1);
  world.run(15_000);
  force(a1);
  world.run(500);
  t.deepEqual(at.a1.payloads, ['before', 'waited']);
  for (const host of [b1, c1]) host.start();
  settle(world);
  world.publish(c1, TOPIC, 'after');
  world.run(500);
  for (const subscriber of Object.values(at)) t.deepEqual(numbersOf(subscriber), [1, 2, 3]);
});

test('where the old ring had gone on, a forced one ends the sessions that saw that', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1, c: 1 });
  const heal = world.isolate(a1);
  world.publish(b1, TOPIC, 'old ring');
  world.run(10_000);
  force(a1);
  world.publish(a1, TOPIC, 'forced ring');
  heal();
  settle(world);
  world.run(500);
  t.deepEqual([at.b1.sessionPresent, at.b1.payloads], [false, ['old ring']]);
  t.regex(b1.lines.join(), /forced elsewhere without ordered messages 1 to 1/);
  world.subscribe(at.b1, ALL, 1);
  world.publish(b1, TOPIC, 'together');
  world.run(500);
  t.deepEqual(
    [numbersOf(at.a1), numbersOf(at.b1)],
    [
      [1, 2],
      [1, 2],
    ],
  );
});

test('the first ring needs a majority of the brokers, so halves of a network do not each found one', (t) => {
  const world = simulate(t);
  const { a1, a2, b1, b2 } = world.build({ a: 2, b: 2 });
  const heal = world.isolate(a1, b1);
  world.run(15_000);
  const subscribers = [a1, a2, b2].map((host) => world.subscriber(host, ALL, 1));
  for (const client of subscribers) client.publish(TOPIC, client.id, 1);
  world.run(10_000);
  t.deepEqual(subscribers.flatMap(numbersOf), []);
  t.true(ordering(a1).waitingFor.includes('a/a2'));
  heal();
  world.until(() => subscribers.every(({ unacknowledged }) => unacknowledged === 0), 'the ring');
  settle(world);
  t.is(ordering(a1).number, 3);
});

test('a new cluster that cannot reach its manager waits for the network and its ring', (t) => {
  const { world, at, a1 } = network(t, { a: 1 });
  world.publish(a1, TOPIC, 'first');
  const b1 = world.host('b1', 'b');
  const heal = world.isolate(b1);
  world.client(b1.start()).publish(TOPIC, 'second', 1);
  world.run(10_000);
  t.regex(b1.status().problems.join(), /until this cluster has joined its network/);
  heal();
  world.until(() => at.a1.received.length === 2, 'the message');
  t.deepEqual(numbersOf(at.a1), [1, 2]);
});

test('of two sequences that were founded apart, one goes on for all', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 }, { manager: null });
  const a3 = world.host('a3', 'a', { manager: null });
  const heal = world.isolate(a3);
  const subscribers = [a1, a3.start()].map((host) => world.subscriber(host, ALL, 1));
  for (const host of [a2, a3, a3]) world.publish(host, TOPIC, host.name);
  world.run(2000);
  heal();
  world.converge();
  settle(world);
  world.publish(a3, TOPIC, 'joined');
  world.run(500);
  t.deepEqual(
    subscribers.map(({ payloads }) => payloads),
    [
      ['a2', 'joined'],
      ['a3', 'a3', 'joined'],
    ],
  );
  t.regex(a3.lines.join(), /the numbers change/);
});
