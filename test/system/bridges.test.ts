import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import mqtt from 'mqtt';
import { stringify } from 'smol-toml';
import { makeCertificates } from '../support/certificates.ts';
import { createNetwork, run, temporaryDirectory, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { startMosquitto } from './mosquitto-server.ts';

// Every Mosquitto here runs on a host of a lab. Clients of the tests reach it on that host's loopback.

const numbers = (count) => Array.from({ length: count }, (_, index) => String(index));

function startBridged(t, network, name, host, bridge) {
  const config = join(temporaryDirectory(t), 'skerry.toml');
  writeFileSync(config, stringify({ bridges: [{ name: 'old', ...bridge }] }));
  return network.broker(name, { host, config });
}

const bridgeOf = async (broker) => (await broker.status()).bridges[0];
const untilConnected = (broker) => until(async () => (await bridgeOf(broker)).connected, 'the bridge', 30_000);

/** A client that notes what it gets. */
async function attend(t, { host, mqttPort }, filter, options = {}) {
  const socket = await host.dial(mqttPort);
  const client = new mqtt.MqttClient(() => socket.setNoDelay(), { protocolVersion: 5, reconnectPeriod: 0, ...options });
  t.teardown(() => client.endAsync(true));
  Object.assign(client, { payloads: [], told: [] }).on('error', () => {});
  client.on('message', (topic, payload) => {
    client.payloads.push(String(payload));
    client.told.push(`${topic}=${payload}`);
  });
  await once(client, 'connect');
  if (filter) await client.subscribeAsync(filter, { qos: 1 });
  return client;
}

async function retainedAt(t, broker, count, options) {
  const client = await attend(t, broker, '#', options);
  await until(() => client.told.length >= count, 'the retained messages');
  await client.endAsync();
  return client.told.sort();
}

for (const protocol of ['auto', '3.1.1']) {
  test(`a bridge with protocol ${protocol} logs in to Mosquitto over TLS, makes no echo, and passes over what that will not take`, async (t) => {
    const host = createLab(t).site('a').host();
    const network = await createNetwork(t);
    const { ca, cert, key } = makeCertificates(join(network.directory, 'certificates'));
    const [passwords, password] = ['passwords', 'password'].map((name) => join(network.directory, name));
    execFileSync('mosquitto_passwd', ['-c', '-b', passwords, 'station', 'open sesame']);
    writeFileSync(password, 'wrong guess\n');
    const tls = [`cafile ${ca}`, `certfile ${cert}`, `keyfile ${key}`, `password_file ${passwords}`];
    const mosquitto = await startMosquitto(t, host, ['max_packet_size 2000', 'listener 8884 127.0.0.1', ...tls]);
    const login = { username: 'station', password_file: password, tls_ca: ca, protocol };
    const a1 = await startBridged(t, network, 'a1', host, {
      url: 'mqtts://127.0.0.1:8884',
      in: ['#'],
      out: ['#'],
      ...login,
    });
    await a1.waitFor(/bridge old: it is not connected: the remote refused the connection \(not authorised\)/);
    t.regex(
      (await run(t, ['status', '-p', a1.httpPort], { host })).stdout,
      /problem: bridge old.*BRIDGE.*\nold +mqtts:/s,
    );
    writeFileSync(password, 'open sesame\n');
    await untilConnected(a1);
    t.is((await bridgeOf(a1)).protocol, protocol === 'auto' ? '5' : protocol);

    const [here, there] = await Promise.all([a1, mosquitto].map((broker) => attend(t, broker, '#')));
    const both = (count) => until(() => here.told.length >= count && there.told.length >= count, `${count} messages`);
    for (const [index, client] of [here, here, there, there].entries()) {
      await client.publishAsync('x', 'same', { qos: 1, retain: true });
      await both(index + 1);
    }
    await here.publishAsync('large', 'x'.repeat(3000), { qos: 1 });
    await here.publishAsync('x', 'next', { qos: 1 });
    await a1.waitFor(/bridge old gives up a message to \\"large/);
    await until(async () => (await bridgeOf(a1)).backlog === 0, 'the backlog to go');
    await there.publishAsync('x', 'last', { qos: 1 });
    await until(() => [here, there].every(({ payloads }) => payloads.includes('last')), 'the last');
    const expected = ['same', 'same', 'same', 'same', 'next', 'last'];
    t.deepEqual([there.payloads, here.payloads.filter(({ length }) => length < 3000)], [expected, expected]);
    t.notRegex(a1.output + JSON.stringify(await a1.status()), /sesame|guess/);
  });
}

test("an hour's backlog outlives a SIGKILL, and reaches Mosquitto once and in order", async (t) => {
  const lab = createLab(t);
  const [station, cloud] = ['station', 'cloud'].map((name) => lab.site(name));
  const [near, far] = [station.host(), cloud.host()];
  const network = await createNetwork(t);
  const mosquitto = await startMosquitto(t, far, [`listener 1883 ${far.address}`, 'allow_anonymous true']);
  const subscriber = await attend(t, mosquitto, 'station/#');
  const bridge = { url: `mqtt://${far.address}`, out: ['telemetry/#'], remote_prefix: 'station/', keep_alive_s: 1 };
  let a1 = await startBridged(t, network, 'a1', near, bridge);
  await untilConnected(a1);

  // Ten readings a second. The first go into a link that is not yet known to be dead.
  const readings = numbers(36_000).map((number) => JSON.stringify({ number, level: 3.25, unit: 'm' }));
  async function publish(from, to) {
    const client = await attend(t, a1);
    for (let at = from; at < to; at += 1000) {
      const some = readings.slice(at, Math.min(to, at + 1000));
      await Promise.all(some.map((text, index) => client.publishAsync(`telemetry/${index % 10}`, text, { qos: 1 })));
    }
  }
  station.cut();
  await publish(0, 18_000);
  await a1.waitFor(/bridge old: it is not connected: the remote has not answered/);
  await a1.kill();
  a1 = await a1.restart();
  await publish(18_000, 36_000);
  t.like(await bridgeOf(a1), { connected: false, backlog: 36_000 });
  t.is(subscriber.payloads.length, 0);

  station.heal();
  await untilConnected(a1);
  const startMs = performance.now();
  await until(() => subscriber.payloads.length >= readings.length, 'the backlog', 120_000);
  t.log(`the backlog took ${Math.round(performance.now() - startMs)} ms`);
  await until(async () => (await bridgeOf(a1)).backlog === 0, 'the queue to be freed');
  t.is(subscriber.payloads.length, readings.length);
  t.true(subscriber.payloads.every((text, index) => text === readings[index]));
});

test('a bridge moves when its host is killed, and nothing is lost either way', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const far = site.host();
  const mosquitto = await startMosquitto(t, far, [`listener 1883 ${far.address}`, 'allow_anonymous true']);
  const bridge = { url: `mqtt://${far.address}`, in: ['down'], out: ['up'] };
  const a1 = await startBridged(t, network, 'a1', site.host(), bridge);
  await untilConnected(a1);
  const a2 = await startBridged(t, network, 'a2', site.host(), bridge);
  await untilFormed([a1, a2]);
  const [here, there] = await Promise.all([attend(t, a2, 'down'), attend(t, mosquitto, 'up')]);
  const acknowledgements = [];
  const timer = setInterval(() => {
    const number = String(acknowledgements.length / 2);
    acknowledgements.push(here.publishAsync('up', number, { qos: 1 }), there.publishAsync('down', number, { qos: 1 }));
  }, 5);
  t.teardown(() => clearInterval(timer));
  const flow = (count) => {
    const goals = [here, there].map(({ payloads }) => payloads.length + count);
    return until(() => here.payloads.length >= goals[0] && there.payloads.length >= goals[1], 'traffic both ways');
  };
  await flow(100);
  await a1.kill();
  const startMs = performance.now();
  await a2.waitFor(/bridge old is connected/);
  t.log(`the move took ${Math.round(performance.now() - startMs)} ms`);
  await flow(100);
  const returned = await a1.restart();
  await flow(100);
  clearInterval(timer);
  await Promise.all(acknowledgements);
  const count = acknowledgements.length / 2;
  await until(() => [here, there].every(({ payloads }) => new Set(payloads).size === count), 'every number');
  const doubled = [here, there].map(({ payloads }) => payloads.length - count);
  t.log(`of ${count} each way, ${doubled.join(' and ')} came twice`);
  t.true(doubled.every((some) => some <= 256));
  t.like(await bridgeOf(returned), { host: 'a2', connected: true });
  t.notRegex(returned.output, /bridge old is connected/);
});

for (const [topic, extra] of [
  ['# both', []],
  ['# both 1', []],
  ['# both 2', ['bridge_protocol_version mqttv50']],
]) {
  test(`Mosquitto bridges in with "${[`topic ${topic}`, ...extra].join(', ')}", under users and rules`, async (t) => {
    const host = createLab(t).site('a').host();
    const network = await createNetwork(t);
    const a1 = await network.broker('a1', { host, local: 'plc/#' });
    const login = { username: 'old', password: 'secret' };
    for (const command of [
      'user add old --password secret',
      'rule add readwrite # --user old',
      'rule add read $SYS/# --user old',
    ]) {
      t.like(await run(t, [...command.split(' '), '-p', a1.httpPort], { host }), { code: 0 });
    }
    const here = await attend(t, a1, '#', login);
    const state = await attend(t, a1, '$SYS/broker/connection/#', login);
    await here.publishAsync('ours', '1', { qos: 1, retain: true });
    await here.publishAsync('plc/x', 'stays', { qos: 1, retain: true });
    const settings = ['connection skerry', 'address 127.0.0.1:1883', 'remote_username old', 'remote_password secret'];
    const topics = [`topic ${topic}`, 'topic only/# out 0 elsewhere/ unused/'];
    const mosquitto = await startMosquitto(t, host, [...settings, 'restart_timeout 1 2', ...topics, ...extra]);
    const there = await attend(t, mosquitto, '#');
    await until(() => there.told.includes('ours=1'), 'the retained message');
    const both = (text) => until(() => here.told.includes(text) && there.told.includes(text), text);
    for (const qos of [0, 2]) await there.publishAsync('theirs', `q${qos}`, { qos, retain: true });
    await both('theirs=q2');
    await here.publishAsync('live', '1', { qos: 1 });
    await both('live=1');

    // Mosquitto comes back with the old value of a topic that has changed meanwhile.
    mosquitto.signal('SIGSTOP');
    const clientId = /connection\/(.*)\/state/.exec(state.told[0])[1];
    const usurper = await attend(t, a1, undefined, { ...login, clientId, clean: false, protocolVersion: 4 });
    await usurper.endAsync();
    await here.publishAsync('ours', '2', { qos: 1, retain: true });
    mosquitto.signal('SIGCONT');
    await until(() => state.payloads.length === 3, 'its return');
    await both('ours=2');
    // Any replay would follow within this time.
    await sleep(600);
    await there.publishAsync('last', '1', { qos: 1 });
    await both('last=1');

    const expected = ['ours=1', 'theirs=q0', 'theirs=q2', 'live=1', 'ours=2', 'last=1'];
    t.deepEqual([here.told.filter((text) => text !== 'plc/x=stays'), there.told], [expected, expected]);
    t.deepEqual(await retainedAt(t, a1, 3, login), ['ours=2', 'plc/x=stays', 'theirs=q2']);
    t.deepEqual(await retainedAt(t, mosquitto, 2), ['ours=2', 'theirs=q2']);
    t.deepEqual(state.payloads, ['1', '0', '1']);
    t.notRegex(a1.output, /may not|closing/);
  });
}
