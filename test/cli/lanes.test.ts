import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { isAlive, laneIn, pidsIn, servedIn, untilLanes } from '../broker/lanes/threads.ts';
import { loopbackServer } from '../broker/listeners/clients.ts';
import { RawClient } from '../support/mqtt.ts';
import { createNetwork, run, startServer, toFlags } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { assertRefused } from './refusal.ts';

const VIDEO = '[lanes.video]\nusers = ["camera-*"]\n';
const PLANT = '[lanes.plant]\nclient_ids = ["plc-*"]\n';

async function prepare(t, text) {
  const network = await createNetwork(t);
  const config = join(network.directory, 'skerry.toml');
  writeFileSync(config, text);
  return network.settings('broker', { cluster: 'a', config });
}

async function brokerWith(t, text, env = {}) {
  const settings = await prepare(t, text);
  const broker = await startServer(t, 'broker', settings, { env });
  return Object.assign(broker, {
    config: settings.config,
    save: (edited) => writeFileSync(settings.config, edited),
    connect: (fields) => RawClient.open(t, { host: '127.0.0.1', port: broker.mqttPort }, fields),
  });
}

/** The messages of one level. What follows the last line break may be half a line. */
function logged({ stdout }, level) {
  const entries = stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  return entries.filter((entry) => entry.level === level).map(({ msg }) => msg);
}

/** Saves the file, and gives the next message of that level. */
function answerTo(broker, text, level) {
  const { length } = logged(broker, level);
  broker.save(text);
  return until(() => logged(broker, level)[length], `a message of the level ${level}`);
}

test('lanes come and go as the file is edited, and a session outlasts its lane', async (t) => {
  const broker = await brokerWith(t, '');
  const login = { username: 'camera-1', clientId: 'c', clean: false, properties: { sessionExpiryInterval: 600 } };
  t.deepEqual((await broker.status()).lanes, []);

  broker.save(VIDEO);
  const [pid] = pidsIn(await untilLanes(broker, 'video', 'default'));
  const camera = await broker.connect(login);
  await camera.subscribe('t', 1);
  t.deepEqual(servedIn(await broker.status()), { video: 1, default: 0 });

  broker.save('');
  t.like(await camera.farewell(), { cmd: 'disconnect', reasonCode: 0x8b });
  await untilLanes(broker, 'default');
  await until(() => !isAlive(pid), 'the process to end');
  const other = await broker.connect({});
  other.send({ cmd: 'publish', topic: 't', payload: 'kept', qos: 1, messageId: 1 });
  await other.next('puback');
  const returned = await broker.connect(login);
  t.true(returned.connack.sessionPresent);
  t.is(String((await returned.next()).payload), 'kept');
  t.deepEqual(servedIn(await broker.status()), { default: 2 });
});

test('a file that is saved by renaming another over it is followed, each time', async (t) => {
  const broker = await brokerWith(t, VIDEO);
  function saveByRename(text) {
    writeFileSync(`${broker.config}~`, text);
    renameSync(`${broker.config}~`, broker.config);
  }
  const [pid] = pidsIn(await untilLanes(broker, 'video', 'default'));
  saveByRename(VIDEO + PLANT);
  await untilLanes(broker, 'video', 'plant', 'default');
  saveByRename(`${VIDEO}threads = 2\n`);
  const { threads } = laneIn(await untilLanes(broker, 'video', 'default'), 'video');
  t.is(threads.length, 2);
  t.is(threads[0].pid, pid);
  t.deepEqual([...logged(broker, 'warn'), ...logged(broker, 'error')], []);
});

test('a file with an error changes nothing, its cause is logged, and a later good file works', async (t) => {
  const broker = await brokerWith(t, VIDEO);
  const pids = pidsIn(await untilLanes(broker, 'video', 'default'));
  const camera = await broker.connect({ username: 'camera-1' });
  const { port } = await loopbackServer(t);
  // Each would also have removed the one lane and added another.
  const faults = [
    ['threads = \n', /line 3 of \S+skerry\.toml is not TOML/],
    ['thread = 2\n', /unknown key "thread" in \[lanes\.plant\] in \S+skerry\.toml: did you mean threads\?/],
    ['threads = 0\n', /threads of \[lanes\.plant\] in \S+skerry\.toml is 0, but must be .*1 to 64/],
    ['[lanes.idle]\nthreads = 2\n', /\[lanes\.idle\] in \S+skerry\.toml: it would have no clients/],
    [`port = ${port}\n`, new RegExp(`port ${port} is in use .* the port of \\[lanes\\.plant\\]`)],
  ];
  for (const [fault, cause] of faults) {
    const message = await answerTo(broker, PLANT + fault, 'error');
    t.regex(message, /^keeping the settings as they were: /);
    t.regex(message, cause);
    t.deepEqual(pidsIn(await untilLanes(broker, 'video', 'default')), pids);
  }

  broker.save(VIDEO + PLANT);
  await untilLanes(broker, 'video', 'plant', 'default');
  t.is(await camera.subscribe('t', 1), 1);
  t.is(logged(broker, 'error').length, faults.length);
});

