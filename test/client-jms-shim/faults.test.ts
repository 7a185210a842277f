import { inspect } from 'node:util';
import test from 'ava';
import {
  ConnectionError,
  connect,
  IllegalStateError,
  RefusedError,
  TimeoutError,
} from '../../client-jms-shim/index.ts';
import { until } from '../support/wait.ts';
import { openSession } from './clients.ts';
import { scriptedBroker } from './scripted-broker.ts';

const NOT_AUTHORIZED = 0x87;
const SERVER_BUSY = 0x89;
const QUOTA_EXCEEDED = 0x97;
const SERVER_SHUTTING_DOWN = 0x8b;

const payloadsAt = (broker) => broker.received('publish').map(({ payload }) => String(payload));

test('a broker that is silent or refuses fails the first connection', async (t) => {
  const broker = await scriptedBroker(t, null);
  await t.throwsAsync(connect({ address: broker.url, timeoutMs: 50 }), {
    instanceOf: ConnectionError,
    message: /cannot connect to the broker at 127\.0\.0\.1:\d+ \(connack timeout\)/,
  });
  broker.connack = { reasonCode: NOT_AUTHORIZED };
  const refusal = await t.throwsAsync(connect(broker.url), { instanceOf: RefusedError, message: /Not authorized/ });
  t.is(refusal.reasonCode, NOT_AUTHORIZED);
});

test('a bad address or option is named', async (t) => {
  for (const address of ['', 'http://127.0.0.1:1', '127.0.0.1:99999']) {
    await t.throwsAsync(connect(address), { message: /is not a broker's address/ });
  }
  const { url } = await scriptedBroker(t);
  const cases = [
    [{ address: url.replace('//', '//ann:hush@') }, /^the address has a user in it: give username and password/],
    [{ address: url, password: 'hush' }, /no user/],
    [{ address: url, tls: {} }, /mqtt:\/\/ has no TLS: use mqtts/],
    [{ address: '127.0.0.1:1', tls: { ca: 'ca.pem' } }, /tls.ca holds no certificate/],
    [{ address: '127.0.0.1:1', tls: { cert: 'x' } }, /give both/],
    [{ address: '127.0.0.1:1', tls: { cert: 'x', key: 'y' } }, /tls.cert and tls.key cannot be used/],
    [{ tls: {}, discovery: { interfaces: [], cluster: 'none' } }, /tls needs an address/],
  ];
  for (const [options, message] of cases) await t.throwsAsync(connect(options), { instanceOf: TypeError, message });
  await t.throwsAsync(connect({ address: url, timeoutMs: Number.NaN }), { message: /timeoutMs is NaN/ });
});

test('a refused or oversized message fails alone', async (t) => {
  const broker = await scriptedBroker(t, { properties: { maximumPacketSize: 1024 } });
  const { session, statuses } = await openSession(t, broker);
  const producer = session.createProducer('a');
  await t.throwsAsync(producer.send(new Uint8Array(2000)), {
    instanceOf: RefusedError,
    message: /Packet Size 1024.*smaller.*--max-packet-bytes/,
  });
  const refused = t.throwsAsync(producer.send('refused'), { instanceOf: RefusedError });
  await broker.answerPublish(1, QUOTA_EXCEEDED);
  t.is((await refused).reasonCode, QUOTA_EXCEEDED);
  await Promise.all([producer.send('taken'), broker.answerPublish(2)]);
  t.deepEqual(statuses, []);
});

test('consumers are created when the one subscription that they share is confirmed', async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker);
  const consumers = [];
  for (const topic of ['a', 'a']) session.createConsumer(topic).then((consumer) => consumers.push(consumer));
  await broker.nth('subscribe', 1);
  broker.send({ cmd: 'publish', topic: 'a', payload: 'early', qos: 0 });
  await broker.sync(session);
  t.is(consumers.length, 0);
  await broker.answerSubscribe(1);
  await until(() => consumers.length === 2, 'both consumers');
  for (const consumer of consumers) t.is(consumer.receiveNoWait().text, 'early');
});

test('a refused subscription fails the call, and may be tried again', async (t) => {
  const broker = await scriptedBroker(t);
  const { session, errors } = await openSession(t, broker);
  const refused = t.throwsAsync(session.createConsumer('a'), { instanceOf: RefusedError });
  await Promise.all([refused, broker.answerSubscribe(1, NOT_AUTHORIZED)]);
  await Promise.all([session.createConsumer('a'), broker.answerSubscribe(2)]);
  t.deepEqual(errors, []);
});

