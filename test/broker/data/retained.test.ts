import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { noise } from '../../support/telemetry.ts';

const DAY_MS = 24 * 3600 * 1000;
const RETAIN = { retain: true };
const kept = (host) => host.rows("SELECT key FROM ledger WHERE kind IN ('retained', 'known')").map(({ key }) => key);

test('a retained message is kept by every broker of its cluster, and goes to another only on a subscription', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, b1, c1 } = world.build({ a: 3, b: 1, c: 1 });
  world.publish(a3, 'x/1', 'one', 1, RETAIN);
  world.publish(a3, 'y/1', 'other', 0, RETAIN);
  world.run(6000);
  for (const host of [a1, a2, a3]) t.deepEqual(kept(host).sort(), ['x/1', 'y/1']);
  t.deepEqual([kept(b1), kept(c1)], [[], []]);

  a1.powerOff();
  a3.powerOff();
  world.converge();
  t.deepEqual(world.retainedAt(b1, 'x/+'), ['x/1=one']);
  t.deepEqual([kept(b1), kept(c1)], [['x/1'], []]);
});

test('an acknowledged retained message survives a power cut, and a member that joins later gets it', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  a1.syncMs = 20;
  world.publish(a1, 'x', 'kept', 1, RETAIN);
  a1.powerOff();
  a1.start();
  const a2 = world.host('a2', 'a').start();
  world.converge();
  world.run(500);
  a1.powerOff();
  world.converge();
  t.deepEqual(world.retainedAt(a2), ['x=kept']);
});

test('a subscriber anywhere gets only the newest of the values that several clusters keep', (t) => {
  const world = simulate(t);
  const { a1, b2, c1 } = world.build({ a: 1, b: 2, c: 1 });
  world.publish(a1, 'x', 'first', 1, RETAIN);
  world.publish(b2, 'x', 'second', 1, RETAIN);
  for (const host of [a1, b2, c1]) t.deepEqual(world.retainedAt(host), ['x=second']);
});

test('filters find retained messages as they find live ones, through many pages', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const publisher = world.client(a1);
  const topics = ['a', 'a/', 'a-b', 'a0', '/a', '$own/a', 'a/\u{1f600}', 'a/\uffee'];
  for (let number = 0; number < 3000; number++) topics.push(`a/${number}/v`);
  for (const topic of topics) publisher.publish(topic, 'x'.repeat(200), 1, RETAIN);
  world.until(() => publisher.unacknowledged === 0, 'PUBACK');
  const count = (filter) => world.retainedAt(b1, filter).length;
  world.internet.wan.delayMs = 1;
  t.deepEqual(
    ['a/#', 'a/+', '+/+/v', '#', '+', '+/a', '$own/#', 'a/7/v'].map(count),
    [3004, 3, 3000, 3007, 3, 1, 1, 1],
  );
});

test('a second subscription to a filter pulls only what has changed', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  for (let number = 0; number < 20; number++) world.publish(a1, `x/${number}`, 'x'.repeat(10_000), 1, RETAIN);
  world.retainedAt(b1);
  // Until a1 has heard that the subscriber left, it would send the new value live.
  world.run(100);
  world.publish(a1, 'x/0', 'new', 1, RETAIN);
  const before = world.internet.wanBytes;
  t.true(world.retainedAt(b1).includes('x/0=new'));
  t.true(world.internet.wanBytes - before < 10_000);
});

for (const qos of [0, 1]) {
  test(`a subscription that races retained publishes at QoS ${qos} sees them rise without a gap, to the newest`, (t) => {
    const world = simulate(t);
    const { a2, a3, b1, b2 } = world.build({ a: 3, b: 2 });
    for (const host of world.brokers) host.syncMs = 5;
    const publisher = world.client(a2);
    for (let round = 0; round < 12; round++) {
      const topic = `race/${round}`;
      const subscribers = [a2, a3, b1, b2].map((host) => world.client(host));
      for (const client of subscribers) {
        world.timeline.after(world.random.between(0, 90), () => client.subscribe(topic, qos));
      }
      for (let number = 1; number <= 40; number++) {
        publisher.publish(topic, String(number), qos, RETAIN);
        world.run(2);
      }
      world.run(1000);
      for (const { payloads } of subscribers) {
        t.deepEqual(
          payloads,
          payloads.map((_, index) => String(41 - payloads.length + index)),
        );
        t.is(payloads.at(-1), '40');
      }
    }
  });
}

