import { once } from 'node:events';
import { createServer } from 'node:http';
import test from 'ava';
import { scriptedBroker } from '../client-jms-shim/scripted-broker.ts';
import { makeCertificates } from '../support/certificates.ts';
import { mqttClient } from '../support/mqtt.ts';
import { createNetwork, run, skerry, temporaryDirectory, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { assertRefused } from './refusal.ts';

async function startBroker(t, settings = {}) {
  return (await createNetwork(t)).broker('a1', settings);
}

async function subscribe(t, broker, args) {
  const subscriber = skerry(t, ['sub', '-p', broker.mqttPort, ...args]);
  await subscriber.waitFor(/^subscribed to /m);
  return subscriber;
}

test.serial('sub prints what pub sends as an argument, a flag, standard input or lines', async (t) => {
  const broker = await startBroker(t);
  const verbose = await subscribe(t, broker, ['-v', '-C', 5, 'plant/+', '-t', 'office/#']);
  const plain = await subscribe(t, broker, ['-q', 0, '-C', 2, 'plant/#']);

  async function publish(args, input = '') {
    const result = await run(t, ['pub', '-h', `127.0.0.1:${broker.mqttPort}`, ...args], { input });
    t.like(result, { code: 0, stdout: '', stderr: '' });
  }
  await publish(['plant/pump', 'på gång']);
  await publish(['-t', 'office/door/1', '-m', 'open', '-q', 0]);
  await publish(['plant/note'], 'two\nlines');
  await publish(['--lines', 'plant/log'], 'first\r\nsecond\nbeyond the count\n');

  t.like(await verbose.ended(), {
    code: 0,
    stdout: 'plant/pump på gång\noffice/door/1 open\nplant/note two\nlines\nplant/log first\nplant/log second\n',
  });
  t.like(await plain.ended(), { code: 0, stdout: 'på gång\ntwo\nlines\n' });
});

test.serial('sub ends well on Ctrl-C, and fails when its count is missed or its broker dies', async (t) => {
  const broker = await startBroker(t);
  const [interrupted, impatient, abandoned] = await Promise.all([
    subscribe(t, broker, ['#']),
    subscribe(t, broker, ['#', '-C', 1, '-W', 1]),
    subscribe(t, broker, ['#']),
  ]);
  t.is((await interrupted.kill('SIGINT')).code, 0);
  t.is((await impatient.ended()).code, 1);
  t.regex(impatient.stderr, /^error: 0 of 1 messages came in 1 s/m);
  await broker.kill();
  t.is((await abandoned.ended()).code, 1);
  t.regex(abandoned.stderr, /^error: lost the broker at 127\.0\.0\.1:\d+/m);
});

test.serial('pub sends a message that just fits the packet limit, and refuses one byte more', async (t) => {
  const broker = await startBroker(t, { maxPacketBytes: 1024 });
  const publish = (qos, bytes) =>
    run(t, ['pub', '-p', broker.mqttPort, '-q', qos, 't'], { input: Buffer.alloc(bytes) });
  for (const [qos, bytes] of [1017, 1015, 1015].entries()) {
    const [fitting, larger] = await Promise.all([publish(qos, bytes), publish(qos, bytes + 1)]);
    t.like(fitting, { code: 0, stderr: '' });
    assertRefused(t, larger, /1025 bytes.* takes 1024/, /--max-packet-bytes/);
  }
});

test.serial('pub --lines keeps every byte but the ends of lines', async (t) => {
  const broker = await startBroker(t);
  const client = await mqttClient(t, { host: '127.0.0.1', port: broker.mqttPort });
  await client.subscribeAsync('t', { qos: 1 });
  const long = 'x'.repeat(200_000);
  const input = Buffer.from(`caf\xe9\nA\rB\r\n\n${long}\r\nlast\r`, 'latin1');
  t.is((await run(t, ['pub', '-p', broker.mqttPort, '--lines', 't'], { input })).code, 0);
  await until(() => client.received.length >= 5, 'the lines');
  const lines = client.received.map(({ payload }) => payload.toString('latin1'));
  t.deepEqual(lines, ['caf\xe9', 'A\rB', '', long, 'last\r']);
});

test.serial('pub --retain keeps a message for later subscribers, and an empty one deletes it', async (t) => {
  const broker = await startBroker(t);
  const publish = async (...args) => t.is((await run(t, ['pub', '-p', broker.mqttPort, '-r', ...args])).code, 0);
  await publish('mode/pump', 'manual');
  await publish('mode/fan', 'automatic');
  await publish('-n', 'mode/pump');
  const subscriber = await subscribe(t, broker, ['-v', '-C', 2, 'mode/#']);
  await subscriber.waitFor(/automatic/);
  await publish('mode/end', 'now');
  t.is((await subscriber.ended()).stdout, 'mode/fan automatic\nmode/end now\n');
});

test.serial('pub and sub use TLS, client certificates and WebSocket, and say what is not trusted', async (t) => {
  const { ca, cert, key, client } = makeCertificates(temporaryDirectory(t));
  const broker = await startBroker(t, {
    mqttsPort: 0,
    wsPort: 0,
    wssPort: 0,
    tlsCert: cert,
    tlsKey: key,
    tlsClientCa: ca,
  });
  const wss = `wss://localhost:${broker.wssPort}/mqtt`;
  const crane = client('crane');
  const tls = ['--cafile', ca, '--cert', crane.cert, '--key', crane.key];
  await run(t, ['user', 'add', 'crane', '--no-password', '-p', broker.httpPort]);
  await run(t, ['user', 'add', 'ann', '--password', 'hush', '-p', broker.httpPort]);
  const subscriber = skerry(t, ['sub', '-h', wss, ...tls, '-C', 2, 't']);
  await subscriber.waitFor(/^subscribed to t at wss:/m);

  const publish = (...args) => run(t, ['pub', 't', ...args]);
  const [untrusted, mismatched, ...sent] = await Promise.all([
    publish('no', '-h', wss),
    publish('no', '-h', wss, ...tls, '--key', key),
    publish('on', '-p', broker.mqttsPort, ...tls),
    publish('on', '-h', `ws://127.0.0.1:${broker.wsPort}`, '-u', 'ann', '-P', 'hush', '-q', 0),
  ]);
  assertRefused(t, untrusted, /certificate is not trusted .*--cafile/);
  assertRefused(t, mismatched, /--cert and --key cannot be used \(key values mismatch\)/);
  for (const result of sent) t.like(result, { code: 0, stderr: '' });
  t.like(await subscriber.ended(), { code: 0, stdout: 'on\non\n' });
});

test.serial('a refused subscription, message or login is named, with the reason and the cure', async (t) => {
  const broker = await scriptedBroker(t);
  const [sub] = await Promise.all([run(t, ['sub', '-h', broker.url, 'x']), broker.answerSubscribe(1, 0x87)]);
  assertRefused(t, sub, /subscription to x \(Not authorized\): log in as a user whose rules allow it/);
  const [pub] = await Promise.all([run(t, ['pub', '-h', broker.url, 'x', 'on']), broker.answerPublish(1, 0x87)]);
  assertRefused(t, pub, /message to x \(Not authorized\): log in as/);

  broker.connack = { reasonCode: 0x86 };
  const wrong = await run(t, ['pub', '-h', broker.url, '-u', 'ann', '-P', 'hush', 'x', 'on']);
  assertRefused(t, wrong, /refused the connection \(Bad User Name or Password\): check the user name and password/);
  t.notRegex(wrong.stderr, /hush/);
  broker.connack = { reasonCode: 0x87 };
  assertRefused(t, await run(t, ['sub', '-h', broker.url, 'x']), /\(Not authorized\): give a user name and password/);
});

test.serial('a login comes from the flags, else from the environment', async (t) => {
  const broker = await scriptedBroker(t);
  const env = { SKERRY_USERNAME: 'ann', SKERRY_PASSWORD: 'hush' };
  for (const flags of [[], ['-u', 'bob'], ['-u', 'bob', '-P', 'psst', '-i', 'pump']]) {
    await run(t, ['pub', '-h', broker.url, '-q', 0, ...flags, 'x', 'on'], { env });
  }
  const logins = broker.received('connect').map(({ username, password }) => `${username}:${password}`);
  t.deepEqual(logins, ['ann:hush', 'bob:hush', 'bob:psst']);
  t.is(broker.received('connect')[2].clientId, 'pump');
});

test.serial("pub --lines keeps within the broker's Receive Maximum", async (t) => {
  const broker = await scriptedBroker(t, { properties: { receiveMaximum: 1 } });
  const published = run(t, ['pub', '-h', broker.url, '--lines', 'x'], { input: '1\n2\n3\n' });
  for (const count of [1, 2, 3]) {
    await broker.nth('publish', count);
    broker.send({ cmd: 'publish', topic: 'sync', payload: '', qos: 1, messageId: count });
    await broker.nth('puback', count);
    t.is(broker.received('publish').length, count);
    await broker.answerPublish(count);
  }
  t.is((await published).code, 0);
});

test.serial('pub and sub refuse wrong arguments before they connect', async (t) => {
  const cases = [
    [['pub'], /no topic/],
    [['pub', 'plant/#', 'on'], /wildcard/],
    [['pub', '-t', 'plant', 'two', 'words'], /"words" is left over/],
    [['pub', '-q', 3, 'plant', 'on'], /--qos.*from 0 to 2/],
    [['pub', '-n', 'plant', 'on'], /--null-message/],
    [['pub', '-h', 'http://127.0.0.1', 'plant', 'on'], /must be HOST, HOST:PORT or a URL/],
    [['pub', '-h', 'ws://127.0.0.1:2', 'plant', 'on'], /both name a port/],
    [['sub', '-h', 'mqtt://ann:hush@127.0.0.1', 'plant'], /^error: --host has a user in it: give --username and --p/],
    [['sub', '-P', 'hush', 'plant'], /no user/],
    [['sub', '--cafile', 'missing.pem', 'plant'], /cannot read missing.pem \(ENOENT\): check --cafile/],
    [['sub'], /no filter/],
    [['sub', 'plant/#/state'], /"plant\/#\/state" is not a topic filter/],
  ];
  const results = await Promise.all(cases.map(([args]) => run(t, [...args, '-p', 1])));
  for (const [index, [, pattern]] of cases.entries()) assertRefused(t, results[index], pattern);
});

test.serial('pub and status name the address when something else answers there, or nothing', async (t) => {
  const other = createServer((_, response) => response.end('<html>')).listen(0, '127.0.0.1');
  await once(other, 'listening');
  const { port } = other.address();
  const tryBoth = () => Promise.all([run(t, ['pub', '-p', port, 'plant', 'on']), run(t, ['status', '-p', port])]);
  const address = new RegExp(`127\\.0\\.0\\.1:${port}`);

  const [pub, status] = await tryBoth();
  assertRefused(t, pub, address, /cannot connect/);
  assertRefused(t, status, address, /something else answers/);

  await once(other.close(), 'close');
  for (const result of await tryBoth()) assertRefused(t, result, address, /ECONNREFUSED/, /start one/);
});

test.serial('status shows a broker and a manager, and trace a topic, readably or as JSON', async (t) => {
  const network = await createNetwork(t);
  const manager = await network.manager();
  const a1 = await network.broker('a1', { manager: manager.address });
  await until(async () => (await manager.status()).root === 'a', 'a to become the root');
  const b1 = await network.broker('b1', { manager: manager.address });
  await untilFormed([a1, b1]);
  await until(async () => (await manager.status()).clusters.some(({ parent }) => parent === 'a'), 'b to report');

  const status = async (server, ...args) => (await run(t, ['status', '-p', server.httpPort, ...args])).stdout;
  const [broker, registry, json] = await Promise.all([status(b1), status(manager), status(b1, '--json')]);
  t.regex(broker, /^broker +b1 of cluster b$/m);
  t.regex(broker, /^a +a1\* +0 +0 +0 +127\.0\.0\.1:\d+, \d+ ms\n└─ b +b1\* +0 +0 +0 +this cluster$/m);
  t.regex(registry, /the root is a$/m);
  t.regex(registry, /^└─ b +b1 +127\.0\.0\.1:\d+ +yes$/m);
  t.like(JSON.parse(json), { name: 'b1', cluster: 'b', representative: 'b1', members: ['b1'], parent: 'a' });

  await (await mqttClient(t, { host: '127.0.0.1', port: a1.mqttPort })).subscribeAsync('plant/#');
  const trace = (...args) => run(t, ['trace', '-p', b1.httpPort, ...args]);
  const [reached, unwanted, wrong] = await Promise.all([trace('plant/x'), trace('x', '--json'), trace('plant/#')]);
  t.regex(reached.stdout, /^b\/b1 +origin +-\n└─ a\/a1 +\d+\.\d ms +1\n\na message would reach 1 subscriber\n$/m);
  t.deepEqual([reached.code, unwanted.code], [0, 1]);
  t.regex(JSON.parse(unwanted.stdout).stops[0].reason, /^nobody subscribes/);
  t.regex(wrong.stderr, /^error: "plant\/#" is no topic/);
});
