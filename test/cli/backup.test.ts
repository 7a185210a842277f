import { chmodSync, copyFileSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { mqttClient } from '../support/mqtt.ts';
import { numerals } from '../support/numbers.ts';
import { createNetwork, run, skerry, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { assertRefused } from './refusal.ts';

const PERSISTENT = { clientId: 'keeper', clean: false, protocolVersion: 4 };
const at = ({ mqttPort }) => ({ host: '127.0.0.1', port: mqttPort });
const payloadsOf = ({ received }) => received.map(({ payload }) => payload.toString());

test.serial('a broker is copied under load and put back, and another site gets each message once', async (t) => {
  const network = await createNetwork(t);
  await network.manager();
  const [a1, b1] = await Promise.all([network.broker('a1'), network.broker('b1')]);
  await untilFormed([a1, b1]);
  const [{ data }, file] = [a1.settings, join(network.directory, 'a1.backup')];
  const [far, near] = [await mqttClient(t, at(b1), PERSISTENT), await mqttClient(t, at(a1), PERSISTENT)];
  for (const client of [far, near]) await client.subscribeAsync('x', { qos: 1 });
  let count = 0;
  const publish = (client) =>
    Promise.all(Array.from({ length: 20 }, () => client.publishAsync('x', String(count++), { qos: 1 })));

  const publisher = await mqttClient(t, at(a1));
  const backup = skerry(t, ['backup', '--data', data, file]);
  while (!backup.exit) await publish(publisher);
  t.regex(backup.stdout, /^copied .*broker\.db to .*a1\.backup \(\d+ bytes\), and checked it\n$/);
  assertRefused(t, await run(t, ['restore', '--data', data, file]), /in use by another broker: stop it/);
  await publish(publisher);
  await until(() => far.received.length >= count, 'all so far');

  await a1.kill();
  const { stdout } = await run(t, ['restore', '--data', data, file]);
  t.regex(stdout, /^restored the broker in .*\npersistent sessions ended: 1; .*\nits former data is in .*replaced-/);
  const restored = await a1.restart();
  t.regex(restored.output, /starting from a backup/);
  await untilFormed([restored, b1]);
  const returned = await mqttClient(t, at(restored), PERSISTENT);
  t.false(returned.connack.sessionPresent);
  await publish(returned);
  await until(() => far.received.length >= count, 'the new messages');
  await until(async () => !(await restored.status()).backlog.b, 'the log to be freed');
  t.deepEqual(payloadsOf(far), numerals(count));

  await returned.subscribeAsync('y', { qos: 1 });
  await far.publishAsync('y', 'back', { qos: 1 });
  await until(() => returned.received.length > 0, 'a message the other way');
  t.deepEqual(payloadsOf(returned), ['back']);
});

test.serial('a killed broker moves to another directory with its queues', async (t) => {
  const network = await createNetwork(t);
  const old = await network.broker('a1');
  const keeper = await mqttClient(t, at(old), PERSISTENT);
  await keeper.subscribeAsync('x', { qos: 1 });
  await keeper.endAsync();
  await (await mqttClient(t, at(old))).publishAsync('x', 'queued', { qos: 1 });
  await old.kill();

  const [file, data] = ['moved.db', 'new/data'].map((name) => join(network.directory, name));
  t.like(await run(t, ['backup', file], { env: { SKERRY_DATA: old.settings.data } }), { code: 0 });
  if (process.platform !== 'win32') t.is(statSync(file).mode & 0o777, 0o600);
  chmodSync(file, 0o444);
  t.like(await run(t, ['restore', '--keep-queues', '--data', data, file]), { code: 0, stderr: '' });
  t.deepEqual(readdirSync(data).sort(), ['broker.db', 'broker.lock']);
  const returned = await mqttClient(t, at(await network.broker('a1', { data })), PERSISTENT);
  t.true(returned.connack.sessionPresent);
  await until(() => returned.received.length > 0, 'the queue');
  t.deepEqual(payloadsOf(returned), ['queued']);
});

test.serial("a manager's registry is copied and put back, but not by hand", async (t) => {
  const network = await createNetwork(t);
  const manager = await network.manager();
  const a1 = await network.broker('a1', { manager: manager.address });
  await until(async () => (await manager.status()).clusters.length > 0, 'the registration');
  const [file, data] = ['manager.backup', 'second'].map((name) => join(network.directory, name));
  const backup = (...args) => run(t, ['backup', '--data', manager.settings.data, ...args, file]);
  assertRefused(t, await backup(), /there is no .*broker\.db: .*--of/);
  t.like(await backup('--of', 'manager'), { code: 0 });
  await Promise.all([manager.kill(), a1.kill()]);

  mkdirSync(data);
  copyFileSync(file, join(data, 'manager.db'));
  await t.throwsAsync(network.manager({ data }), { message: /is a backup that was copied there: .*"skerry restore"/ });
  t.regex((await run(t, ['restore', '--data', data, file])).stdout, /^restored the manager in /);
  t.like((await (await network.manager({ data })).status()).clusters, [{ name: 'a' }]);
});
