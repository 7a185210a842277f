import test from 'ava';
import packets from 'mqtt-packet';
import { numerals } from '../../support/numbers.ts';
import { laneOf, reasonsOf, VIDEO, withLanes } from './simulated.ts';

const QUOTA_EXCEEDED = 0x97;
const KILOBYTE = 'x'.repeat(1000);
const limited = (limits) => ({ video: { ...VIDEO.video, ...limits } });

test('a lane at its max_connections turns away its own clients, but no takeover and no one else', (t) => {
  const { world, a1 } = withLanes(t, limited({ maxConnections: 2 }));
  const [first, second] = ['cam-1', 'cam-2'].map((id) => world.client(a1, { id }));
  const refusals = new Set();
  const third = world.arrive(a1, { id: 'cam-3' }).on('refused', (reason) => refusals.add(reason));
  world.client(a1, { id: 'panel' });
  first.absent = true;
  world.client(a1, { id: 'cam-1' });
  world.run(500);
  t.deepEqual([third.connected, [...refusals]], [false, [QUOTA_EXCEEDED]]);
  t.true(laneOf(a1, 'video').counters.turnedAway > 0);
  second.leave();
  world.until(() => third.connected, 'the free place to be taken', 500);
});

test('clients that arrive together do not pass max_connections', (t) => {
  const { world, a1 } = withLanes(t, limited({ maxConnections: 2 }));
  const clients = numerals(10).map((number) => world.arrive(a1, { id: `cam-${number}` }));
  world.run(1000);
  t.is(clients.filter(({ connected }) => connected).length, 2);
});

for (const qos of [0, 1]) {
  test(`at QoS ${qos}, max_messages_per_s slows a lane's publishers in equal shares, and loses nothing`, (t) => {
    const { world, a1 } = withLanes(t, limited({ maxMessagesPerS: 100, threads: 2 }));
    const ids = ['cam-1', 'cam-2', 'sensor'];
    const [one, two, free] = ids.map((id) => world.subscriber(a1, id, qos));
    for (const client of ids.map((id) => world.client(a1, { id }))) {
      for (const number of numerals(400)) client.publish(client.id, number, qos);
    }
    world.run(1000);
    const before = [one, two].map(({ received }) => received.length);
    t.true(before[0] + before[1] <= 200, `${before}`);
    t.is(free.received.length, 400);
    world.run(2000);
    t.deepEqual([one.received.length - before[0], two.received.length - before[1]], [100, 100]);
    world.run(5000);
    t.deepEqual([one.payloads, two.payloads], [numerals(400), numerals(400)]);
  });
}

test('a client that waits for its rate is not taken for silent, and goes on when the limit is lifted', (t) => {
  const { world, a1 } = withLanes(t, limited({ maxMessagesPerS: 1 }));
  const viewer = world.subscriber(a1, 'x', 0);
  const camera = world.client(a1, { id: 'cam', keepAliveS: 2 });
  const pings = world.process.every(1000, () => camera.publish('ping', ''));
  camera.on('closed', () => t.fail('it was cut off'));
  for (const number of numerals(20_000)) camera.publish('x', number);
  world.run(10_000);
  t.true(viewer.received.length <= 11);
  a1.setLanes(VIDEO);
  world.run(1000);
  pings.cancel();
  t.deepEqual(viewer.payloads, numerals(20_000));
});

function awaySubscriber(world, host, id) {
  const client = world.subscriber(host, 'x', 1, { id, persistent: true });
  client.leave();
  world.run(10);
  return client;
}

function publishSlowly(world, client, count) {
  for (const number of numerals(count)) {
    client.publish('x', number + KILOBYTE, 1);
    world.run(20);
  }
  world.until(() => client.unacknowledged === 0, 'the answers', 5000);
}

test('a lane at its max_queued_bytes has its own messages refused, and keeps those it acknowledged', (t) => {
  const { world, a1 } = withLanes(t, limited({ maxQueuedBytes: 20_000 }));
  const viewer = awaySubscriber(world, a1, 'cam-viewer');
  const camera = world.client(a1, { id: 'cam' });
  const reasons = reasonsOf(camera);
  publishSlowly(world, camera, 50);
  const taken = reasons.indexOf(QUOTA_EXCEEDED);
  t.true(taken >= 18 && taken <= 21, `${taken} were taken`);
  t.like(laneOf(a1, 'video').counters, { published: taken, refused: 50 - taken });

  const panel = world.subscriber(a1, 'alarm', 1);
  world.publish(a1, 'alarm', 'fire');
  t.deepEqual(panel.payloads, ['fire']);

  viewer.absent = false;
  world.run(1000);
  publishSlowly(world, camera, 1);
  t.deepEqual([viewer.received.length, reasons.at(-1), laneOf(a1, 'video').queuedBytes < 2000], [taken + 1, 0, true]);
});

