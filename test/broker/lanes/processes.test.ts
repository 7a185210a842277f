import { execFileSync } from 'node:child_process';
import test from 'ava';
import packets from 'mqtt-packet';
import { lanesSetting } from '../../../broker/data/lanes/settings.ts';
import { mqttClient, RawClient } from '../../support/mqtt.ts';
import { numbers, numerals } from '../../support/numbers.ts';
import { createNetwork, startServer } from '../../support/processes.ts';
import { runBroker } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { isAlive, laneIn, pidsIn, servedIn, untilLanes } from './threads.ts';

const ALARMS = { alarms: { clientIds: ['alarm-*'] } };
const BOTH = { ...ALARMS, video: { clientIds: ['camera-*'] } };
const PUBLISH_EVERY_MS = 10;
const WINDOW_MESSAGES = 20;

const lanesOf = (lanes) => lanesSetting.parse(lanes);
const pidOf = (broker, lane) => laneIn(broker.status(), lane).threads[0].pid;
const encode = (packet) => packets.generate(packet, { protocolVersion: 5 });
const connectOf = (clientId) => encode({ cmd: 'connect', clientId, protocolVersion: 5 });
const payloadsOf = (received) => received.map(({ payload }) => String(payload));

async function brokerWithBoth(t) {
  const broker = await runBroker(t, { lanes: BOTH });
  await untilLanes(broker, 'alarms', 'video', 'default');
  return broker;
}

/** A client that keeps its session, comes back whenever it is cut off, and hears everybody's numbers. */
async function talker(t, broker, clientId) {
  const client = await mqttClient(t, broker.mqtt, {
    clientId,
    clean: false,
    properties: { sessionExpiryInterval: 600 },
    reconnectPeriod: 20,
    reconnectOnConnackError: true,
    resubscribe: false,
  });
  const topic = `numbers/${clientId}`;
  const self = { client, topic, sent: 0, acknowledged: 0, closes: 0, sessionsPresent: [] };
  client.on('close', () => self.closes++);
  client.on('connect', ({ sessionPresent }) => self.sessionsPresent.push(sessionPresent));
  await client.subscribeAsync('numbers/+', { qos: 1 });
  return self;
}

function publishNext(talker) {
  if (talker.sent - talker.acknowledged >= WINDOW_MESSAGES) return;
  talker.client.publish(talker.topic, String(talker.sent++), { qos: 1 }, (error) => {
    if (!error) talker.acknowledged++;
  });
}

/** QoS 1 may bring a number twice. */
function firstArrivals({ client }, { topic }) {
  return [...new Set(payloadsOf(client.received.filter((packet) => packet.topic === topic)))];
}

/** Two cameras and an alarm, each of which publishes numbers to all three until `finish`. */
async function startTraffic(t, broker) {
  const all = await Promise.all(['alarm-1', 'camera-1', 'camera-2'].map((id) => talker(t, broker, id)));
  const [alarm, ...cameras] = all;
  const publishing = setInterval(() => all.forEach(publishNext), PUBLISH_EVERY_MS);
  t.teardown(() => clearInterval(publishing));

  /** Waits until more numbers than could have been on their way have passed between each two of these. */
  async function flows(among = all) {
    const goals = new Map(among.map((from) => [from, from.sent + WINDOW_MESSAGES]));
    const reached = (to) => among.every((from) => firstArrivals(to, from).includes(String(goals.get(from))));
    await until(() => among.every(reached), 'the numbers to flow', 20_000);
  }

  /** Each camera must have had to reconnect so many times, and the alarm never. */
  async function finish(reconnections) {
    await flows();
    clearInterval(publishing);
    await until(() => all.every(({ sent, acknowledged }) => acknowledged === sent), 'the acknowledgements');
    for (const from of all) {
      for (const to of all) {
        await until(() => firstArrivals(to, from).includes(String(from.sent - 1)), `the last of ${from.topic}`);
        t.deepEqual(firstArrivals(to, from), numerals(from.sent));
      }
    }
    for (const { sessionsPresent } of cameras) t.deepEqual(sessionsPresent, Array(reconnections).fill(true));
    t.is(alarm.closes, 0);
  }

  await flows();
  return { alarm, cameras, flows, finish };
}

for (const [title, lanes] of Object.entries({ 'the first lanes are': {}, 'another lane is': ALARMS })) {
  test(`${title} added under traffic: nobody is cut off, and clients move in as they reconnect`, async (t) => {
    const broker = await runBroker(t, { lanes });
    const { cameras, flows, finish } = await startTraffic(t, broker);
    await broker.setLanes(lanesOf(BOTH));
    await untilLanes(broker, 'alarms', 'video', 'default');
    await flows();
    t.is(servedIn(broker.status()).video, 0);

    for (const { client } of cameras) client.stream.destroy();
    await finish(1);
    t.like(servedIn(broker.status()), { video: 2, default: 0 });
  });
}