test('a subscription that is made behind a cut gets the values when their cluster returns', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const heal = world.isolate(b1);
  world.run(10_000);
  world.publish(a1, 'x', 'late', 1, RETAIN);
  const subscriber = world.subscriber(b1, 'x', 1);
  heal();
  world.run(8000);
  t.deepEqual(subscriber.payloads, ['late']);
});

test('after a cut, QoS 1 gets its backlog once and in order, and QoS 0 gets the newest', (t) => {
  const world = simulate(t);
  const { a2, b1, b2 } = world.build({ a: 2, b: 2 });
  world.publish(a2, 'x', '0', 1, RETAIN);
  const owed = world.subscriber(b2, 'x', 1);
  const fleeting = world.subscriber(b2, 'y', 0);
  world.run(500);
  const heal = world.isolate(b1, b2);
  world.run(10_000);
  for (const topic of 'xy') for (const value of '123') world.publish(a2, topic, value, 1, RETAIN);
  heal();
  world.run(8000);
  t.deepEqual([owed.payloads, fleeting.payloads], [['0', '1', '2', '3'], ['3']]);
});

test('an older value that is owed is delivered late, and then the newest again', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const heal = world.isolate(b1);
  world.publish(a1, 'x', 'older', 1, RETAIN);
  world.run(10_000);
  world.publish(b1, 'x', 'newer', 1, RETAIN);
  heal();
  world.run(8000);
  t.deepEqual(subscriber.payloads, ['newer', 'older', 'newer']);
});

test('a restart just after the older value does not leave a subscriber on it', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1, { persistent: true });
  const heal = world.isolate(b1);
  world.publish(a1, 'x', 'older', 1, RETAIN);
  world.publish(b1, 'x', 'newer', 1, RETAIN);
  heal();
  world.until(() => subscriber.payloads.includes('older'), 'the older value');
  b1.kill();
  b1.start();
  world.run(3000);
  t.is(subscriber.payloads.at(-1), 'newer');
});

test('a subscription that still waits for its pulls is not left on a late older value', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.publish(a1, 'other', 'kept', 1, RETAIN);
  world.subscriber(b1, 'x', 1);
  const heal = world.internet.cut((from, to) => from === a1 && to === b1);
  world.publish(a1, 'x', 'older', 1, RETAIN);
  const subscriber = world.client(b1);
  subscriber.subscribe('+', 1);
  world.run(50);
  world.publish(b1, 'x', 'newer', 1, RETAIN);
  const answer = world.internet.cut((from, to) => from === b1 && to === a1);
  heal();
  world.run(1000);
  answer();
  world.run(5000);
  t.deepEqual(
    subscriber.received.filter(({ topic }) => topic === 'x').map(({ payload }) => String(payload)),
    ['newer', 'older', 'newer'],
  );
});

test('a deletion crosses a partition that outlasts every timeout, and the value does not come back', (t) => {
  const world = simulate(t);
  const { a1, a2, b1, c1 } = world.build({ a: 2, b: 1, c: 1 });
  world.publish(a2, 'gone', 'old', 1, RETAIN);
  world.publish(a2, 'both', 'older', 1, RETAIN);
  t.deepEqual(world.retainedAt(c1), ['both=older', 'gone=old']);
  const standing = world.subscriber(a1, 'gone', 0);
  const heal = world.isolate(a1, a2);
  world.run(20_000);
  world.publish(b1, 'gone', '', 0, RETAIN);
  world.publish(b1, 'both', 'newer', 1, RETAIN);
  world.skip(40 * DAY_MS);
  world.skip(DAY_MS);
  heal();
  world.converge();
  world.run(2000);
  for (const host of world.brokers) t.deepEqual(world.retainedAt(host), ['both=newer']);
  b1.powerOff();
  world.converge();
  for (const host of world.running) t.deepEqual(world.retainedAt(host, 'gone'), []);
  t.deepEqual(standing.payloads, ['old', '']);
});

