import test from 'ava';
import { numerals } from '../../support/numbers.ts';
import { connectionsOf, count, laneOf, VIDEO, withLanes } from './simulated.ts';

const SHUTTING_DOWN = 0x8b;
const QUOTA_EXCEEDED = 0x97;
const TOO_LARGE = 0x95;
const UNAVAILABLE = 0x88;

const CHANGES = {
  added: { before: {}, change: (host) => host.setLanes(VIDEO) },
  removed: { change: (host) => host.setLanes({}) },
  renamed: { change: (host) => host.setLanes({ film: VIDEO.video }) },
  killed: { change: (host) => host.workersOf('video')[0].kill() },
  hung: { change: (host) => host.workersOf('video')[0].process.pause(60_000) },
};

for (const [what, { before = VIDEO, change }] of Object.entries(CHANGES)) {
  for (const qos of [1, 2]) {
    test(`a lane is ${what} under QoS ${qos}: nothing is lost, and others notice nothing`, (t) => {
      const { world, a1, a2, b1 } = withLanes(t, before, { a: 2, b: 1 });
      const kept = (id) => ({ id, persistent: true });
      const listeners = [a1, a2, b1].map((host) => world.subscriber(host, 'frames', qos, kept(`cam-at-${host.name}`)));
      const panel = world.subscriber(a1, 'alarms', qos);
      const [camera, sensor] = [world.client(a1, kept('cam')), world.client(a1)];
      const disturbed = [];
      for (const client of [panel, sensor]) client.on('closed', () => disturbed.push(client.id));
      const [endFrames, endAlarms] = [count(world, camera, 'frames', qos), count(world, sensor, 'alarms', qos)];
      world.run(300);
      const logged = world.log.length;
      change(a1);
      world.run(1000);
      const alarms = endAlarms();
      world.run(10);
      t.deepEqual(panel.payloads, numerals(alarms));

      const frames = endFrames();
      const distinct = ({ payloads }) => (qos === 2 ? payloads : [...new Set(payloads)]);
      world.until(() => listeners.every((listener) => distinct(listener).length >= frames), 'the frames', 7000, 100);
      for (const listener of listeners) t.deepEqual(distinct(listener), numerals(frames));
      t.is(camera.sessionPresent, what !== 'added');
      t.deepEqual(disturbed, []);
      t.notRegex(world.log.slice(logged).join('\n'), /silent|lost|representative/);
    });
  }
}

test('a client is in the first lane that takes it, and a lane spreads its clients over its threads', (t) => {
  const { world, a1 } = withLanes(t, {
    front: { clientIds: ['cam-front'] },
    video: { clientIds: ['cam*'], threads: 2 },
    default: { threads: 3 },
  });
  for (const id of ['cam-front', 'cam-1', 'cam-2', 'cam-3', 'cam-4', 'webcam']) world.client(a1, { id });
  t.deepEqual(
    a1.status().lanes.map(({ name, threads }) => [name, threads.map(({ connections }) => connections)]),
    [
      ['front', [1]],
      ['video', [2, 2]],
      ['default', [1, 0, 0]],
    ],
  );
});

test('a broker without lanes starts no thread', (t) => {
  const { world, a1 } = withLanes(t, {});
  world.client(a1);
  t.deepEqual([a1.workers.size, a1.status().lanes], [0, []]);
});

test('a removed lane lets its clients take what they are owed, and they come back in the default lane', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  const viewer = world.subscriber(a1, 'x', 1, { id: 'cam', persistent: true, receiveMaximum: 1 });
  viewer.stopReading();
  for (const number of numerals(3)) world.publish(a1, 'x', number);
  a1.setLanes({});
  world.run(1000);
  t.like(laneOf(a1, 'video').threads, [{ state: 'draining', connections: 1 }]);
  viewer.goOnReading();
  world.until(() => viewer.sessionPresent, 'it to come back', 1000);
  world.until(() => !laneOf(a1, 'video'), 'the lane to end', 1000);
  t.deepEqual([viewer.payloads, viewer.farewell], [numerals(3), SHUTTING_DOWN]);
  t.deepEqual([connectionsOf(a1), a1.workers.size], [{ default: 1 }, 1]);
});

test('a client that takes nothing does not keep a removed lane alive', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  Object.assign(world.subscriber(a1, 'x', 1, { id: 'cam' }), { mute: true }).stopReading();
  world.publish(a1, 'x', 'owed');
  a1.setLanes({});
  world.run(10_000);
  t.deepEqual(a1.workersOf('video'), []);
});

test('with fewer threads, only the clients of those that end reconnect', (t) => {
  const { world, a1 } = withLanes(t, { default: { threads: 2 } });
  const clients = [world.client(a1), world.client(a1)];
  a1.setLanes({ default: {} });
  world.run(1000);
  t.deepEqual(
    clients.map(({ farewell }) => farewell),
    [undefined, SHUTTING_DOWN],
  );
  t.like(laneOf(a1, 'default'), { connections: 2, threads: { length: 1 }, counters: { restarts: 0 } });
});

