import test from 'ava';
import { leftover, tableFault } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';
import { noise } from '../../support/telemetry.ts';

const DAY_MS = 24 * 3600 * 1000;

function publishAll(world, publisher, topic, payloads, qos = 1) {
  const reasons = [];
  const note = (_, reason) => reasons.push(reason);
  publisher.on('acknowledged', note);
  for (const payload of payloads) publisher.publish(topic, payload, qos);
  world.until(() => reasons.length === payloads.length, 'the acknowledgements', 120_000);
  publisher.off('acknowledged', note);
  return reasons;
}

test('what was acknowledged during a cut arrives after the origin is killed and the cut heals', (t) => {
  const world = simulate(t);
  const { a1, a2, b2 } = world.build({ a: 2, b: 2 });
  const subscriber = world.subscriber(b2, 'x', 1);
  const publisher = world.client(a2);
  const heal = world.isolate(a1, a2);
  for (let run = 0; run < 4; run++) {
    publishAll(world, publisher, 'x', numerals(250, 250 * run));
    a2.kill();
    world.run(3000);
    a2.start();
  }
  world.run(10_000);
  heal();
  world.until(() => subscriber.received.length > 0, 'delivery to resume', 3000);
  world.until(() => !leftover(world.brokers), 'the log to be freed');
  t.deepEqual(subscriber.payloads, numerals(1000));
});

test('when power fails everywhere, nothing acknowledged is missing, and nothing at QoS 2 is doubled', (t) => {
  for (let seed = 1; seed <= 10; seed++) {
    const world = simulate(t, seed);
    const { a2, b2 } = world.build({ a: 2, b: 2 });
    for (const host of world.brokers) host.syncMs = 20;
    const subscribers = [a2, b2].map((host) => world.subscriber(host, 'x', 2, { persistent: true }));
    const publisher = world.client(a2, { persistent: true });
    for (const [index, payload] of numerals(200).entries())
      world.process.after(index, () => publisher.publish('x', payload, 2));
    world.run(20 * seed);
    for (const host of world.brokers) host.powerOff();
    for (const host of world.brokers) host.start();
    world.run(10_000);
    for (const { payloads } of subscribers) t.deepEqual(payloads, numerals(200));
  }
});

test('a split that outlasts every timeout ends with equal members and tables, and no restart', (t) => {
  const world = simulate(t);
  const { a1, a2, b1, b2, c1 } = world.build({ a: 2, b: 2, c: 1 });
  const clients = [a1, a2, b1, b2, c1].map((host) => world.subscriber(host, `old/${host.name}`, 1));
  const heal = world.isolate(a2, b1, c1);
  world.run(20_000);
  for (const client of clients) {
    world.subscribe(client, `new/${client.host.name}`, 0);
    client.unsubscribe(`old/${client.host.name}`);
  }
  world.run(600_000);
  heal();
  world.converge(5000);
  world.run(1000);
  t.falsy(tableFault(world.brokers));
});

test('a rolling restart of every broker loses nothing, and pauses the others for under 1 s', (t) => {
  const world = simulate(t);
  const hosts = Object.values(world.build({ a: 2, b: 3, c: 1, d: 2 }, { maxChildren: 1, fanOut: 1 }));
  let restarting = '';
  let longestMs = 0;
  const subscribers = hosts.map((host) => world.subscriber(host, '#', 2, { persistent: true }));
  const publishers = hosts.map((host) => world.client(host, { persistent: true }));
  const sentAtMs = [];
  for (const subscriber of subscribers) {
    subscriber.on('message', ({ topic, payload }) => {
      if (![topic, subscriber.host.name].includes(restarting)) {
        longestMs = Math.max(longestMs, world.nowMs - sentAtMs[Number(payload)]);
      }
    });
  }
  const traffic = world.process.every(200, () => {
    for (const publisher of publishers) publisher.publish(publisher.host.name, `${sentAtMs.length}`, 2);
    sentAtMs.push(world.nowMs);
  });
  for (const host of hosts) {
    restarting = host.name;
    host.stop();
    world.run(2100);
    host.start();
    world.run(3000);
  }
  traffic.cancel();
  world.run(1000);
  for (const { received } of subscribers) {
    for (const { name } of hosts) {
      const payloads = received.filter(({ topic }) => topic === name).map(({ payload }) => `${payload}`);
      t.deepEqual(payloads, numerals(sentAtMs.length));
    }
  }
  t.true(longestMs < 1000, `${longestMs} ms`);
});

