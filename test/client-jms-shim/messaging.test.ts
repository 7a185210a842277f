import test from 'ava';
import {
  connect,
  IllegalStateError,
  InvalidDestinationError,
  ListenerError,
  MessageFormatError,
  Topic,
} from '../../client-jms-shim/index.ts';
import { numerals } from '../support/numbers.ts';
import { runBroker } from '../support/running.ts';
import { until } from '../support/wait.ts';
import { openSession, plainClient, receiveTexts } from './clients.ts';

async function oneTopic(t, options) {
  const broker = await runBroker(t);
  const opened = await openSession(t, broker, options);
  const topic = opened.session.createTopic('plant/line1/temp');
  const consumer = await opened.session.createConsumer(topic);
  return { ...opened, broker, topic, consumer, producer: opened.session.createProducer(topic) };
}

test('text and bytes messages keep their type, body and topic', async (t) => {
  const { session, topic, consumer, producer } = await oneTopic(t);
  for (const text of ['21.5 °C 🌡', '', '\ufeffmarked']) {
    await producer.send(session.createTextMessage(text));
    t.like(await consumer.receive(), { type: 'text', text, destination: topic });
  }
  for (const bytes of [Uint8Array.of(0, 255, 128), new Uint8Array(0), new Uint8Array(2 ** 20).fill(7)]) {
    await producer.send(session.createBytesMessage(bytes));
    const message = await consumer.receive();
    t.is(message.type, 'bytes');
    t.is(Buffer.compare(message.bytes, bytes), 0);
  }
});

test('a sender may reuse its bytes as soon as it has called send', async (t) => {
  const { consumer, producer } = await oneTopic(t);
  const bytes = Buffer.from('old');
  const sent = producer.send(bytes);
  bytes.write('new');
  await sent;
  t.is((await consumer.receive()).text, 'old');
});

test('a topic in a namespace is the same under any prefix, and apart from its bare path', async (t) => {
  const { session } = await openSession(t, await runBroker(t));
  const consumer = await session.createConsumer(session.createTopic('a:sales/eu', { a: 'http://shop.example/#' }));
  await session.createProducer('sales/eu').send('bare');
  await session.createProducer(session.createTopic('a:sales/eu', { a: 'urn:other' })).send('other');
  await session.createProducer(session.createTopic('b:sales/eu', { b: 'http://shop.example/#' })).send('same');
  t.is((await consumer.receive()).text, 'same');
  t.true(Topic.fromMqtt(consumer.topic.mqttTopic).equals(consumer.topic));
});

for (const protocolVersion of [4, 5]) {
  test(`plain payloads pass to and from a client of MQTT protocol version ${protocolVersion}`, async (t) => {
    const broker = await runBroker(t);
    const { session } = await openSession(t, broker);
    const plain = await plainClient(t, broker, protocolVersion);
    const payloads = [];
    plain.on('message', (_topic, payload) => payloads.push(payload));
    await plain.subscribeAsync('sensors/+');
    await session.createProducer('sensors/42').send('warm');
    await session.createProducer('sensors/42').send(Uint8Array.of(255));
    await until(() => payloads.length === 2, 'both payloads');
    t.deepEqual(payloads, [Buffer.from('warm'), Buffer.of(255)]);

    const consumer = await session.createConsumer(Topic.fromMqtt('/dev/aa:bb:cc'));
    await plain.publishAsync('/dev/aa:bb:cc', 'cold');
    await plain.publishAsync('/dev/aa:bb:cc', Buffer.of(255));
    t.like(await consumer.receive(), { type: 'bytes', text: 'cold' });
    const binary = await consumer.receive();
    t.deepEqual(binary.bytes, Uint8Array.of(255));
    t.throws(() => binary.text, { instanceOf: MessageFormatError });
  });
}

test('consumers of one topic each get each message once, and closing one leaves the others', async (t) => {
  const { connection, session, topic, consumer: first, producer } = await oneTopic(t);
  const second = await connection.createSession().createConsumer(topic);
  await Promise.all(numerals(3).map((text) => producer.send(text)));
  t.deepEqual(await receiveTexts(first, 3), numerals(3));
  await first.close();
  await producer.send('3');
  t.deepEqual(await receiveTexts(second, 4), numerals(4));

  await second.close();
  const third = await session.createConsumer(topic);
  await producer.send('again');
  t.is((await third.receive()).text, 'again');
});

test('a receive that times out takes no message from the next', async (t) => {
  const { consumer, producer } = await oneTopic(t);
  t.is(consumer.receiveNoWait(), undefined);
  t.is(await consumer.receive(0), undefined);
  t.is(await consumer.receive(10), undefined);
  await producer.send('late');
  t.is((await consumer.receive()).text, 'late');
  await t.throwsAsync(consumer.receive(-1), { instanceOf: RangeError });
});

test('iteration yields messages in order and ends at the close', async (t) => {
  const { connection, consumer, producer } = await oneTopic(t);
  const texts = [];
  const iterated = (async () => {
    for await (const message of consumer) texts.push(message.text);
  })();
  await Promise.all(numerals(500).map((text) => producer.send(text)));
  await until(() => texts.length >= 500, 'every message');
  await connection.close();
  await iterated;
  t.deepEqual(texts, numerals(500));
});

