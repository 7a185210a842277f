import test from 'ava';
import { InvalidDestinationError, TimeoutError, Topic, UnsupportedError } from '../../client-jms-shim/index.ts';
import { numerals } from '../support/numbers.ts';
import { strandedBroker } from '../support/running.ts';
import { until } from '../support/wait.ts';
import { brokerOfFile, openSession, plainClient, receiveAll, receiveTexts, relayTo, unique } from './clients.ts';
import { scriptedBroker } from './scripted-broker.ts';

const broker = await brokerOfFile();

const orderedTopic = () => `$ordered/${unique()}`;
const numbered = (messages) => messages.map(({ sequence, text }) => [sequence, text]);

test('consumers see one sequence, which neither priority, persistence nor redelivery changes', async (t) => {
  const { connection, session } = await openSession(t, broker, { mode: 'client', clientId: unique() });
  const root = orderedTopic();
  const eager = await connection.createSession().createConsumer(`${root}/a | ${root}/b`);
  const durable = await session.createDurableConsumer(`${root}//.`, 'replica');
  const picky = await connection.createSession().createConsumer(`${root}/*`, { selector: 'JMSPriority = 9' });
  const producer = session.createProducer();
  const send = (text, index) =>
    producer.send(text, { topic: `${root}/${'ab'[index % 2]}`, priority: index % 10, persistent: index % 3 !== 1 });
  await Promise.all(numerals(30).map(send));

  const sequence = numbered(await receiveAll(eager, 30));
  t.deepEqual(
    sequence.map(([, text]) => text),
    numerals(30),
  );
  t.true(sequence.every(([number], index) => number > (sequence[index - 1]?.[0] ?? 0)));
  t.deepEqual(numbered(await receiveAll(picky, 3)), [sequence[9], sequence[19], sequence[29]]);
  await receiveAll(durable, 20);
  await session.recover();
  t.deepEqual(numbered(await receiveAll(durable, 30)), sequence);
});

test('a number is no property, and does not travel on with its message', async (t) => {
  const { session } = await openSession(t, broker);
  const [first, second, plain] = [orderedTopic(), orderedTopic(), unique()];
  const consumers = await Promise.all([first, second, plain].map((topic) => session.createConsumer(topic)));
  const userProperties = { 'skerry-sequence': '1000000', site: 'harbour' };
  await (await plainClient(t, broker)).publishAsync(first, 'x', { qos: 1, properties: { userProperties } });
  const [message] = await receiveAll(consumers[0], 1);
  t.deepEqual(message.properties, { site: 'harbour' });
  t.true(message.sequence < 1_000_000 && message.destination.equals(Topic.fromName(first)));

  for (const topic of [second, plain]) await session.createProducer(topic).send(message);
  t.true((await receiveAll(consumers[1], 1))[0].sequence > message.sequence);
  t.like(await receiveAll(consumers[2], 1), [{ text: 'x', sequence: undefined }]);
});

test('a commit gets consecutive numbers, and a shared consumer answers a request', async (t) => {
  const { connection, session } = await openSession(t, broker, { mode: 'transacted' });
  const topic = orderedTopic();
  const consumer = await connection.createSession().createSharedDurableConsumer(topic, unique());
  for (const text of numerals(3)) await session.createProducer(topic).send(text);
  await session.commit();
  const committed = await receiveAll(consumer, 3);
  const [{ sequence }] = committed;
  t.deepEqual(
    numbered(committed),
    numerals(3).map((text, index) => [sequence + index, text]),
  );

  consumer.setMessageListener((request) => request.reply(String(request.sequence)));
  t.true(Number((await connection.request(topic, 'which?')).text) > sequence + 2);
});

test('a send that goes again has a second number for every consumer, early or late', async (t) => {
  const relay = await relayTo(t, broker);
  const { session } = await openSession(t, broker);
  const sender = await openSession(t, relay, { failover: false });
  const topic = orderedTopic();
  const early = await session.createConsumer(topic);
  relay.deafen();
  const sent = sender.session.createProducer(topic).send('twice');
  const [first] = await receiveAll(early, 1);
  const late = await session.createConsumer(topic);
  relay.cut();
  const { messageId } = await sent;

  const [second] = await receiveAll(late, 1);
  t.true(second.sequence > first.sequence);
  t.like(await receiveAll(early, 1), [{ messageId, sequence: second.sequence }]);
});

test('a durable consumer gets what its broker sends again once, in its place', async (t) => {
  const relay = await relayTo(t, broker);
  const { session } = await openSession(t, relay, { mode: 'client', clientId: unique(), failover: false });
  const topic = orderedTopic();
  const producer = (await openSession(t, broker)).session.createProducer(topic);
  const consumer = await session.createDurableConsumer(topic, 'replica');
  await Promise.all(['a', 'b', 'c'].map((text) => producer.send(text)));
  t.deepEqual(await receiveTexts(consumer, 2), ['a', 'b']);
  relay.cut();
  await producer.send('d', { priority: 9 });
  t.deepEqual(await receiveTexts(consumer, 2), ['c', 'd']);
});

test('a send that times out while ordering waits says so, and is ordered once', async (t) => {
  const stranded = await strandedBroker(t);
  const relay = await relayTo(t, stranded);
  const { session, statuses } = await openSession(t, relay, { timeoutMs: 1000, failover: false });
  await t.throwsAsync(session.createProducer('$ordered/a').send('x'), {
    instanceOf: TimeoutError,
    message: /skerry ring/,
  });
  relay.cut();
  await until(() => statuses.includes('reconnected'), 'the reconnection');
  await (await openSession(t, stranded)).session.createProducer('plain').send('y');
  t.is(stranded.status().ordering.unordered, 1);
});

test('ordered topics need a broker that orders them, and a consumer of their own', async (t) => {
  const { session } = await openSession(t, await scriptedBroker(t));
  const unsupported = { instanceOf: UnsupportedError, message: /has no ordered topics/ };
  await t.throwsAsync(session.createProducer('$ordered/a').send('x'), unsupported);
  await t.throwsAsync(session.createConsumer('$ordered//.'), unsupported);
  await t.throwsAsync(session.createConsumer('$ordered/a | b'), {
    instanceOf: InvalidDestinationError,
    message: /both ordered and ordinary/,
  });
  t.throws(() => session.createProducer('$orderedly/a'), { message: /brokers reserve/ });
});