test('a log that is full for one site refuses only what is owed to it, and accepts again once it drains', (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 }, { maxLogBytes: 10_000 });
  const [far, near] = [world.subscriber(b1, 'b', 1), world.subscriber(c1, 'c', 1)];
  const publisher = world.client(a1);
  const heal = world.isolate(b1);
  world.run(10_000);
  const payloads = numerals(20).map((number) => number.padEnd(1000));
  const reasons = payloads.flatMap((payload) => publishAll(world, publisher, 'b', [payload]));
  t.deepEqual(reasons, [...Array(10).fill(0), ...Array(10).fill(0x97)]);
  t.true(a1.lines.some((line) => line.includes('the log for cluster b is full')));
  t.deepEqual(publishAll(world, publisher, 'c', ['other']), [0]);

  const old = world.client(a1, { version: 4 });
  old.publish('b', 'kept by the client', 1);
  world.until(() => !old.connected, 'MQTT 3.1.1 to be closed unacknowledged');

  heal();
  world.until(() => far.received.length === 11, 'the backlog, and the resend');
  t.deepEqual(far.payloads, [...payloads.slice(0, 10), 'kept by the client']);
  t.deepEqual(near.payloads, ['other']);
});

test('a full log that still drains slows its publishers, and refuses nothing', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 }, { maxLogBytes: 100_000 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const payloads = numerals(200).map((number) => number.padEnd(10_000));
  const reasons = publishAll(world, world.client(a1), 'x', payloads);
  t.deepEqual(new Set(reasons), new Set([0]));
  t.true(a1.status().backlog.b < 200_000);
  world.run(1000);
  t.deepEqual(subscriber.payloads, payloads);
});

test('a full log can drop its oldest instead, and counts them', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 }, { maxLogBytes: 10_000, whenLogFull: 'drop-oldest' });
  const subscriber = world.subscriber(b1, 'x', 1);
  const publisher = world.client(a1);
  const heal = world.isolate(b1);
  world.run(20_000);
  const payloads = numerals(25).map((number) => number.padEnd(1000));
  for (const payload of payloads) t.deepEqual(publishAll(world, publisher, 'x', [payload]), [0]);
  heal();
  world.run(5000);
  t.deepEqual(subscriber.payloads, payloads.slice(15));
  t.is(a1.counters.expired, 15);
});

test('a publisher that outruns the link fills the log, not the link, and all arrives about once', (t) => {
  const world = simulate(t);
  world.internet.wan.bytesPerMs = 5000;
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const publisher = world.client(a1);
  for (let number = 0; number < 400; number++) {
    publisher.publish('x', noise(250_000, number).fill(number, 0, 1), 1);
    world.run(5);
  }
  world.until(() => subscriber.received.length === 400, 'the backlog', 40_000, 100);
  t.true(subscriber.received.every(({ payload }, number) => payload[0] === number % 256));
  t.true(world.internet.wanBytes < 1.1 * 400 * 250_000);
});

test('a new member is spared the backlog that is held for another', (t) => {
  const world = simulate(t);
  const { a1, b2 } = world.build({ a: 1, b: 2 });
  const absent = world.subscriber(b2, 'x', 1, { persistent: true });
  const publisher = world.client(a1);
  b2.kill();
  publishAll(world, publisher, 'x', numerals(100));
  world.run(5000);
  const newcomer = world.subscriber(world.host('b3', 'b').start(), 'x', 1);
  publishAll(world, publisher, 'x', ['100']);
  world.run(2000);
  t.deepEqual(newcomer.payloads, ['100']);
  t.is(a1.counters.repaired, 0);
  b2.start();
  world.run(3000);
  t.deepEqual(absent.payloads, numerals(101));
});