test('a lane is removed under traffic: its clients go on in the default lane, and its process ends', async (t) => {
  const broker = await brokerWithBoth(t);
  const { finish } = await startTraffic(t, broker);
  const pid = pidOf(broker, 'video');
  await broker.setLanes(lanesOf(ALARMS));
  await untilLanes(broker, 'alarms', 'default');
  await finish(1);
  t.deepEqual(servedIn(broker.status()), { alarms: 1, default: 2 });
  await until(() => !isAlive(pid), 'the process to end');
});

test("a lane's process is killed under traffic, twice: it is replaced, and nothing is lost", async (t) => {
  const broker = await brokerWithBoth(t);
  const { flows, finish } = await startTraffic(t, broker);
  for (const restarts of [1, 2]) {
    process.kill(pidOf(broker, 'video'), 'SIGKILL');
    await until(() => laneIn(broker.status(), 'video').counters.restarts === restarts, 'the restart');
    await flows();
  }
  await finish(2);
  t.deepEqual(servedIn(broker.status()), { alarms: 1, video: 2, default: 0 });
  t.is(laneIn(broker.status(), 'alarms').counters.restarts, 0);
  t.regex(broker.lines.join('\n'), /lane video is being replaced \(clients cut off: 2\): .*SIGKILL/);
});

test("a lane's process hangs under traffic: the others go on, it is replaced, and nothing is lost", async (t) => {
  const broker = await brokerWithBoth(t);
  const { alarm, flows, finish } = await startTraffic(t, broker);
  const pid = pidOf(broker, 'video');
  process.kill(pid, 'SIGSTOP');
  await flows([alarm]);
  t.is(pidOf(broker, 'video'), pid);

  await finish(1);
  const restarts = broker.status().lanes.map(({ counters }) => counters.restarts);
  t.deepEqual(restarts, [0, 1, 0]);
  t.regex(broker.lines.join('\n'), /lane video is being replaced.*: it has not answered for 5 s/);
  await until(() => !isAlive(pid), 'the hung process to end');
});

/** Numbered publishes as one run of bytes, and the watcher that is to get them. */
async function pipeline(t, broker, count) {
  const watcher = await RawClient.open(t, broker.mqtt, { clientId: 'alarm-1' });
  await watcher.subscribe('t', 0);
  const payloads = numerals(count).map((numeral) => numeral.padEnd(200, '.'));
  const publishes = payloads.map((payload, index) =>
    encode({ cmd: 'publish', topic: 't', payload, qos: 1, messageId: index + 1 }),
  );
  return { watcher, payloads, bytes: Buffer.concat(publishes) };
}

test('more packets behind CONNECT than one read holds arrive whole and in order', async (t) => {
  const broker = await brokerWithBoth(t);
  const { watcher, payloads, bytes } = await pipeline(t, broker, 1000);
  const camera = await RawClient.open(t, broker.mqtt);
  camera.send(connectOf('camera-1'), bytes);
  const [connack, ...pubacks] = await camera.take(1001);
  t.like(connack, { cmd: 'connack', reasonCode: 0 });
  t.deepEqual(
    pubacks.map(({ messageId }) => messageId),
    numbers(1000, 1),
  );
  t.deepEqual(payloadsOf(await watcher.take(1000)), payloads);
  t.is(servedIn(broker.status()).video, 1);
});

// This fails if the broker's own process reads on from a socket that it has handed over.
test('bytes that come during the hand-over, in the middle of a packet, arrive whole and in order', async (t) => {
  const broker = await brokerWithBoth(t);
  const { watcher, payloads, bytes } = await pipeline(t, broker, 30);
  const [before, during] = [bytes.length / 3 + 1, (2 * bytes.length) / 3 + 100];
  const camera = await RawClient.open(t, broker.mqtt);
  const pid = pidOf(broker, 'video');

  // The hand-over lasts until the lane's process says that it has the socket.
  process.kill(pid, 'SIGSTOP');
  camera.send(connectOf('camera-1'), bytes.subarray(0, before));
  await until(() => servedIn(broker.status()).video === 1, 'the hand-over to begin');
  camera.send(bytes.subarray(before, during));
  // By the time of this answer, the broker's process has had its chance to read.
  await watcher.subscribe('other', 0);
  t.deepEqual(camera.unread, []);
  process.kill(pid, 'SIGCONT');

  t.like(await camera.next(), { cmd: 'connack', reasonCode: 0 });
  camera.send(bytes.subarray(during));
  t.deepEqual(payloadsOf(await watcher.take(30)), payloads);
});

