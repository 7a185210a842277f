import test from 'ava';
import { forceRing } from '../../../broker/routing/ordering/standing.ts';
import { electorates, inherit } from '../../../broker/routing/ordering/succession.ts';
import { intercept } from '../../simulator/letter-faults.ts';
import { network, numbersOf, ordering, settle, TOPIC } from './setup.ts';

const partsOf = ({ broker }) => broker.router.ordered.parts;
const force = ({ broker }) => forceRing(broker.router.ordered);
const count = (world, text) => world.log.filter((line) => line.includes(text)).length;

/** Loses the letters that `lost(letter, host)` picks. Gives the function that ends that. */
const lose = (world, lost) => intercept(world, (host, letter, deliver) => lost(letter, host) || deliver(0));

/** Has a voter number a message, which only it and `others` store. Gives the function that lets letters pass again. */
function leaveTail(world, host, payload, others = []) {
  world.publish(host, TOPIC, 'committed');
  world.run(500);
  const end = lose(world, ({ type }, to) => type !== 'entries' || !others.includes(to));
  world.client(host, { persistent: true }).publish(TOPIC, payload, 2);
  world.until(() => [host, ...others].every((each) => partsOf(each).sequence.log.last === 2), 'the tail');
  world.run(10);
  return end;
}

/** Lets a cluster `d` begin to take part, with a ring that all store and nobody learns the fate of. */
function leaveAccepted(world) {
  const d1 = world.host('d1', 'd').start();
  world.converge();
  const end = lose(world, ({ type }) => type === 'installed');
  world.subscriber(d1, TOPIC, 1);
  world.until(() => world.brokers.every((host) => partsOf(host).vote.accepted), 'the ring to be accepted');
  world.run(100);
  return { d1, end };
}

const voter = (name) => ({ identity: name, cluster: name, name });
const promise = (name, epoch, last) => ({ from: voter(name), log: { start: 0, cursor: 0, last, epoch } });

test('the highest epoch counts before the length of a tail', (t) => {
  const promises = [promise('a', 1, 9), promise('b', 2, 4), promise('c', 2, 5), promise('d', 0, 3)];
  t.like(inherit(promises), { source: voter('c'), base: 5, from: 2 });
});

test('an accepted ring has no say once one of its voters has promised without its log', (t) => {
  const [former, voters] = ['abc', 'ade'].map((names) => [...names].map(voter));
  const accepted = { epoch: 2, voters, former: [former] };
  t.deepEqual(electorates(accepted, [promise('a', 2, 0), promise('b', 1, 0)]), [voters, former]);
  t.deepEqual(electorates(accepted, [promise('a', 1, 0), promise('b', 1, 0)]), [former]);
});

test('a token that has gone back gives no number twice', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1, c: 1 });
  world.publish(a1, TOPIC, 'first');
  world.run(500);
  const end = intercept(world, (_host, letter, deliver) => {
    if (letter.type === 'token') letter.last = 0;
    deliver(0);
  });
  world.client(b1).publish(TOPIC, 'second', 1);
  world.run(500);
  end();
  world.run(8000);
  for (const subscriber of Object.values(at)) t.deepEqual(subscriber.payloads, ['first', 'second']);
});

test('a new ring adopts the longest tail, and its origin does not offer that again', (t) => {
  const { world, at, a1, b1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  const end = leaveTail(world, a1, 'tail', [c1]);
  a1.kill();
  end();
  world.publish(b1, TOPIC, 'next');
  a1.start();
  settle(world);
  world.run(2000);
  for (const subscriber of Object.values(at)) t.deepEqual(subscriber.payloads, ['committed', 'tail', 'next']);
});

test('the tail of a dead epoch is discarded, and its origin offers that again', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1, c: 1 });
  const end = leaveTail(world, a1, 'tail');
  a1.kill();
  end();
  world.publish(b1, TOPIC, 'next');
  a1.start();
  settle(world);
  world.run(2000);
  for (const subscriber of Object.values(at)) t.deepEqual(subscriber.payloads, ['committed', 'next', 'tail']);
});

test('a ring that may have begun has a say in the next, and the voters name whom they wait for', (t) => {
  const { world, at, a1, b1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  const { d1, end } = leaveAccepted(world);
  for (const host of [c1, d1]) host.kill();
  end();
  world.client(a1).publish(TOPIC, 'waited', 1);
  world.run(20_000);
  const before = count(world, 'proposing');
  world.run(20_000);
  t.deepEqual(at.a1.payloads, []);
  for (const host of [a1, b1]) t.like(ordering(host), { state: 'waiting', waitingFor: ['c/c1', 'd/d1'] });
  t.true(count(world, 'proposing') - before <= 6);
  d1.start();
  t.true(world.until(() => at.b1.received.length === 1, 'the message') < 8000);
});

test('a broker proposes nothing that it could forget, so one whose disk hangs leaves the ring alone', (t) => {
  const { world, a1, c1 } = network(t, { a: 2, b: 1, c: 1 });
  c1.syncMs = 3_600_000;
  world.publish(a1, TOPIC, 'without it');
  const { epoch } = partsOf(a1).vote.established;
  world.run(20_000);
  t.is(partsOf(a1).vote.promised, epoch);
});

test('with no room on any disk the voters try seldom and say that they wait, and go on when there is', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1, c: 1 });
  world.client(a1).publish(TOPIC, 'waited', 1);
  world.until(() => ordering(a1).unordered === 1, 'the outbox', 1000, 0.01);
  for (const host of world.brokers) host.spareBytes = 0;
  world.run(30_000);
  const before = count(world, 'proposing');
  world.run(20_000);
  t.true(count(world, 'proposing') - before <= 9);
  for (const host of [a1, b1]) t.is(ordering(host).state, 'waiting');
  for (const host of world.brokers) host.spareBytes = Number.POSITIVE_INFINITY;
  world.until(() => at.c1.received.length === 1, 'the message', 10_000);
});

test('a forced ring that keeps its own tail ends the sessions that had another message under that number', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1, c: 1 });
  const end = leaveTail(world, a1, 'tail');
  const heal = world.isolate(a1);
  world.run(10_000);
  end();
  world.publish(b1, TOPIC, 'old ring');
  force(a1);
  world.run(1000);
  heal();
  settle(world);
  world.run(500);
  t.deepEqual([numbersOf(at.a1), at.a1.payloads[1], at.b1.payloads[1]], [[1, 2], 'tail', 'old ring']);
  t.regex(b1.lines.join(), /forced elsewhere without ordered messages 2 to 2/);
});

test('forcing once is enough, whatever the brokers in reach have promised', (t) => {
  const { world, at, a1, a2, b1, c1 } = network(t, { a: 2, b: 1, c: 1 });
  for (const host of [b1, c1]) host.kill();
  world.client(a2).publish(TOPIC, 'waited', 1);
  world.run(10_000);
  partsOf(a1).vote.promise(1_000_000, 'one that is gone');
  force(a2);
  world.run(2000);
  t.deepEqual(at.a1.payloads, ['waited']);
});

test('a request for the token is met once, whatever count it names', (t) => {
  const { world, a1, b1 } = network(t, { a: 1, b: 1, c: 1 });
  let tokens = 0;
  world.publish(a1, TOPIC, 'first');
  intercept(world, (_host, letter, deliver) => {
    if (letter.type === 'want') letter.visits = 2 ** 40;
    tokens += Number(letter.type === 'token');
    deliver(0);
  });
  world.publish(b1, TOPIC, 'second');
  world.publish(a1, TOPIC, 'third');
  world.run(1000);
  const before = tokens;
  world.run(2000);
  t.is(tokens, before);
});