test('what a lane has logged for a site that is away counts as queued', (t) => {
  const { world, a1, b1 } = withLanes(t, limited({ maxQueuedBytes: 20_000 }), { a: 1, b: 1 });
  const viewer = world.subscriber(b1, 'x', 1);
  const heal = world.isolate(b1);
  const [camera, sensor] = [world.client(a1, { id: 'cam' }), world.client(a1)];
  const [reasons, othersReasons] = [reasonsOf(camera), reasonsOf(sensor)];
  publishSlowly(world, camera, 50);
  publishSlowly(world, sensor, 50);
  const taken = reasons.indexOf(QUOTA_EXCEEDED);
  t.true(taken >= 18 && taken <= 21, `${taken} were taken`);
  t.deepEqual([...new Set(othersReasons)], [0]);
  heal();
  world.until(() => viewer.received.length === taken + 50, 'the backlog');
});

test('other lanes never wait for a full one, whose largest session ends when they have sent as much again', (t) => {
  const { world, a1 } = withLanes(t, limited({ maxQueuedBytes: 20_000 }));
  const viewer = awaySubscriber(world, a1, 'cam-viewer');
  const sensor = world.client(a1);
  const reasons = reasonsOf(sensor);
  publishSlowly(world, sensor, 35);
  t.is(a1.counters.sessionsLost, 0);
  publishSlowly(world, sensor, 35);
  viewer.absent = false;
  world.run(500);
  t.deepEqual([reasons.includes(QUOTA_EXCEEDED), viewer.sessionPresent, a1.counters.sessionsLost], [false, false, 1]);
  t.regex(a1.lines.join('\n'), /lane video is far past its max_queued_bytes/);
});

test('a lane keeps what it has queued when its clients change', (t) => {
  const { world, a1, b1 } = withLanes(t, limited({ maxQueuedBytes: 20_000 }), { a: 1, b: 1 });
  world.subscriber(b1, 'x', 1);
  world.isolate(b1);
  const camera = world.client(a1, { id: 'cam' });
  publishSlowly(world, camera, 30);
  const reasons = reasonsOf(camera);
  a1.setLanes(limited({ maxQueuedBytes: 20_000, clientIds: ['cam*', 'other'] }));
  world.run(200);
  publishSlowly(world, camera, 1);
  t.deepEqual(reasons, [QUOTA_EXCEEDED]);
});

test("a full lane's wills go out", (t) => {
  const { world, a1 } = withLanes(t, limited({ maxQueuedBytes: 20_000 }));
  awaySubscriber(world, a1, 'cam-viewer');
  const watcher = world.subscriber(a1, 'gone', 1);
  const camera = world.client(a1, { id: 'cam', persistent: true, will: { topic: 'gone', payload: 'cam', qos: 1 } });
  publishSlowly(world, camera, 30);
  camera.drop();
  world.run(500);
  t.deepEqual(watcher.payloads, ['cam']);
});

test('a small max_queued_bytes drops no QoS 0 for a client that reads', (t) => {
  const { world, a1, b1 } = withLanes(t, limited({ maxQueuedBytes: 1024 }), { a: 1, b: 1 });
  const viewer = world.subscriber(a1, 'x', 0, { id: 'cam' });
  const sensor = world.client(b1);
  for (const _ of numerals(30)) {
    for (const number of numerals(50)) sensor.publish('x', number + KILOBYTE);
    world.run(100);
  }
  t.is(viewer.received.length, 1500);
});

test('each message of a transaction counts towards max_messages_per_s', (t) => {
  const { world, a1 } = withLanes(t, limited({ maxMessagesPerS: 10 }));
  const viewer = world.subscriber(a1, 'x', 0);
  const camera = world.client(a1, { id: 'cam' });
  const part = packets.generate({ cmd: 'publish', topic: 'x', payload: '' }, { protocolVersion: 5 });
  for (const _ of numerals(3)) camera.publish('$transaction', Buffer.concat(Array(50).fill(part)), 1);
  world.run(3000);
  t.is(viewer.received.length, 50);
  world.run(7000);
  t.is(viewer.received.length, 150);
});
