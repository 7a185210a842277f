import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { prepareRestore } from '../../../broker/storage/restored.ts';
import { MIGRATIONS } from '../../../broker/storage/schema.ts';
import { makeBackup, restoreBackup } from '../../../wire/program/backup.ts';
import { runBroker, sandbox } from '../../support/running.ts';
import { SoapClient, soapServer } from '../../support/soap.ts';
import { until } from '../../support/wait.ts';
import { demandPublisher, faultAnswer, item, items, registerBody, restart, texts } from './fixtures.ts';

const UNKNOWN = faultAnswer('<r:ResourceUnknownFault xmlns:r="http://docs.oasis-open.org/wsrf/r-2"/>');

/** Gives a data directory that is restored from a backup of this moment. */
async function copyOf(t, broker, keepQueues) {
  const directory = mkdtempSync(join(sandbox(t).directory, 'copy-'));
  const [file, { signal }] = [`${directory}.db`, new AbortController()];
  const label = { program: 'broker', madeAtMs: Date.now() };
  await makeBackup(join(broker.data, 'broker.db'), file, label, signal);
  const prepare = (database) => prepareRestore(database, Date.now(), keepQueues);
  await restoreBackup(file, label, { directory, migrations: MIGRATIONS, signal, prepare });
  return directory;
}

/** A pull point and a consumer that is down have a message waiting, and a publisher is subscribed to. */
async function busyBroker(t, otherwise) {
  const broker = await runBroker(t);
  const client = new SoapClient(broker);
  const [consumer, publisher] = await Promise.all([soapServer(t, () => 503), demandPublisher(t, { otherwise })]);
  const [pullPoint, subscription] = [await client.pullPoint('t'), await client.subscribe(consumer.url, 't')];
  await client.call(registerBody(publisher.url, 't'));
  await publisher.called(1);
  await client.notify('t', item(1));
  return { broker, client, consumer, publisher, pullPoint, subscription };
}

test('a restore ends subscriptions and pull points, and their owners are told; a registration goes on', async (t) => {
  const { broker, client, publisher, pullPoint, subscription } = await busyBroker(t);
  const restored = await restart(t, broker, { data: await copyOf(t, broker, false) });
  t.like(restored.status(), {
    wsn: { subscriptions: 0, pullPoints: 0, registrations: 1 },
    counters: { sessionsLost: 3 },
  });
  t.is((await client.send('<wsnt:GetMessages/>', pullPoint)).fault.detail, 'ResourceUnknownFault');
  t.is((await client.send('<wsnt:ResumeSubscription/>', subscription)).fault.detail, 'ResourceUnknownFault');
  t.deepEqual(await publisher.called(2), ['Subscribe', 'Pause']);
  const next = await client.pullPoint('t');
  t.is((await publisher.called(3))[2], 'Resume');
  await client.call(item(2), publisher.consumers[0]);
  t.deepEqual(texts(await client.pull(next, 1)), items(2));
});

test('with the queues kept, all goes on', async (t) => {
  const { broker, client, consumer, publisher, pullPoint } = await busyBroker(t);
  await restart(t, broker, { data: await copyOf(t, broker, true) });
  consumer.answer = () => 202;
  await client.call(item(2), publisher.consumers[0]);
  t.deepEqual(texts(await client.pull(pullPoint, 2)), items(1, 2));
  t.deepEqual(texts(await consumer.take(2)), items(1, 2));
});

test('a subscription at a publisher that was made after the backup cannot double messages', async (t) => {
  const { broker, client, publisher } = await busyBroker(t, (call) => (call === 'Resume' ? UNKNOWN : undefined));
  const data = await copyOf(t, broker, true);
  const restarted = await restart(t, broker);
  await until(() => publisher.consumers.length === 2, 'the second Subscribe');
  await restart(t, restarted, { data });
  await until(() => publisher.consumers.length === 3, 'the third Subscribe');
  t.is((await client.send(item(2), publisher.consumers[1])).fault?.detail, 'ResourceUnknownFault');
  await client.call(item(2), publisher.consumers[2]);
});

test('a copy that is refused calls neither the consumers nor the publishers of the original', async (t) => {
  const { broker, client, consumer, publisher } = await busyBroker(t);
  const data = await copyOf(t, broker, true);
  consumer.answer = () => 202;
  await consumer.take(1);
  const twin = await runBroker(t, { data });
  t.is(twin.status().role, 'refused');
  // Its door takes work in turns, so it has come to its resources by the time that it has answered.
  const other = new SoapClient(twin);
  await other.getMessages(await other.pullPoint(), 1);
  await twin.stop();
  await client.notify('t', item(2));
  t.deepEqual(texts(await consumer.take(2)), items(1, 2));
  t.deepEqual(publisher.calls, ['Subscribe']);
});
