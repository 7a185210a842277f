import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import test from 'ava';
import { browse, MQTT_SERVICE } from '../../wire/discovery/discovery.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { mqttClient } from '../support/mqtt.ts';
import { runBroker, runManager, sandbox } from '../support/running.ts';
import { until } from '../support/wait.ts';

const joined = (brokers, count) =>
  until(() => brokers.every((broker) => broker.status().clusters.length === count), 'the network', 30_000);

function http({ http: { host, port } }, path, options = {}) {
  return new Promise((resolve, reject) => {
    const answered = async (response) => resolve({ code: response.statusCode, body: await json(response) });
    request({ host, port, path, ...options }, answered)
      .on('error', reject)
      .end();
  });
}

test.serial('13 clusters get 200 topics once and in order, on fan-out trees that share the load', async (t) => {
  const { address: manager } = await runManager(t);
  const root = await runBroker(t, { cluster: 'root', manager });
  const names = ['idle', 'source', ...Array.from({ length: 13 }, (_, index) => `site-${index}`)];
  const [idle, source, ...sites] = await Promise.all(names.map((cluster) => runBroker(t, { cluster, manager })));
  await joined([root, idle, source, ...sites], 16);
  t.is(root.status().parent, null);

  const topics = Array.from({ length: 200 }, (_, index) => `plant/${index}/state`);
  const subscribers = await Promise.all(sites.map(({ mqtt }) => mqttClient(t, mqtt)));
  await Promise.all(subscribers.map((subscriber) => subscriber.subscribeAsync(topics, { qos: 1 })));
  const publisher = await mqttClient(t, source.mqtt);
  const sent = [];
  for (const qos of [0, 1, 0, 1]) {
    for (const topic of topics) publisher.publish(topic, `${sent.push(`${topic} ${sent.length + 1}`)}`, { qos });
    await until(
      () => subscribers.every(({ received }) => received.length >= sent.length),
      `round at QoS ${qos}`,
      30_000,
    );
  }
  await until(() => Object.keys(source.status().backlog).length === 0, 'the log to be freed');
  for (const { received } of subscribers)
    t.deepEqual(
      received.map(({ topic, payload }) => `${topic} ${payload}`),
      sent,
    );

  // Where a busy machine made a receiver ask, the answer is one more copy, straight from the source.
  const { copiesSent, copiesForRepair } = source.status().counters;
  t.is(copiesSent - copiesForRepair, 3 * sent.length);
  const relayed = sites.map((site) => site.status().counters.copiesRelayed);
  const total = relayed.reduce((sum, count) => sum + count);
  t.is(total, 10 * sent.length);
  t.true(Math.max(...relayed) <= (2 * total) / sites.length, `${relayed}`);
  for (const bystander of [root, idle]) t.like(bystander.status().counters, { copiesReceived: 0, copiesSent: 0 });

  for (const topic of topics.slice(0, 13)) {
    const before = [source, ...sites].map((broker) => broker.status().counters.copiesSent);
    publisher.publish(topic, `${sent.push(topic)}`);
    await until(() => subscribers.every(({ received }) => received.length === sent.length), 'one message');
    t.is(
      Math.max(...[source, ...sites].map((broker, index) => broker.status().counters.copiesSent - before[index])),
      3,
    );
  }
});

test('two clusters share a LAN, find their manager by mDNS, and report it all in /api/status', async (t) => {
  const manager = await runManager(t);
  const brokers = [];
  for (const name of ['b1', 'a1', 'a2']) brokers.push(await runBroker(t, { name, cluster: name[0] }));
  await joined(brokers, 2);
  const { code, body } = await http(brokers[2], '/api/status');
  t.is(code, 200);
  t.like(body, { name: 'a2', cluster: 'a', id: 2, representative: 'a1', parent: 'b', manager: manager.address });
  t.deepEqual(
    [body.members, body.clusters],
    [
      ['a1', 'a2'],
      ['a', 'b'],
    ],
  );
  t.is((await http(manager, '/api/status')).body.root, 'b');
  t.deepEqual(await http(brokers[0], '/healthz'), { code: 200, body: { ok: true } });
});

test('a broker advertises _mqtt._tcp where it listens', async (t) => {
  const name = randomBytes(6).toString('hex');
  const broker = await runBroker(t, { name });
  const found = [];
  const search = browse(MQTT_SERVICE, '127.0.0.1', (service) => found.push(service), t.fail);
  t.teardown(() => search.close());
  t.like(await until(() => found.find(({ txt }) => txt.broker === name), 'the advertisement'), broker.mqtt);
});

test('datagrams and links with the wrong key are ignored, counted, and logged once with their source', async (t) => {
  const group = `239.255.77.78:${20_000 + (process.pid % 10_000)}`;
  const broker = await runBroker(t, { group });
  const keyFile = join(sandbox(t).directory, 'other-key');
  writeFileSync(keyFile, NetworkKey.generate());
  const stranger = await runBroker(t, { group, keyFile, manager: broker.status().address });
  await until(
    () => broker.status().counters.rejectedDatagrams >= 5 && broker.status().counters.rejectedLinks >= 2,
    'the counts',
  );
  t.deepEqual(broker.lines.filter((line) => line.includes('network key')).sort(), [
    'ignoring datagrams from 127.0.0.1: it was not made with this network key',
    'refusing links from 127.0.0.1: it does not have this network key',
  ]);
  t.is(broker.status().members.length, 1);
  t.regex(stranger.status().problems[0], /it has another network key/);
});

test('a web page can neither read the status by DNS rebinding nor give a command', async (t) => {
  const broker = await runBroker(t);
  t.is((await http(broker, '/api/status', { headers: { host: 'pages.example:7780' } })).code, 403);
  t.is(
    (await http(broker, '/api/forget?name=b', { method: 'POST', headers: { origin: 'http://pages.example' } })).code,
    403,
  );
  t.is((await http(broker, '/api/forget?name=b')).code, 405);
  t.is((await http(broker, '/api/forget?name=b', { method: 'POST' })).code, 409);
});