test('an origin that is restored from a backup repeats nothing, and its new messages are not taken for old ones', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const publisher = world.client(a1);
  publishAll(world, publisher, 'x', numerals(10));
  const backup = a1.backup();
  publishAll(world, publisher, 'x', numerals(10, 10));
  world.run(2000);
  a1.kill();
  a1.restore(backup);
  a1.start();
  publishAll(world, publisher, 'x', numerals(10, 20));
  world.until(() => !leftover(world.brokers), 'the log to be freed');
  t.deepEqual(subscriber.payloads, numerals(30));
});

test('a disk whose sync takes 20 ms, or 2 s, loses no peer and does not hold up QoS 0', (t) => {
  for (const syncMs of [20, 2000]) {
    const world = simulate(t);
    const { a2, b2 } = world.build({ a: 2, b: 2 });
    const subscriber = world.subscriber(b2, '#', 1);
    const publisher = world.client(a2);
    for (const host of world.brokers) host.syncMs = syncMs;
    world.process.every(10, () => publisher.publish('stored', '', 1));
    world.run(10_000);
    publisher.publish('fleeting', '');
    world.until(() => subscriber.received.some(({ topic }) => topic === 'fleeting'), 'QoS 0', 15, 1);
    t.false(world.log.some((line) => /lost|gone|down/.test(line)));
  }
});

test('a full disk acknowledges nothing that it has not stored, and recovers', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const reasons = [];
  const publisher = world.client(a1).on('acknowledged', (_, reason) => reasons.push(reason));
  a1.diskFailure = 'cannot use broker.db (database or disk is full)';
  publisher.publish('x', 'caught', 1);
  world.run(5000);
  publisher.publish('x', 'refused', 1);
  publisher.publish('x', 'fleeting', 0);
  world.run(5000);
  t.deepEqual(reasons, []);
  t.deepEqual(a1.status().problems, [a1.diskFailure]);
  a1.diskFailure = undefined;
  world.run(2000);
  t.deepEqual(reasons, [0, 0x97]);
  t.deepEqual(subscriber.payloads, ['fleeting', 'caught']);
});

test('wall clocks that step a day, or are a month apart, drop no client and start no election', (t) => {
  const world = simulate(t);
  const { a1, a2, b1, b2 } = world.build({ a: 2, b: 2 });
  const away = world.subscriber(b2, 'x', 1, { persistent: true, expiryS: 600 });
  const publisher = world.client(a2, { keepAliveS: 60 }).on('closed', () => t.fail('a client was dropped'));
  away.absent = true;
  away.drop();
  const logged = world.log.length;
  for (const [index, stepMs] of [DAY_MS, -2 * DAY_MS, 30 * DAY_MS].entries()) {
    for (const host of index < 2 ? [a1, a2, b2, world.manager] : [b1, b2]) host.process.wallOffsetMs += stepMs;
    publishAll(world, publisher, 'x', [`${index}`]);
    world.run(20_000);
  }
  away.absent = false;
  world.run(1000);
  t.deepEqual(away.payloads, numerals(3));
  t.deepEqual(world.log.slice(logged), []);
});

for (const [bitsPerS, count, bytes] of [
  [50_000, 500, 1000],
  [50_000, 5, 100_000],
  [1_000_000, 10, 2_000_000],
]) {
  test(`a backlog of ${count} × ${bytes} bytes crosses a link of ${bitsPerS} bit/s about once`, (t) => {
    const world = simulate(t);
    world.internet.wan.bytesPerMs = bitsPerS / 8000;
    const { a1, a2, b2 } = world.build({ a: 2, b: 2 });
    const subscriber = world.subscriber(b2, 'x', 1);
    const heal = world.isolate(a1, a2);
    world.run(20_000);
    publishAll(
      world,
      world.client(a2),
      'x',
      numerals(count).map((number) => noise(bytes, Number(number))),
    );
    heal();
    const logged = world.log.length;
    const idealMs = (count * bytes * 8000) / bitsPerS;
    world.until(() => subscriber.received.length === count, 'the backlog', 1.2 * idealMs, 100);
    t.false(world.log.slice(logged).some((line) => /silent|lost/.test(line)));
  });
}

