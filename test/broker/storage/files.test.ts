import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import Sqlite from 'better-sqlite3';
import { openDataDirectory } from '../../../wire/program/database.ts';
import { mqttClient } from '../../support/mqtt.ts';
import { runBroker, runManager, sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';

const PERSISTENT = { clientId: 'keeper', clean: false, protocolVersion: 4 };

/** Leaves a stopped broker's data with a backlog for one session. */
async function dataWithBacklog(t, count, bytes) {
  const broker = await runBroker(t);
  const subscriber = await mqttClient(t, broker.mqtt, PERSISTENT);
  await subscriber.subscribeAsync('x', { qos: 1 });
  await subscriber.endAsync();
  const publisher = await mqttClient(t, broker.mqtt);
  await Promise.all(Array.from({ length: count }, () => publisher.publishAsync('x', Buffer.alloc(bytes), { qos: 1 })));
  await broker.stop();
  return broker.data;
}

test('migrations run once each, in order, and keep what was stored', (t) => {
  const { directory } = sandbox(t);
  const steps = [
    "CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')",
    'ALTER TABLE notes ADD COLUMN size DEFAULT 7',
  ];
  openDataDirectory(directory, 'test', steps.slice(0, 1)).close();
  openDataDirectory(directory, 'test', steps).close();
  t.throws(() => openDataDirectory(directory, 'test', [...steps, 'DELETE FROM notes; NOT SQL']));
  const { database, close } = openDataDirectory(directory, 'test', steps);
  t.deepEqual(database.prepare('SELECT * FROM notes').all(), [{ text: 'kept', size: 7 }]);
  t.is(database.pragma('user_version', { simple: true }), 2);
  close();
});

for (const [program, run] of Object.entries({ broker: runBroker, manager: runManager })) {
  test(`a ${program}'s file from a newer version is refused untouched`, async (t) => {
    const first = await run(t);
    await first.stop();
    const file = join(first.data, `${program}.db`);
    new Sqlite(file).exec('PRAGMA user_version = 99').close();
    const before = readFileSync(file);
    const message = `${file} has format 99, and this Skerry reads up to 1: upgrade Skerry`;
    await t.throwsAsync(run(t, { data: first.data }), { name: 'SetupError', message });
    t.true(readFileSync(file).equals(before));
  });
}

const DAMAGES = {
  'its header overwritten': (bytes) => bytes.fill('junk', 0, 100),
  'pages in the middle overwritten': (bytes) => bytes.fill('junk', bytes.length / 2, bytes.length - 8192),
  'its end cut off': (bytes) => bytes.subarray(0, bytes.length / 2),
};

for (const [name, damage] of Object.entries(DAMAGES)) {
  test(`a database with ${name} is named, and not overwritten`, async (t) => {
    const data = await dataWithBacklog(t, 200, 2000);
    const file = join(data, 'broker.db');
    const damaged = damage(readFileSync(file));
    writeFileSync(file, damaged);
    const { message } = await t.throwsAsync(runBroker(t, { data }), { name: 'SetupError' });
    t.true(message.startsWith(`cannot use ${file} (`) && message.includes('restore it from a backup'), message);
    t.true(readFileSync(file).equals(damaged));
  });
}

test('the space of a backlog is given back once it is delivered', async (t) => {
  const data = await dataWithBacklog(t, 300, 100_000);
  const sizeBytes = () => readdirSync(data).reduce((sum, file) => sum + statSync(join(data, file)).size, 0);
  t.true(sizeBytes() > 30_000_000);
  const subscriber = await mqttClient(t, (await runBroker(t, { data })).mqtt, PERSISTENT);
  await until(() => subscriber.received.length === 300, 'the backlog');
  await until(() => sizeBytes() < 2_000_000, 'the files to shrink');
});

test('a reader such as a backup holds up no commit while space is given back', async (t) => {
  const data = await dataWithBacklog(t, 40, 100_000);
  const broker = await runBroker(t, { data });
  const file = join(data, 'broker.db');
  const [reader, watcher] = [0, 1].map(() => new Sqlite(file, { readonly: true }));
  const pagesOf = (database) => database.pragma('page_count', { simple: true });
  const pages = pagesOf(reader.exec('BEGIN'));
  const client = await mqttClient(t, broker.mqtt, PERSISTENT);
  await until(() => client.received.length === 40 && pagesOf(watcher) < pages / 4, 'the database to shrink');
  await sleep(100);
  const sinceMs = performance.now();
  await client.publishAsync('x', 'stored', { qos: 1 });
  t.true(performance.now() - sinceMs < 3000);
  for (const database of [reader, watcher]) database.close();
  await until(() => statSync(file).size < 2_000_000, 'the file to shrink');
});