test('a file that a failed save has emptied removes no lane', async (t) => {
  const broker = await brokerWith(t, `fan_out = 2\n${VIDEO}`);
  t.regex(await answerTo(broker, '', 'error'), /skerry\.toml is empty/);
  await untilLanes(broker, 'video', 'default');
});

test('a change to another key is said to need a restart, and the lanes beside it take effect', async (t) => {
  const broker = await brokerWith(t, '');
  const message = await answerTo(broker, `max_keep_alive_s = 5\n${VIDEO}`, 'warn');
  t.regex(message, /restart the broker to apply .*skerry\.toml: max_keep_alive_s/);
  await untilLanes(broker, 'video', 'default');
  const { connack } = await broker.connect({ keepalive: 60 });
  t.is(connack.properties.serverKeepAlive, undefined);
});

test('SKERRY_LANES takes the place of the lanes in the file, also once that is edited', async (t) => {
  const broker = await brokerWith(t, VIDEO, { SKERRY_LANES: '{ alarms = { client_ids = ["alarm-*"] } }' });
  const pids = pidsIn(await untilLanes(broker, 'alarms', 'default'));
  await broker.connect({ clientId: 'alarm-1' });
  // The other key's warning shows that the file has been read.
  await answerTo(broker, `fan_out = 2\n${PLANT}`, 'warn');
  const status = await broker.status();
  t.deepEqual(servedIn(status), { alarms: 1, default: 0 });
  t.deepEqual(pidsIn(status), pids);
});

test('a broker does not start with a wrong lane in SKERRY_LANES', async (t) => {
  const args = ['broker', ...toFlags(await prepare(t, ''))];
  const refused = await run(t, args, { env: { SKERRY_LANES: '{ video = { user = ["camera-*"] } }' } });
  assertRefused(
    t,
    refused,
    /unknown key "user" in \[lanes\.video\] in the variable SKERRY_LANES/,
    /did you mean users/,
  );
});

test('skerry status and /metrics show each lane', async (t) => {
  const broker = await brokerWith(t, `${VIDEO}threads = 2\nport = 0\n`);
  const pids = pidsIn(await untilLanes(broker, 'video', 'default'));
  const [viewer, camera] = await Promise.all(
    [{}, { username: 'camera-1' }, { username: 'camera-2' }].map(broker.connect),
  );
  await viewer.subscribe('t', 0);
  camera.send(...Array(3).fill({ cmd: 'publish', topic: 't', payload: 'frame' }));
  await viewer.take(3);
  await until(async () => {
    const [video, rest] = (await broker.status()).lanes;
    return video.counters.published === 3 && rest.counters.delivered === 3;
  }, 'the threads to report');

  const args = ['status', '--port', broker.httpPort];
  const [text, json] = await Promise.all([run(t, args), run(t, [...args, '--json'])]);
  const thread = (pid) => `${pid} running [\\d.]+ s`;
  t.regex(text.stdout, /^LANE +CLIENTS +PUBLISHED +DELIVERED +QUEUED BYTES +RESTARTS +THREADS/m);
  t.regex(
    text.stdout,
    new RegExp(`^video +2 +3 +0 +0 +0 +${thread(pids[0])}, ${thread(pids[1])} +mqtt://[\\d.:]+$`, 'm'),
  );
  t.regex(text.stdout, new RegExp(`^default +1 +0 +3 +0 +0 +${thread(pids[2])} +-$`, 'm'));
  const threads = pids.map((pid) => ({ pid, state: 'running', connections: 1 }));
  t.like(JSON.parse(json.stdout).lanes, [
    { name: 'video', connections: 2, counters: { published: 3, delivered: 0 }, threads: threads.slice(0, 2) },
    { name: 'default', connections: 1, counters: { published: 0, delivered: 3 }, threads: threads.slice(2) },
  ]);

  const response = await fetch(`http://127.0.0.1:${broker.httpPort}/metrics`);
  t.regex(response.headers.get('content-type'), /^text\/plain/);
  const samples = (await response.text()).matchAll(/^skerry_lane_(\S+) (\S+)$/gm);
  const metrics = Object.fromEntries(Array.from(samples, ([, name, value]) => [name, Number(value)]));
  t.like(metrics, {
    'connections{lane="video"}': 2,
    'connections{lane="default"}': 1,
    'threads{lane="video"}': 2,
    'published_messages_total{lane="video"}': 3,
    'delivered_messages_total{lane="default"}': 3,
    'restarts_total{lane="video"}': 0,
    'thread_connections{lane="video",thread="1"}': 1,
  });
  t.true(metrics['thread_cpu_seconds_total{lane="video",thread="0"}'] > 0);
  t.true(metrics['thread_memory_bytes{lane="default",thread="0"}'] > 0);
});