test('QoS 0 at twice the rate of the link does not starve QoS 1', (t) => {
  const world = simulate(t);
  world.internet.wan.bytesPerMs = 125;
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const [alarms] = [world.subscriber(b1, 'alarm', 1), world.subscriber(b1, 'video', 0)];
  const publisher = world.client(a1);
  world.process.every(100, () => publisher.publish('video', noise(25_000, Math.floor(world.nowMs))));
  world.run(30_000);
  publisher.publish('alarm', 'fire', 1);
  t.true(world.until(() => alarms.received.length > 0, 'the alarm') < 1000);
});

test('a publish that MQTT 3.1.1 must be closed for does not cost the one before it its acknowledgement', (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 }, { maxLogBytes: 1000 });
  const [healthy] = [world.subscriber(c1, 'c', 1), world.subscriber(b1, 'b', 1)];
  const publisher = world.client(a1, { version: 4 });
  world.isolate(b1);
  publishAll(world, publisher, 'b', ['x'.repeat(1000)]);
  world.run(10_000);
  a1.syncMs = 20;
  publisher.publish('c', 'once', 1);
  publisher.publish('b', 'refused', 1);
  world.run(5000);
  t.deepEqual(healthy.payloads, ['once']);
});

test('a member with a failed disk and no QoS 1 interest does not keep the log from being freed', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const subscriber = world.subscriber(b1, 'x', 1);
  b2.diskFailure = 'the disk is full';
  publishAll(world, world.client(a1), 'x', numerals(10));
  world.until(() => !leftover([a1]), 'the log to be freed', 21_000);
  t.deepEqual(subscriber.payloads, numerals(10));
});

test('a broker that moves to another cluster takes no cursors along', (t) => {
  const world = simulate(t);
  const { a1, b1, b2, c1 } = world.build({ a: 1, b: 2, c: 1 });
  world.subscriber(b1, 'b', 1);
  const publisher = world.client(a1);
  publishAll(world, publisher, 'b', numerals(100));
  world.run(1000);
  for (const host of [b2, c1]) host.kill();
  Object.assign(b2, { cluster: 'c', lan: 'c' }).start();
  world.converge();
  const subscriber = world.subscriber(b2, 'c', 1);
  publishAll(world, publisher, 'c', numerals(10));
  world.run(1000);
  t.deepEqual(subscriber.payloads, numerals(10));
});

test('a broker may not move to another cluster if that would lose messages', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const loner = world.host('loner', 'local', { manager: null }).start();
  world.subscriber(loner, 'x', 1, { persistent: true });
  world.subscriber(b1, 'x', 1, { persistent: true });
  b1.kill();
  publishAll(world, world.client(a1), 'x', ['owed']);
  for (const host of [a1, b1]) {
    host.kill();
    const message = new RegExp(`pass --cluster ${host.cluster}, or an empty --data`);
    t.throws(() => Object.assign(host, { cluster: 'new' }).start(), { name: 'SetupError', message });
  }
  loner.kill();
  Object.assign(loner, { cluster: 'first-site' }).start();
  t.is(loner.rows('SELECT * FROM sessions').length, 1);
});