test('unanswered calls time out, and a message that timed out is not sent again', async (t) => {
  const broker = await scriptedBroker(t, { properties: { receiveMaximum: 1 } });
  const { session } = await openSession(t, broker, { timeoutMs: 1000 });
  const producer = session.createProducer('a');
  const calls = [producer.send('in flight'), producer.send('waiting'), session.createConsumer('a')];
  await Promise.all(calls.map((call) => t.throwsAsync(call, { instanceOf: TimeoutError })));
  broker.cut();
  await broker.nth('connect', 2);
  await Promise.all([producer.send('fresh'), broker.answerPublish(2)]);
  t.deepEqual(payloadsAt(broker), ['in flight', 'fresh']);
});

test('unacknowledged messages are sent again in order after a reconnection', async (t) => {
  const broker = await scriptedBroker(t, { properties: { receiveMaximum: 2 } });
  const { session, errors } = await openSession(t, broker);
  const producer = session.createProducer('a');
  const sent = Promise.all(['1', '2', '3'].map((text) => producer.send(text)));
  await broker.nth('publish', 2);
  broker.send({ cmd: 'disconnect', reasonCode: SERVER_SHUTTING_DOWN });
  for (const count of [3, 4, 5]) await broker.answerPublish(count);
  await sent;
  t.deepEqual(payloadsAt(broker), ['1', '2', '1', '2', '3']);
  t.regex(errors[0].message, /Server shutting down/);
});

test('a lost connection is reported as a gap, and what was buffered is kept', async (t) => {
  const broker = await scriptedBroker(t);
  const { session, errors, statuses } = await openSession(t, broker);
  const [consumer] = await Promise.all([session.createConsumer('a'), broker.answerSubscribe(1)]);
  broker.send({ cmd: 'publish', topic: 'a', payload: 'buffered', qos: 1, messageId: 1 });
  await broker.nth('puback', 1);
  broker.cut();
  await broker.answerSubscribe(2);
  await until(() => statuses.length === 2, 'the reconnection');
  t.deepEqual(statuses, ['disconnected', 'reconnected']);
  t.regex(errors[0].message, /miss what was still waiting at the broker, and what is published meanwhile/);
  t.is(consumer.receiveNoWait().text, 'buffered');
});

test('a subscription that is refused after a reconnection fails its consumer', async (t) => {
  const broker = await scriptedBroker(t);
  const { session, errors } = await openSession(t, broker);
  const [consumer] = await Promise.all([session.createConsumer('a'), broker.answerSubscribe(1)]);
  const failed = t.throwsAsync(consumer.receive(), { instanceOf: RefusedError });
  broker.cut();
  await broker.nth('subscribe', 2);
  broker.cut();
  await broker.answerSubscribe(3, NOT_AUTHORIZED);
  t.is(await failed, errors.at(-1));
});

test('a refused reconnection is reported once and tried again', async (t) => {
  const broker = await scriptedBroker(t);
  const { errors, statuses } = await openSession(t, broker);
  broker.connack = { reasonCode: SERVER_BUSY };
  broker.cut();
  await broker.nth('connect', 5);
  broker.connack = {};
  await until(() => statuses.includes('reconnected'), 'the reconnection');
  t.deepEqual(
    errors.map(({ name }) => name),
    ['ConnectionError', 'RefusedError'],
  );
});

test('a login that is refused again and again closes the connection, and fails whatever waits', async (t) => {
  const broker = await scriptedBroker(t);
  const { connection, session, errors, statuses } = await openSession(t, broker, { username: 'ann', password: 'hush' });
  const [consumer] = await Promise.all([session.createConsumer('a'), broker.answerSubscribe(1)]);
  const calls = [consumer.receive(), session.createProducer('a').send('x'), session.createConsumer('b')];
  const expected = { instanceOf: RefusedError, message: /check the user name and password, and connect again/ };
  broker.connack = { reasonCode: NOT_AUTHORIZED };
  broker.cut();
  await Promise.all(calls.map((call) => t.throwsAsync(call, expected)));
  await until(() => statuses.includes('closed'), 'the end');
  t.is(broker.received('connect').length, 4);
  t.regex(errors.at(-1).message, expected.message);
  t.throws(() => connection.createSession(), { instanceOf: IllegalStateError });
  t.notRegex(inspect([connection, errors], { depth: 10 }), /hush/);
});

test('close ends every call when the broker has stopped answering', async (t) => {
  const broker = await scriptedBroker(t);
  const { connection, session } = await openSession(t, broker);
  await Promise.all([
    t.throwsAsync(session.createProducer('a').send('x'), { instanceOf: ConnectionError }),
    t.throwsAsync(session.createConsumer('a'), { instanceOf: IllegalStateError }),
    connection.close(),
    connection.close(),
  ]);
  t.is(broker.received('disconnect').length, 1);
});

test('close ends a reconnection that is under way', async (t) => {
  const broker = await scriptedBroker(t);
  const { connection, statuses } = await openSession(t, broker, { timeoutMs: 600_000 });
  broker.connack = null;
  broker.cut();
  await broker.nth('connect', 2);
  await connection.close();
  t.deepEqual(statuses, ['disconnected']);
});