test('a client that sends CONNECT, its packets and its close all at once is still heard', async (t) => {
  const broker = await brokerWithBoth(t);
  const { watcher, payloads, bytes } = await pipeline(t, broker, 30);
  const { socket } = await RawClient.open(t, broker.mqtt);
  socket.end(Buffer.concat([connectOf('camera-1'), bytes, encode({ cmd: 'disconnect' })]));
  t.deepEqual(payloadsOf(await watcher.take(30)), payloads);
});

const MALFORMED = {
  'a reserved packet type': '0000',
  'a length of five bytes': '30ffffffff7f',
  'a length past the limit': '30ffffff7f',
  'a topic longer than its packet': '3003ffff74',
  'a topic that is not UTF-8': '30050002c32800',
  'QoS 3': '3606000174000100',
  'a SUBSCRIBE that is cut short': '820400010000',
  'a second CONNECT': connectOf('camera-2').toString('hex'),
};

test('malformed bytes close their own connection, and leave the lane alone', async (t) => {
  const broker = await brokerWithBoth(t);
  const pid = pidOf(broker, 'video');
  const neighbour = await RawClient.open(t, broker.mqtt, { clientId: 'camera-1' });
  await neighbour.subscribe('t', 0);
  for (const [fault, hex] of Object.entries(MALFORMED)) {
    const late = await RawClient.open(t, broker.mqtt, { clientId: 'camera-late' });
    late.send(Buffer.from(hex, 'hex'));
    const early = await RawClient.open(t, broker.mqtt);
    early.send(connectOf('camera-early'), Buffer.from(hex, 'hex'));
    for (const client of [late, early]) {
      const { cmd, reasonCode } = await client.farewell();
      t.true(cmd === 'disconnect' && reasonCode > 0x80, `${fault}: ${cmd} ${reasonCode}`);
    }
  }
  neighbour.send({ cmd: 'publish', topic: 't', payload: 'still here' });
  t.deepEqual(payloadsOf(await neighbour.take(1)), ['still here']);
  t.like(laneIn(broker.status(), 'video'), { connections: 1, counters: { restarts: 0 }, threads: [{ pid }] });
});

async function brokerProcess(t) {
  const network = await createNetwork(t);
  const env = { SKERRY_LANES: '{ video = { client_ids = ["camera-*"] } }' };
  const broker = await startServer(t, 'broker', network.settings('broker', { cluster: 'a' }), { env });
  const pids = pidsIn(await untilLanes(broker, 'video', 'default'));
  t.deepEqual(pids.map(isAlive), [true, true]);
  const camera = await RawClient.open(t, { host: '127.0.0.1', port: broker.mqttPort }, { clientId: 'camera-1' });
  return { broker, pids, camera };
}

test("a broker that is stopped says so to its lanes' clients, and leaves no process", async (t) => {
  const { broker, pids, camera } = await brokerProcess(t);
  // As a service manager does.
  for (const pid of pids) process.kill(pid, 'SIGTERM');
  t.like(await broker.kill('SIGTERM'), { code: 0, stderr: '' });
  t.like(await camera.farewell(), { cmd: 'disconnect', reasonCode: 0x8b });
  await until(() => !pids.some(isAlive), 'the processes to end');
});

test('a broker that is killed leaves no process and no connection', async (t) => {
  const { broker, pids, camera } = await brokerProcess(t);
  broker.signal('SIGKILL');
  await until(() => !pids.some(isAlive), 'the processes to end');
  t.is(await camera.farewell(), undefined);
});

test('a broker stops though a lane hangs, and ends its process', async (t) => {
  const broker = await brokerWithBoth(t);
  const pids = pidsIn(broker.status());
  process.kill(pidOf(broker, 'video'), 'SIGSTOP');
  await broker.stop();
  await t.notThrowsAsync(until(() => !pids.some(isAlive), 'the processes to end'));
});

test('a lane that may open no more files keeps its clients', async (t) => {
  const broker = await brokerWithBoth(t);
  const camera = await RawClient.open(t, broker.mqtt, { clientId: 'camera-1' });
  await camera.subscribe('t', 0);
  execFileSync('prlimit', ['--pid', String(pidOf(broker, 'video')), '--nofile=1:1']);
  for (const delivered of [1, 2, 3]) {
    camera.send({ cmd: 'publish', topic: 't', payload: '' });
    await until(() => laneIn(broker.status(), 'video').counters.delivered === delivered, 'its report');
  }
  t.like(laneIn(broker.status(), 'video'), { connections: 1, counters: { restarts: 0 } });
});
