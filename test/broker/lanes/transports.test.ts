import { randomBytes } from 'node:crypto';
import { createServer } from 'node:net';
import test from 'ava';
import { lanesSetting } from '../../../broker/data/lanes/settings.ts';
import { callApi } from '../../../cli/api.ts';
import { passFile, readPass } from '../../../wire/http/operator.ts';
import { makeCertificates } from '../../support/certificates.ts';
import { RawClient } from '../../support/mqtt.ts';
import { laneEndpoint, runBroker, sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { PBKDF2 } from '../access/fixtures.ts';
import { clientOn, loopbackServer, pem } from '../listeners/clients.ts';
import { laneIn, pidsIn, servedIn, untilLanes } from './threads.ts';

const PROTOCOLS = ['mqtt', 'mqtts', 'ws', 'wss'];

const setLanes = (broker, lanes) => broker.setLanes(lanesSetting.parse(lanes));

function addUser({ data }, name) {
  const { token, ...endpoint } = readPass(passFile(data));
  const change = { action: 'add-user', name, hash: PBKDF2 };
  return callApi({ ...endpoint, authorization: `Bearer ${token}` }, 'POST', '/api/access', change);
}

async function secureBroker(t, lanes) {
  const { ca, cert, key } = makeCertificates(sandbox(t).directory);
  const broker = await runBroker(t, { mqttsPort: 0, wsPort: 0, wssPort: 0, tlsCert: cert, tlsKey: key, lanes });
  return { broker, trust: pem({ ca }) };
}

/** The lane whose threads serve one connection more after `connect`. */
async function laneTaking(broker, connect) {
  const before = servedIn(broker.status());
  await connect();
  const after = servedIn(broker.status());
  return String(Object.keys(after).filter((lane) => after[lane] > before[lane]));
}

test('clients of all four listeners are served in a lane, and lose their connections with its process', async (t) => {
  const { broker, trust } = await secureBroker(t, { video: { clientIds: ['camera-*'] } });
  const cameras = await Promise.all(
    PROTOCOLS.map((protocol) => clientOn(t, broker, protocol, { ...trust, clientId: `camera-${protocol}` })),
  );
  const other = await clientOn(t, broker, 'wss', trust);
  const clients = [...cameras, other];
  t.deepEqual(servedIn(broker.status()), { video: 4, default: 1 });

  await Promise.all(clients.map((client) => client.subscribeAsync('t', { qos: 1 })));
  const payload = randomBytes(2 ** 20);
  await Promise.all(clients.map((client) => client.publishAsync('t', payload, { qos: 1 })));
  await until(() => clients.every(({ received }) => received.length === clients.length), 'the messages');
  t.true(clients.every(({ received }) => received.every((bytes) => payload.equals(bytes))));

  process.kill(laneIn(broker.status(), 'video').threads[0].pid, 'SIGKILL');
  await until(() => cameras.every(({ connected }) => !connected), 'the cameras to be cut off');
  await other.publishAsync('t', 'still here', { qos: 1 });
  t.is(broker.status().clients, 1);
});

test('the will of a client in a lane is sent when its connection breaks, on any listener', async (t) => {
  const { broker, trust } = await secureBroker(t, { video: { clientIds: ['camera-*'] } });
  const watcher = await RawClient.open(t, broker.mqtt, {});
  await watcher.subscribe('wills', 0);
  for (const protocol of PROTOCOLS) {
    const will = { topic: 'wills', payload: protocol };
    const { stream } = await clientOn(t, broker, protocol, { ...trust, clientId: 'camera-1', will });
    stream.destroy();
    t.is(String((await watcher.next()).payload), protocol);
  }
  t.deepEqual(servedIn(broker.status()), { video: 0, default: 1 });
});

test("a lane's own port and tls_port lead into it, whoever the client is", async (t) => {
  const { broker, trust } = await secureBroker(t, {
    alarms: { clientIds: ['alarm-*'] },
    video: { port: 0, tlsPort: 0 },
  });
  const own = { mqtt: laneEndpoint(broker, 'video'), mqtts: laneEndpoint(broker, 'video', 'mqtts') };
  for (const protocol of ['mqtt', 'mqtts']) {
    const laneAt = (ports, clientId) => laneTaking(broker, () => clientOn(t, ports, protocol, { ...trust, clientId }));
    t.is(await laneAt(own, `anybody-${protocol}`), 'video');
    t.is(await laneAt(own, `alarm-${protocol}`), 'video');
    t.is(await laneAt(broker, `other-${protocol}`), 'default');
  }
});

test('a client goes to the first lane that names its user or its id', async (t) => {
  const lanes = {
    video: { users: ['camera-*', 'recorder'] },
    plant: { users: ['camera-9', 'plc'], clientIds: ['plc-*'] },
  };
  const broker = await runBroker(t, { lanes });
  const laneOf = (fields) => laneTaking(broker, () => RawClient.open(t, broker.mqtt, fields));
  t.is(await laneOf({ username: 'camera-9' }), 'video');
  t.is(await laneOf({ username: 'recorder', clientId: 'plc-1' }), 'video');
  t.is(await laneOf({ username: 'plc' }), 'plant');
  t.is(await laneOf({ username: 'recorder-2', clientId: 'plc-2' }), 'plant');
  t.is(await laneOf({ clientId: 'camera-1' }), 'default');
});

test('a login by password or by certificate gives the user that chooses the lane', async (t) => {
  const { ca, cert, key, client } = makeCertificates(sandbox(t).directory);
  const lanes = { video: { users: ['camera-*'] } };
  const broker = await runBroker(t, { mqttsPort: 0, tlsCert: cert, tlsKey: key, tlsClientCa: ca, lanes });
  for (const name of ['camera-1', 'printer']) await addUser(broker, name);
  const laneOf = (login) => laneTaking(broker, () => clientOn(t, broker, 'mqtts', { ...pem({ ca }), ...login }));
  t.is(await laneOf({ username: 'camera-1', password: 'secret' }), 'video');
  t.is(await laneOf(pem(client('camera-1'))), 'video');
  t.is(await laneOf({ ...pem(client('printer')), username: 'camera-1' }), 'default');
});

test("a removed lane's port closes, and a lane that stays keeps its port and its clients", async (t) => {
  const broker = await runBroker(t, { lanes: { video: { port: 0 }, plant: { port: 0 } } });
  const [video, plant] = ['video', 'plant'].map((lane) => laneEndpoint(broker, lane));
  const [leaving, staying] = await Promise.all([video, plant].map((endpoint) => RawClient.open(t, endpoint, {})));
  await setLanes(broker, { plant: { port: 0 } });
  await t.throwsAsync(RawClient.open(t, video), { code: 'ECONNREFUSED' });
  t.like(await leaving.farewell(), { cmd: 'disconnect', reasonCode: 0x8b });
  t.is(await staying.subscribe('t', 1), 1);
  t.is(await laneTaking(broker, () => RawClient.open(t, plant, {})), 'plant');
});

test('lanes whose ports cannot all be had leave everything as it was', async (t) => {
  const broker = await runBroker(t, { lanes: { video: { port: 0 } } });
  const before = await untilLanes(broker, 'video', 'default');
  const video = laneEndpoint(broker, 'video');
  const camera = await RawClient.open(t, video, {});
  const holder = createServer();
  const { port } = await loopbackServer(t, holder);

  await t.throwsAsync(setLanes(broker, { alarms: { port: 0 }, plant: { port } }), {
    message: `port ${port} is in use (another MQTT broker?): stop it or replace the port of [lanes.plant]`,
  });
  await t.throwsAsync(setLanes(broker, { alarms: { port: 0 }, plant: { tlsPort: 0 } }), {
    message: /tls_port needs the broker's certificate/,
  });
  t.deepEqual(pidsIn(await untilLanes(broker, 'video', 'default')), pidsIn(before));
  t.is(await camera.subscribe('t', 1), 1);
  t.is(await laneTaking(broker, () => RawClient.open(t, video, {})), 'video');

  holder.close();
  await setLanes(broker, { plant: { port } });
  t.is(await laneTaking(broker, () => RawClient.open(t, { host: '127.0.0.1', port }, {})), 'plant');
});

test("a broker does not start if a lane's port is taken", async (t) => {
  const { port } = await loopbackServer(t);
  await t.throwsAsync(runBroker(t, { lanes: { video: { port } } }), {
    message: `port ${port} is in use (another MQTT broker?): stop it or replace the port of [lanes.video]`,
  });
});

test('without users, the name in a certificate chooses the lane as a user name does', async (t) => {
  const { ca, cert, key, client } = makeCertificates(sandbox(t).directory);
  const lanes = { video: { users: ['camera-*'] } };
  const broker = await runBroker(t, { mqttsPort: 0, tlsCert: cert, tlsKey: key, tlsClientCa: ca, lanes });
  await clientOn(t, broker, 'mqtts', pem({ ca, ...client('camera-1') }));
  t.is(servedIn(broker.status()).video, 1);
});

test("a lane's port that is to gain TLS is not blamed on another program", async (t) => {
  const holder = createServer();
  const { port } = await loopbackServer(t, holder);
  const { broker } = await secureBroker(t, {});
  holder.close();
  await setLanes(broker, { video: { port } });
  await t.throwsAsync(setLanes(broker, { video: { tlsPort: port } }), { message: /save the file without it first/ });
});