test('delivery resumes within 3 s of a heal, wherever in the timers it falls', (t) => {
  for (let seed = 1; seed <= 40; seed++) {
    const world = simulate(t, seed);
    // So close that a call to a member races the one to its representative.
    Object.assign(world.internet.wan, { delayMs: seed % 4 ? 0.2 : 24, jitterMs: 0.3 });
    const { a2, b1, b2, c2 } = world.build({ a: 2, b: 2, c: 2 });
    const subscribers = [a2, c2].map((host) => world.subscriber(host, 'x', 1));
    const publisher = world.client(b2);
    world.process.every(250, () => publisher.publish('x', '', 1));
    world.run(1000);
    const heal = world.isolate(b1, b2);
    world.run(410 * seed);
    if (seed % 2) {
      b2.kill();
      b2.start();
    }
    heal();
    const counts = subscribers.map(({ received }) => received.length);
    const resumed = () => subscribers.every(({ received }, index) => received.length > counts[index]);
    t.true(world.until(resumed, 'delivery to resume') <= 3000, `seed ${seed}`);
  }
});

test('a full log that drains over a slow link still refuses nothing', (t) => {
  const world = simulate(t);
  world.internet.wan.bytesPerMs = 125;
  const { a1, b1 } = world.build({ a: 1, b: 1 }, { maxLogBytes: 2_000_000 });
  world.subscriber(b1, 'x', 1);
  const payloads = numerals(600).map((number) => noise(10_000, Number(number)));
  t.deepEqual(new Set(publishAll(world, world.client(a1), 'x', payloads)), new Set([0]));
});

test('after a heal on a busy link, the subscriber only ever gains on the publisher', (t) => {
  const world = simulate(t);
  world.internet.wan.bytesPerMs = 125;
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const publisher = world.client(a1);
  let published = 0;
  world.process.every(125, () => publisher.publish('x', noise(10_000, published++), 1));
  const heal = world.isolate(b1);
  world.run(30_000);
  heal();
  world.run(3000);
  const lags = numerals(12).map(() => {
    world.run(10_000);
    return published - subscriber.received.length;
  });
  t.true(
    lags.every((lag, index) => lag <= 2 || lag < (lags[index - 1] ?? 260)),
    `${lags}`,
  );
  t.true(lags.at(-1) <= 2, `${lags}`);
});

test("with the disk nearly full, others' messages wait in their logs, unless ending one large session makes room", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const [small, large] = ['small', 'large'].map((filter) => world.subscriber(b1, filter, 1, { persistent: true }));
  const live = world.subscriber(b1, 'alarm', 1);
  const publisher = world.client(a1);
  b1.spareBytes = 0;
  for (const topic of ['alarm', 'small', 'alarm']) publishAll(world, publisher, topic, ['held']);
  world.run(30_000);
  t.deepEqual([live.received.length, small.received.length, b1.counters.sessionsLost], [1, 0, 0]);

  b1.spareBytes = Number.POSITIVE_INFINITY;
  Object.assign(large, { absent: true }).drop();
  publishAll(world, publisher, 'large', Array(65).fill(Buffer.alloc(2 ** 20)));
  world.until(() => !a1.status().backlog.b, 'the backlog');
  t.deepEqual([live.received.length, small.received.length], [2, 1]);
  b1.spareBytes = 0;
  for (const topic of ['large', 'alarm']) publishAll(world, publisher, topic, ['more']);
  world.until(() => live.received.length === 3, 'the alarm', 11_000);
  t.true(b1.lines.some((line) => line.includes(large.id) && line.includes('the disk is nearly full')));
});

test("a subscriber's broker that is restored repeats its backup's queue, and one that is wiped has no session", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1, { persistent: true });
  const publisher = world.client(a1);
  const send = (payload) => publishAll(world, publisher, 'x', [payload]) && world.run(2000);
  Object.assign(subscriber, { absent: true }).drop();
  send('in the backup');
  const backup = b1.backup();
  subscriber.absent = false;
  send('between');
  b1.kill();
  b1.restore(backup);
  b1.start();
  send('after');
  t.deepEqual(subscriber.payloads, ['in the backup', 'between', 'in the backup', 'after']);

  b1.kill();
  b1.wipe();
  b1.start();
  subscriber.once('connected', (sessionPresent) => t.false(sessionPresent));
  world.run(5000);
  t.deepEqual(a1.status().away, ['b/b1']);
});
