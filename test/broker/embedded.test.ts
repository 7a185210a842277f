import { existsSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { connectAsync } from 'mqtt';
import { startBroker } from '../../broker/index.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { assertRefused } from '../cli/refusal.ts';
import { run, temporaryDirectory } from '../support/processes.ts';
import { until } from '../support/wait.ts';

async function embed(t, options = undefined) {
  const broker = await startBroker(options);
  t.teardown(() => broker.stop());
  return broker;
}

test('embedded brokers keep to themselves, and leave signals to the program', async (t) => {
  const handlers = () =>
    ['SIGINT', 'SIGTERM', 'SIGHUP', 'uncaughtException'].map((name) => process.listenerCount(name));
  const before = handlers();
  const brokers = [await embed(t), await embed(t)];
  for (const broker of brokers) {
    const { name, members, representative } = broker.status();
    t.deepEqual([members, representative], [[name], name]);
  }
  t.deepEqual(handlers(), before);
});

test('embedded brokers that name one cluster form it', async (t) => {
  const cluster = `test-${NetworkKey.generate().slice(0, 8)}`;
  const brokers = [await embed(t, { cluster }), await embed(t, { cluster })];
  await until(() => brokers.every((broker) => broker.status().members.length === 2), 'the cluster to form');
  t.is(brokers[1].status().representative, brokers[0].status().name);
});

test('a data directory that is given outlasts the broker', async (t) => {
  const data = temporaryDirectory(t);
  const first = await embed(t, { data });
  const publisher = await connectAsync(first.url);
  await publisher.publishAsync('state', 'kept', { qos: 1, retain: true });
  await publisher.endAsync();
  await first.stop();
  t.true(existsSync(join(data, 'broker.db')));

  const subscriber = await connectAsync((await embed(t, { data })).url);
  t.teardown(() => subscriber.end(true));
  const received = new Promise((resolve) => subscriber.on('message', (_, payload) => resolve(String(payload))));
  await subscriber.subscribeAsync('state');
  t.is(await received, 'kept');
});

test('a wrong option is named, without its value', async (t) => {
  const cases = [
    [{ mqttPort: 'secret' }, /^the option mqttPort must be a whole number from 0 to 65535$/],
    [{ port: 1 }, /^there is no option port: /],
    [{ bridges: [{ name: 'b', url: 'mqtt://me:secret@host' }] }, /^the option bridges.0.url must be an mqtt[^@]*$/],
    [{ lanes: { video: {} } }, /^the option lanes.video: it would have no clients/],
  ];
  for (const [options, message] of cases) await t.throwsAsync(startBroker(options), { name: 'SetupError', message });
});

test('skerry stop does not end a broker that is part of another program', async (t) => {
  const broker = await embed(t);
  assertRefused(t, await run(t, ['stop', '--port', broker.http.port]), /embedded in another program/);
  t.is(broker.status().members.length, 1);
});