test('a listener that awaits a send gets on, even with its buffer full', async (t) => {
  const { broker, session, consumer, producer, statuses } = await oneTopic(t, { receiveBufferBytes: 1000 });
  const echoes = await (await openSession(t, broker)).session.createConsumer('echo');
  await Promise.all(numerals(200).map((text) => producer.send(text)));
  await until(() => statuses.includes('slow-consumer'), 'a full buffer');
  const echo = session.createProducer('echo');
  consumer.setMessageListener((message) => echo.send(message));
  t.deepEqual(await receiveTexts(echoes, 200), numerals(200));
  t.is(consumer.droppedMessages, 0);
});

test('a listener that throws is reported, and gets the next message', async (t) => {
  const { consumer, producer, errors } = await oneTopic(t);
  const texts = [];
  consumer.setMessageListener(async (message) => texts.push(JSON.parse(message.text)));
  await producer.send('{');
  await producer.send('"good"');
  await until(() => texts.length > 0, 'the second message');
  t.true(errors[0] instanceof ListenerError && errors[0].cause instanceof SyntaxError);
  await t.throwsAsync(consumer.receive(), { instanceOf: IllegalStateError, message: /has a listener/ });

  consumer.setMessageListener(undefined);
  await producer.send('by hand');
  t.is((await consumer.receive()).text, 'by hand');
});

test('a listener may close its own connection', async (t) => {
  const { connection, consumer, producer, errors } = await oneTopic(t);
  const closed = new Promise((resolve) => consumer.setMessageListener(() => connection.close().then(resolve)));
  await producer.send('stop');
  await closed;
  t.deepEqual(errors, []);
});

test('closing a session ends its receives, and leaves other sessions open', async (t) => {
  const { connection, session, topic, consumer, producer } = await oneTopic(t);
  const waiting = consumer.receive();
  await session.close();
  t.is(await waiting, undefined);
  const closed = { instanceOf: IllegalStateError };
  await t.throwsAsync(consumer.receive(), closed);
  await t.throwsAsync(producer.send('x'), closed);
  await t.throwsAsync(session.createConsumer(topic), closed);
  await t.notThrowsAsync(connection.createSession().createProducer(topic).send('x'));
});

test('disposal closes a connection after the sends that have begun', async (t) => {
  const { broker, topic, consumer } = await oneTopic(t);
  let disposed = null;
  let sent = null;
  {
    await using connection = await connect(broker.url);
    disposed = connection;
    sent = connection.createSession().createProducer(topic).send('last');
  }
  await sent;
  t.is((await consumer.receive()).text, 'last');
  t.throws(() => disposed.createSession(), { instanceOf: IllegalStateError });
});

test('bad topics and bodies are refused before they reach the broker', async (t) => {
  const { session, producer } = await oneTopic(t);
  await t.throwsAsync(session.createConsumer('plant/#'), { instanceOf: InvalidDestinationError, message: /wildcard/ });
  t.throws(() => session.createProducer(undefined), { instanceOf: InvalidDestinationError });
  t.throws(() => Topic.fromMqtt('$share/group/plant'), { instanceOf: InvalidDestinationError });
  for (const body of [42, { a: 1 }, undefined, 'half \ud83c']) {
    await t.throwsAsync(producer.send(body), { instanceOf: MessageFormatError });
  }
});

test('after a restart of the broker, consumers are subscribed again and waiting messages are sent', async (t) => {
  const { broker, session, consumer, producer, errors, statuses } = await oneTopic(t);
  await broker.stop();
  await until(() => statuses.includes('disconnected'), 'the loss');
  const sent = Promise.all(numerals(3).map((text) => producer.send(text)));
  const created = session.createConsumer('other');
  await runBroker(t, { mqttPort: broker.mqtt.port });
  await sent;
  t.deepEqual(await receiveTexts(consumer, 3), numerals(3));
  const other = await created;
  await session.createProducer('other').send('new');
  t.is((await other.receive()).text, 'new');
  t.deepEqual(statuses, ['disconnected', 'reconnected']);
  t.regex(errors[0].message, /lost the connection to the broker at 127\.0\.0\.1/);
});

test('consumers get what is retained only as it is published, and not on subscribing or reconnecting', async (t) => {
  const broker = await runBroker(t);
  const plain = await plainClient(t, broker, 5);
  await plain.publishAsync('mode', 'before', { qos: 1, retain: true });
  const { session, statuses } = await openSession(t, broker);
  const first = await session.createConsumer('mode');
  await plain.publishAsync('mode', 'live', { qos: 1, retain: true });
  t.is((await first.receive()).text, 'live');

  const second = await session.createConsumer('mode');
  await broker.stop();
  await runBroker(t, { mqttPort: broker.mqtt.port, data: broker.data });
  await until(() => statuses.includes('reconnected'), 'the reconnection');
  await session.createProducer('mode').send('after');
  for (const consumer of [first, second]) t.is((await consumer.receive()).text, 'after');
});