test('a deletion is forgotten after 30 days', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.publish(a1, 'x', 'old', 1, RETAIN);
  world.retainedAt(b1);
  world.publish(a1, 'x', '', 1, RETAIN);
  world.run(500);
  world.skip(31 * DAY_MS);
  for (const host of [a1, b1]) t.deepEqual(host.rows('SELECT * FROM ledger'), []);
});

test('an expired value does not uncover an older one of another cluster', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.publish(a1, 'x', 'older', 1, RETAIN);
  world.publish(b1, 'x', 'brief', 1, { retain: true, expiryS: 5 });
  world.run(8000);
  b1.powerOff();
  world.converge();
  t.deepEqual(world.retainedAt(a1), []);
});

for (const offsetMs of [-30 * DAY_MS, 30 * DAY_MS]) {
  test(`with a clock ${offsetMs / DAY_MS} days off, a later value wins and expiry is on time`, (t) => {
    const world = simulate(t);
    const { a1 } = world.build({ a: 1 });
    const b1 = Object.assign(world.host('b1', 'b'), { wallOffsetMs: offsetMs }).start();
    world.converge();
    for (const [first, second] of [
      [a1, b1],
      [b1, a1],
    ]) {
      world.publish(first, 'x', 'earlier', 1, RETAIN);
      world.run(50);
      world.publish(second, 'x', 'later', 1, { retain: true, expiryS: 10 });
      world.run(3000);
      const subscriber = world.subscriber(first, 'x', 1);
      world.run(500);
      t.like(subscriber.received, [{ payload: Buffer.from('later'), properties: { messageExpiryInterval: 7 } }]);
      subscriber.leave();
      world.run(7000);
      t.deepEqual(world.retainedAt(first), []);
    }
  });
}

test('a subscription gets what a member of another cluster retained while it was cut off', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  world.publish(a1, 'x', 'old', 1, RETAIN);
  const heal = world.isolate(a2);
  world.run(10_000);
  world.publish(a2, 'x', 'new', 1, RETAIN);
  const subscriber = world.subscriber(b1, 'x', 1);
  world.run(1000);
  heal();
  world.converge();
  world.run(60_000);
  t.deepEqual(subscriber.payloads, ['old', 'new']);
});

test('a subscription gets what a member of another cluster had alone when it was killed', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  world.publish(a1, 'x', 'old', 1, RETAIN);
  world.run(500);
  a1.powerOff();
  world.converge();
  world.publish(a2, 'x', 'new', 1, RETAIN);
  a2.powerOff();
  a1.start();
  world.converge();
  const subscriber = world.subscriber(b1, 'x', 1);
  world.run(2000);
  a2.start();
  world.run(60_000);
  t.deepEqual([world.retainedAt(a1), subscriber.payloads], [['x=new'], ['old', 'new']]);
});

test('a pull ends although a member of the other cluster dies with a backlog', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  world.publish(a1, 'x', 'kept', 1, RETAIN);
  world.subscriber(b1, 'bulk', 1);
  const heal = world.isolate(b1);
  world.run(10_000);
  for (let count = 0; count < 200; count++) world.publish(a2, 'bulk', noise(50_000, count));
  world.internet.wan.bytesPerMs = 125;
  heal();
  world.run(10_000);
  const subscriber = world.subscriber(b1, 'x', 1);
  world.run(20_000);
  a2.powerOff();
  world.run(10_000);
  t.deepEqual(subscriber.payloads, ['kept']);
});

test('retained messages follow SUBACK although the broker restarts', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.publish(a1, 'x', 'kept', 1, RETAIN);
  world.retainedAt(b1);
  const subscriber = world.subscriber(b1, 'x', 1, { persistent: true });
  b1.kill();
  b1.start();
  world.run(20_000);
  t.deepEqual([subscriber.sessionPresent, subscriber.payloads], [true, ['kept']]);
});
