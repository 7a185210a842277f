import test from 'ava';
import { holdOf, interestOf } from '../../../broker/interest.ts';
import { OwnMark } from '../../../broker/routing/ordering/own-mark.ts';
import { leftover } from '../../simulator/convergence.ts';
import { intercept } from '../../simulator/letter-faults.ts';
import { simulate } from '../../simulator/world.ts';
import { ALL, network, numbersOf, ordering, range, settle, TOPIC } from './setup.ts';

const DAY_S = 24 * 3600;

test('an origin that loses power before its first place is synced has its message ordered once', (t) => {
  const { world, at } = network(t, { a: 2, b: 1, c: 1 });
  const a3 = world.host('a3', 'a').start();
  world.converge();
  const publisher = world.client(a3, { persistent: true });
  let holding = true;
  const end = intercept(world, (host, { type }, deliver) => {
    if (host !== a3 || !holding || type !== 'here') return deliver(0);
    holding = false;
    world.process.after(500, () => (a3.syncMs = 900));
    deliver(600);
  });
  publisher.publish(TOPIC, 'once', 2);
  world.until(() => at.b1.received.length === 1, 'the message', 10_000, 1);
  end();
  a3.powerOff();
  Object.assign(a3, { syncMs: 1 }).start();
  world.until(() => publisher.unacknowledged === 0, 'PUBCOMP');
  world.run(2000);
  t.deepEqual(at.b1.payloads, ['once']);
  t.is(leftover(world.brokers), undefined);
});

test("QoS 0 keeps its place in a shared group's queue", (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 }, { manager: null });
  const member = world.subscriber(a1, `$share/g/${ALL}`, 1, { receiveMaximum: 2 });
  const publisher = world.client(a1);
  for (const number of range(30)) publisher.publish(TOPIC, '', number % 3);
  world.run(2000);
  t.deepEqual(numbersOf(member), range(30, 1));
});

test('a publish is refused when a session at its broker has no room for it', (t) => {
  const { world, at, a1 } = network(t, { a: 1 });
  const publisher = world.client(a1);
  const reasons = [];
  publisher.on('acknowledged', (_packet, reason) => reasons.push(reason));
  at.a1.leave();
  a1.spareBytes = 45_000;
  for (const _ of range(6)) {
    publisher.publish(TOPIC, Buffer.alloc(10_000), 1);
    world.run(1500);
  }
  t.deepEqual(reasons, [0, 0, 0, 0, 0x97, 0x97]);
});

test('the long hold of a session that has ended does not last while its broker goes on publishing', (t) => {
  const wheel = { nowMs: 0 };
  const holds = [];
  const participants = { me: { identity: 'i', cluster: 'a', name: 'a1' }, setOwn() {} };
  const mark = new OwnMark({ wheel }, participants, (_mark, interest) => holds.push(holdOf(interest)));
  mark.setSubscription(ALL, interestOf(1, 30 * DAY_S));
  mark.setSubscription(ALL, undefined);
  for (; wheel.nowMs <= 60_000; wheel.nowMs += 10_000) {
    mark.published();
    mark.tick(true);
  }
  t.deepEqual(holds, [30 * DAY_S, DAY_S]);
});

test('a broker that has missed a part of the sequence gets the retained values from that part', (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  for (const host of [a1, b1]) world.subscriber(host, ALL, 1);
  const standing = world.subscriber(c1, ALL, 0);
  const set = (value) => world.publish(a1, TOPIC, value.padEnd(5000), 1, { retain: true });
  set('old');
  world.retainedAt(c1, ALL);
  const heal = world.isolate(c1);
  world.run(10_000);
  set('new');
  world.until(() => ordering(a1).keptBytes === 0, 'the log to be trimmed');
  // The pull comes back before it hears of the gap.
  const end = intercept(world, (host, _letter, deliver) => deliver(host === c1 ? 5000 : 0));
  heal();
  world.run(10_000);
  end();
  settle(world);
  world.run(2000);
  const trimmed = (texts) => texts.map((text) => text.trim());
  t.deepEqual(trimmed(standing.payloads), ['old', 'new']);
  t.deepEqual(trimmed(world.retainedAt(c1, ALL)), [`${TOPIC}=new`]);
});

test('forgetting a site frees what is kept for it, and ends its sessions if it returns', (t) => {
  const { world, at, a1, b1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  const heal = world.isolate(c1);
  world.publish(a1, TOPIC, 'given up');
  world.run(15_000);
  b1.broker.router.forget('c');
  world.until(() => [a1, b1].every((host) => ordering(host).keptBytes === 0), 'the logs to drain');
  heal();
  settle(world);
  world.run(1000);
  t.deepEqual([at.c1.sessionPresent, at.c1.payloads], [false, []]);
});

test('a message as large as a packet may be reaches all, from MQTT 3.1.1 too', (t) => {
  const { world, at, a2 } = network(t, { a: 2, b: 1 }, { maxPacketBytes: 1024 });
  const publisher = world.client(a2, { version: 4 });
  publisher.publish(TOPIC, Buffer.alloc(1024 - 7 - TOPIC.length), 2);
  world.until(() => publisher.unacknowledged === 0, 'PUBCOMP');
  world.run(500);
  for (const subscriber of Object.values(at)) t.deepEqual(numbersOf(subscriber), [1]);
});