test('a lane that stalls for a moment is left alone, and one that hangs is replaced within 6 s', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  world.run(2000);
  const [worker] = a1.workersOf('video');
  worker.process.pause(4000);
  world.run(10_000);
  t.deepEqual(a1.workersOf('video'), [worker]);
  worker.process.pause(60_000);
  world.run(6000);
  t.like(laneOf(a1, 'video'), { threads: [{ state: 'running' }], counters: { restarts: 1 } });
  t.regex(a1.lines.join('\n'), /a thread of lane video is being replaced.*has not answered for 5 s/);
});

test('a stall of the main thread is not blamed on the lanes', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  const workers = [...a1.workers];
  a1.process.pause(20_000);
  world.run(25_000);
  t.true(workers.every(({ process }) => process.alive));
});

test('a lane that dies again and again is started once a second, refuses clients meanwhile, and is a problem', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  const killer = world.process.every(100, () => a1.workersOf('video')[0]?.kill());
  const refusals = new Set();
  const camera = world.arrive(a1, { id: 'cam' }).on('refused', (reason) => refusals.add(reason));
  world.run(5000);
  const { restarts } = laneOf(a1, 'video').counters;
  t.true(restarts >= 4 && restarts <= 6, `${restarts} restarts`);
  t.deepEqual([...refusals], [UNAVAILABLE]);
  t.deepEqual(a1.status().problems, ['the threads of lane video do not last: it was killed']);
  killer.cancel();
  world.run(3000);
  t.deepEqual([camera.connected, a1.status().problems], [true, []]);
});

test('the wills of a killed lane are published', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  const watcher = world.subscriber(a1, 'gone', 1);
  world.client(a1, { id: 'cam', will: { topic: 'gone', payload: 'cam', qos: 1 } });
  a1.workersOf('video')[0].kill();
  world.run(500);
  t.deepEqual(watcher.payloads, ['cam']);
});

test('each lane counts its own traffic, and the broker all of it', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  world.subscriber(a1, 'x', 1);
  const camera = world.client(a1, { id: 'cam' });
  for (const number of numerals(200)) {
    camera.publish('x', number, number < 20 ? 1 : 0);
    world.run(1);
  }
  world.run(500);
  t.like(laneOf(a1, 'video').counters, { published: 200, delivered: 0 });
  t.like(laneOf(a1, 'default').counters, { published: 0, delivered: 200 });
  t.like(a1.counters, { published: 200, delivered: 200 });
});

test('clients that were connected before their lane was added stay, and the log counts them', (t) => {
  const { world, a1 } = withLanes(t, { default: {} });
  const [camera] = [world.client(a1, { id: 'cam' }), world.client(a1)];
  a1.setLanes({ video: { ...VIDEO.video, maxConnections: 9 } });
  world.run(1000);
  t.like(laneOf(a1, 'video'), { connections: 1, threads: [{ connections: 0 }] });
  t.regex(a1.lines.join('\n'), /the lanes are video \(threads 1, max_connections 9\), .*\n.*when they next connect: 1/);
  camera.drop();
  world.run(1000);
  t.like(laneOf(a1, 'video'), { connections: 1, threads: [{ connections: 1 }] });
});

for (const [what, reason, send] of [
  ['filters', QUOTA_EXCEEDED, (client) => client.subscribeToAll(Array(100_001).fill({ topic: 'x', qos: 0 }))],
  ['properties', TOO_LARGE, (client) => client.subscribe('x', 0, undefined, { a: Array(20).fill('x'.repeat(60_000)) })],
]) {
  test(`a request with too many ${what} costs only its own connection`, (t) => {
    const { world, a1 } = withLanes(t, VIDEO);
    const [camera, bystander] = ['cam-1', 'cam-2'].map((id) => world.client(a1, { id }));
    send(camera);
    world.run(100);
    t.deepEqual([camera.farewell, bystander.connected], [reason, true]);
  });
}

test('a piped client that never reads is let go after its keep-alive', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  a1.keepsSockets = true;
  const accept = a1.broker.mqtt.accept.bind(a1.broker.mqtt);
  let ended = false;
  a1.broker.mqtt.accept = (stream, visitor) => {
    a1.broker.mqtt.accept = accept;
    accept(
      stream.on('close', () => (ended ||= true)),
      visitor,
    );
  };
  Object.assign(world.subscriber(a1, 'x', 0, { id: 'cam', keepAliveS: 2 }), { absent: true }).stopReading();
  const sensor = world.client(a1);
  for (const _ of numerals(40)) sensor.publish('x', Buffer.alloc(100_000));
  world.run(15_000);
  t.true(ended);
});

test('a client whose socket never reaches its thread is let go, and the log has the cure', (t) => {
  const { world, a1 } = withLanes(t, VIDEO);
  const [worker] = a1.workersOf('video');
  worker.handOver = () => true;
  const camera = world.arrive(a1, { id: 'cam' });
  world.run(100);
  delete worker.handOver;
  world.until(() => camera.connected, 'its second try', 11_000);
  t.like(laneOf(a1, 'video'), { connections: 1, threads: [{ connections: 1 }], counters: { restarts: 0 } });
  t.regex(a1.lines.join('\n'), /a thread of lane video takes no connections: give it more threads/);
});
