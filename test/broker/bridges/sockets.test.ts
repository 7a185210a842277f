import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import test from 'ava';
import { brokerSettings } from '../../../broker/settings.ts';
import { formatStatus } from '../../../cli/output/status.ts';
import { readSettings } from '../../../cli/settings/read.ts';
import { NetworkKey } from '../../../wire/keys/key.ts';
import { makeCertificates } from '../../support/certificates.ts';
import { mqttClient } from '../../support/mqtt.ts';
import { runBroker, sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { ForeignBroker } from './foreign-broker.ts';
import { numbers } from './simulated.ts';

async function serve(t, remote, server = createServer(), event = 'connection', host = '127.0.0.1') {
  server.on(event, (socket) => remote.accept(socket.setNoDelay().on('error', () => {})));
  await once(server.listen(0, host), 'listening');
  t.teardown(() => void server.close());
  return server.address().port;
}

const bridgeOf = (broker) => broker.status().bridges[0];

async function runBridged(t, settings) {
  const broker = await runBroker(t, { bridges: [{ name: 'cloud', in: ['#'], out: ['#'], ...settings }] });
  await until(() => bridgeOf(broker).connected, 'the bridge to connect');
  return broker;
}

test('properties, expiry and retain flags cross to another network and back, over WebSocket with TLS', async (t) => {
  const { ca, cert, key } = makeCertificates(join(sandbox(t).directory, 'certificates'));
  const tls = { tlsCert: cert, tlsKey: key, mqttsPort: 0, wssPort: 0 };
  const keyFile = join(sandbox(t).directory, 'far.key');
  writeFileSync(keyFile, NetworkKey.generate());
  const far = await runBroker(t, { cluster: 'far', keyFile, ...tls });
  const url = `wss://127.0.0.1:${far.wss.port}/mqtt?token=hush`;
  const near = await runBridged(t, { url, tlsCa: ca, remotePrefix: 'near/' });
  const [here, there] = await Promise.all([near, far].map((broker) => mqttClient(t, broker.mqtt)));
  await Promise.all([here, there].map((client) => client.subscribeAsync('#', { qos: 2, nl: true, rap: true })));
  const properties = {
    payloadFormatIndicator: true,
    contentType: 'text/plain',
    responseTopic: 'answers',
    correlationData: Buffer.of(255, 0, 254),
    userProperties: { unit: 'bar', tag: ['a', 'b'] },
  };
  const options = { qos: 2, retain: true, properties: { ...properties, messageExpiryInterval: 600 } };
  await here.publishAsync('up', 'x', options);
  await there.publishAsync('near/down', 'y', options);
  await until(() => here.received.length > 0 && there.received.length > 0, 'both');
  for (const [[packet], topic] of [
    [there.received, 'near/up'],
    [here.received, 'down'],
  ]) {
    t.like(packet, { topic, qos: 1, retain: true, properties });
    t.true(packet.properties.messageExpiryInterval > 500 && packet.properties.messageExpiryInterval <= 600);
  }
  t.regex(formatStatus(near.status()), /cloud +wss:\/\/127.0.0.1:\d+ +\S+ +MQTT 5 +0 +-/);
  t.notRegex(JSON.stringify([near.status(), near.lines]), /hush/);
});

test("the remote's window, packet size, and lack of retained messages are respected", async (t) => {
  const remote = new ForeignBroker({
    properties: { receiveMaximum: 3, maximumPacketSize: 500, retainAvailable: false },
  });
  const held = [];
  remote.pace = (answer) => held.push(answer) === 3 && setTimeout(() => held.splice(0).map((one) => one()), 2);
  const broker = await runBridged(t, { url: `mqtt://127.0.0.1:${await serve(t, remote)}` });
  const client = await mqttClient(t, broker.mqtt);
  for (const qos of [0, 1]) client.publish('x', 'x'.repeat(500), { qos });
  for (const number of numbers(30)) client.publish('x', number, { qos: 1, retain: true });
  await until(() => remote.received.length === 30, 'the messages');
  t.deepEqual(remote.payloads, numbers(30));
  t.deepEqual([remote.mostUnanswered, remote.retained.size, broker.status().counters.unbridged], [3, 0, 2]);
});

for (const [habits, settings] of [
  [{ properties: { maximumQoS: 0 } }, {}],
  [{ v5: false }, { maxQos: 0, retain: false }],
]) {
  test(`QoS is capped by ${Object.keys(settings).length > 0 ? 'the settings' : 'the remote'}`, async (t) => {
    const remote = new ForeignBroker(habits);
    const broker = await runBridged(t, { url: `mqtt://127.0.0.1:${await serve(t, remote)}`, ...settings });
    const client = await mqttClient(t, broker.mqtt);
    for (const number of numbers(300)) client.publish('x', number.padEnd(8000), { qos: 1 });
    await until(() => remote.received.length === 300 && bridgeOf(broker).backlog === 0, 'the messages');
    t.deepEqual(remote.payloads.map(Number), numbers(300).map(Number));
    t.true(remote.received.every(({ qos }) => qos === 0));
  });
}

test('an old broker is found out, over IPv6, and what comes from it is acknowledged', async (t) => {
  const remote = new ForeignBroker({ v5: false });
  const broker = await runBridged(t, { url: `mqtt://[::1]:${await serve(t, remote, undefined, undefined, '::1')}` });
  const said = remote.connects.map(({ protocolVersion, bridgeMode = false }) => `${protocolVersion} ${bridgeMode}`);
  t.deepEqual(said, ['5 false', '4 true', '4 false']);
  t.like(remote.connects[2], { clientId: 'skerry-bridge-test-cloud', clean: false, keepalive: 30 });
  t.like(bridgeOf(broker), { protocol: '3.1.1', lastError: null });
  const client = await mqttClient(t, broker.mqtt);
  await client.subscribeAsync('#', { qos: 1 });
  remote.emit('bad/+', 'unfit');
  for (const number of numbers(50)) remote.emit('x', number);
  await until(() => client.received.length === 50 && remote.unacknowledged === 0, 'the acknowledgements');
  t.deepEqual(
    [client.received.map(({ payload }) => String(payload)), broker.status().counters.unbridged],
    [numbers(50), 1],
  );
});

test('TLS is verified, and gives a cloud service its server name, ALPN, certificate and password', async (t) => {
  const { directory } = sandbox(t);
  const certificates = makeCertificates(join(directory, 'certificates'));
  const [ca, cert, key] = ['ca', 'cert', 'key'].map((name) => readFileSync(certificates[name]));
  const server = createTlsServer({ ca, cert, key, requestCert: true, ALPNProtocols: ['x-mqtt'] });
  const seen = [];
  server.on('secureConnection', (s) => seen.push([s.servername, s.alpnProtocol, s.getPeerCertificate().subject.CN]));
  const remote = new ForeignBroker();
  const url = `mqtts://127.0.0.1:${await serve(t, remote, server, 'secureConnection')}`;
  const own = certificates.client('station');
  const passwordFile = join(directory, 'password');
  writeFileSync(passwordFile, 'first secret\n');
  const common = { url, out: ['#'], tlsCert: own.cert, tlsKey: own.key, username: 'station', passwordFile };
  const trusting = { ...common, tlsCa: certificates.ca };
  const broker = await runBroker(t, {
    bridges: [
      { name: 'good', ...trusting, tlsServerName: 'localhost', tlsAlpn: 'x-mqtt' },
      { name: 'misnamed', ...trusting, tlsServerName: 'other.example' },
      { name: 'untrusted', ...common },
    ],
  });
  await until(() => bridgeOf(broker).connected && broker.status().problems.length === 2, 'the verdicts');
  t.regex(broker.status().problems.join('\n'), /misnamed: .*set tls_server_name\n.*untrusted: .*set tls_ca/);
  t.deepEqual(
    seen.find(([name]) => name === 'localhost'),
    ['localhost', 'x-mqtt', 'station'],
  );
  writeFileSync(passwordFile, 'second secret');
  remote.dropAll();
  await until(() => remote.connects.length === 2, 'it to return');
  t.deepEqual(
    remote.connects.map(({ password }) => String(password)),
    ['first secret', 'second secret'],
  );
  t.notRegex(JSON.stringify([broker.status(), broker.lines]), /secret/);
  await t.throwsAsync(runBroker(t, { bridges: [{ name: 'x', ...common, tlsCa: passwordFile }] }), {
    message: /bridge x cannot use .*password.*as PEM/,
  });
});

test('a remote that is missing, or is no MQTT broker, is a problem, and one that hangs does not hold up a stop', async (t) => {
  const answering = (bytes) => serve(t, { accept: (socket) => socket.once('data', () => socket.end(bytes)).resume() });
  const gone = createServer();
  let resets = 0;
  const ports = {
    gone: await serve(t, undefined, gone),
    web: await answering('HTTP/1.1 403 Forbidden\r\n\r\n'),
    rude: await answering(''),
    hangs: await serve(t, { accept: (socket) => socket.resume().on('error', () => resets++) }),
  };
  await once(gone.close(), 'close');
  const bridges = Object.entries(ports).flatMap(([name, port]) =>
    ['mqtt', 'mqtts', 'ws', 'wss'].map((scheme) => ({
      name: `${name}-${scheme}`,
      url: `${scheme}://127.0.0.1:${port}`,
      out: ['#'],
    })),
  );
  const broker = await runBroker(t, { bridges });
  await until(() => broker.status().problems.length === 12, 'the problems');
  const problems = broker.status().problems.join('\n');
  t.regex(problems, /web-mqtt: .*is not MQTT.*\n.*web-mqtts: .*does not speak TLS/);
  t.regex(problems, /gone-wss: .*ECONNREFUSED/);
  t.regex(problems, /web-ws: .*403/);
  await broker.stop();
  await until(() => resets === 4, 'a reset, which takes back what was not yet sent');
});

test('faults in the settings are named, and secrets are not', (t) => {
  const file = join(sandbox(t).directory, 'skerry.toml');
  const good = 'url = "mqtt://h"\nout = ["#"]';
  for (const [text, expected] of [
    ['url = "mqtt://me:hush@h"\nout = ["#"]', /url of \[\[bridges\]\] "x".*without a login/],
    ['url = "mqtt://h"', /carries nothing/],
    ['url = "mqtt://h"\nin = ["$SYS/#"]', /reserved here/],
    ['url = "mqtt://h"\nin = ["a/#/b"]', /a topic filter/],
    [`${good}\npassword = "hush"`, /no username/],
    [`${good}\ntls_ca = "ca.pem"`, /must start with mqtts or wss/],
    [`${good}\nremote_prefix = "site"`, /ending in a slash/],
    [`${good}\nmax_qos = 2`, /0 or 1/],
    [`${good}\n[[bridges]]\nname = "x"\n${good}`, /two bridges are named x/],
  ]) {
    writeFileSync(file, `[[bridges]]\nname = "x"\n${text}\n`);
    const { message } = t.throws(() => readSettings(brokerSettings, { config: file }, {}));
    t.regex(message, expected);
    t.notRegex(message, /hush/);
  }
});
