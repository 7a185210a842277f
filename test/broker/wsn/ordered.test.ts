import test from 'ava';
import { WaitingRoom } from '../../../broker/data/wsn/work/waiting-room.ts';
import { readNotify } from '../../../client-jms-shim/index.ts';
import { NS } from '../../../topics/documents/index.ts';
import { simulate } from '../../simulator/world.ts';
import { mqttClient } from '../../support/mqtt.ts';
import { numerals } from '../../support/numbers.ts';
import { runBroker, strandedBroker } from '../../support/running.ts';
import { notifyBody, SoapClient, soapServer, topic } from '../../support/soap.ts';
import { until } from '../../support/wait.ts';
import { administer, forAllTests, item, items, restart, texts, validatedPeers, xpath } from './fixtures.ts';

const MIB = 2 ** 20;
const broker = await forAllTests((t) => runBroker(t));
const validated = validatedPeers();
const client = validated(new SoapClient(broker));

const numbered = (messages) => messages.map(({ sequence, topic, text }) => [sequence, topic, text]);

test('consumers and pull points get the sequence of MQTT subscribers, whatever the QoS, priority or filter', async (t) => {
  const [consumer, mqtt] = [validated(await soapServer(t)), await mqttClient(t, broker.mqtt)];
  const [topics, even] = ['$ordered/mixed//.', { filter: xpath('. mod 2 = 0') }];
  await mqtt.subscribeAsync('$ordered/mixed/#', { qos: 1 });
  await client.subscribe(consumer.url, topics);
  const [all, some] = [await client.pullPoint(topics), await client.pullPoint(topics, even)];

  for (const [index, payload] of items(...numerals(60)).entries()) {
    const properties = { userProperties: { JMSPriority: String(index % 10) } };
    mqtt.publish(`$ordered/mixed/${index % 2}`, payload, { qos: index % 3, properties });
  }
  await client.notify('$ordered/mixed/soap', ...items(60, 61));
  await until(() => mqtt.received.length === 62, 'the sequence');
  const expected = mqtt.received.map(({ properties, topic, payload }) => [
    Number(properties.userProperties['skerry-sequence']),
    topic,
    String(payload),
  ]);
  t.deepEqual(numbered(await consumer.take(62)), expected);
  t.deepEqual(numbered(await client.pull(all, 62)), expected);
  t.deepEqual(
    numbered(await client.pull(some, 31)),
    expected.filter(([, , text]) => /[02468]</.test(text)),
  );
  t.is(readNotify(consumer.taken[0].text)[0].sequence, expected[0][0]);

  // As from another broker. A publisher, though, cannot choose its number.
  const [relayed, push] = [await client.pullPoint(), consumer.taken[0].content.fragment().toString()];
  await client.call(push, relayed);
  t.deepEqual(numbered(await client.pull(relayed, 1)), [expected[0]]);
  await client.call(push);
  t.true((await client.pull(all, 1))[0].sequence > expected.at(-1)[0]);
});

test('the current message of an ordered topic is its retained one', async (t) => {
  await (await mqttClient(t, broker.mqtt)).publishAsync('$ordered/current', item(1), { qos: 1, retain: true });
  await client.notify('$ordered/current', item(2));
  const ask = `<wsnt:GetCurrentMessage>${topic('wsnt:Topic', '$ordered/current')}</wsnt:GetCurrentMessage>`;
  t.is((await client.call(ask)).find('i').text, '1');
});

test('a rule for # does not cover ordered topics, and the fault says so', async (t) => {
  const guarded = await runBroker(t, { allowAnonymous: true });
  const allow = (filter) =>
    administer(guarded, { action: 'add-rule', subject: 'anonymous', rule: { right: 'readwrite', filter } });
  const notify = () => new SoapClient(guarded).send(notifyBody(['$ordered/a', item(1)]));
  await allow('#');
  t.regex((await notify()).fault.reason, /may not publish.*a rule for # does not cover \$ordered\/#/);
  await allow('$ordered/#');
  t.is((await notify()).status, 202);
});

test('a Notify that waits for its number holds up no other, and is told that it is taken', async (t) => {
  const stranded = await strandedBroker(t);
  const soap = validated(new SoapClient(stranded));
  const [ordered, plain] = [await soap.pullPoint(), await soap.pullPoint('plain')];
  const subscribed = soap.subscribe(ordered, '$ordered/a');
  let answered = false;
  const waiting = soap.send(notifyBody(['$ordered/a', item(1)], ['plain', item(2)])).finally(() => (answered = true));
  t.deepEqual(texts(await soap.pull(plain, 1)), items(2));
  await soap.notify('plain', item(3));
  t.false(answered);

  await subscribed;
  const returned = await restart(t, stranded, stranded.settings);
  t.like(await waiting, { status: 500, fault: { code: 'NotYetOrdered' } });
  t.regex((await waiting).fault.reason, /are taken.*do not send them again/);
  t.is((await fetch(`${soap.base}/api/ring`, { method: 'POST' })).status, 200);
  t.deepEqual(numbered(await soap.pull(ordered, 1)), [[1, '$ordered/a', item(1)]]);
  t.is(returned.status().ordering.unordered, 0);
});

test('a push that another broker has taken without a number yet is not sent again', async (t) => {
  const code = `<faultcode xmlns:q="${NS.sk}">q:NotYetOrdered</faultcode>`;
  const consumer = await soapServer(t, () => ({ status: 500, body: `<s:Fault>${code}</s:Fault>` }));
  await client.subscribe(consumer.url, '$ordered/pushed');
  const pushed = () => texts(consumer.requests.flatMap(({ messages }) => messages));
  for (const count of [1, 2]) {
    await client.notify('$ordered/pushed', item(count));
    await until(() => pushed().length >= count, 'the push');
  }
  t.deepEqual(pushed(), items(1, 2));
});

test('the wait for a number is bounded in time and in bytes', async (t) => {
  const world = simulate(t);
  const waiters = new Set();
  const whenOrdered = (action) => {
    waiters.add(action);
    return () => waiters.delete(action);
  };
  const room = new WaitingRoom(world.process, { whenOrdered });
  const early = room.wait(32 * MIB);
  t.false(await room.wait(1));
  world.run(10_000);
  t.false(await early);
  t.is(waiters.size, 0);

  const late = room.wait(1);
  world.run(9000);
  for (const waiter of waiters) waiter();
  t.true(await late);
});
