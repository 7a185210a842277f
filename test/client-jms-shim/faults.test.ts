import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import test from 'ava';
import { Identity } from '../../client-jms-shim/identity.ts';
import {
  BufferFullError,
  ConnectionError,
  connect,
  IllegalStateError,
  RefusedError,
  TimeoutError,
  UnsupportedError,
} from '../../client-jms-shim/index.ts';
import { Accounts } from '../../client-jms-shim/receiving/accounts.ts';
import { numerals } from '../support/numbers.ts';
import { until } from '../support/wait.ts';
import { openSession, receiveTexts } from './clients.ts';
import { scriptedBroker } from './scripted-broker.ts';

const NOT_AUTHORIZED = 0x87;
const SERVER_BUSY = 0x89;
const QUOTA_EXCEEDED = 0x97;
const SERVER_SHUTTING_DOWN = 0x8b;

const SKERRY = { properties: { userProperties: { 'skerry-version': '0' } } };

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
    [{ address: url, user: 'ann' }, /^connect has no option "user": give address, /],
    [{ address: [] }, /list of addresses is empty/],
    [{ address: url, clientId: '' }, /clientId is not valid/],
    [{ address: url, password: 'hush' }, /no user/],
    [{ address: url, tls: {} }, /mqtt:\/\/ has no TLS: use mqtts/],
    [{ address: '127.0.0.1:1', tls: { ca: 'ca.pem' } }, /tls.ca holds no certificate/],
    [{ address: '127.0.0.1:1', tls: { cert: 'x' } }, /give both/],
    [{ address: '127.0.0.1:1', tls: { cert: 'x', key: 'y' } }, /tls.cert and tls.key cannot be used/],
    [{ tls: {}, discovery: { interfaces: [], cluster: 'none' } }, /tls needs an address/],
    [{ address: url, onError: 'log' }, /onError is string: give a function/],
    [{ address: url, onStatus: null }, /onStatus is object: give a function/],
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

test('a consumer keeps what comes before its subscription is confirmed', async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker);
  const created = session.createConsumer('a');
  await broker.nth('subscribe', 1);
  broker.send({ cmd: 'publish', topic: 'a', payload: 'early', qos: 0 });
  await broker.answerSubscribe(1);
  t.is((await created).receiveNoWait().text, 'early');
});

test('the creation of a consumer can be aborted', async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker);
  const controller = new AbortController();
  const created = session.createConsumer('a', { signal: controller.signal });
  await broker.nth('subscribe', 1);
  controller.abort(new Error('enough'));
  await t.throwsAsync(created, { message: 'enough' });
  await broker.nth('disconnect', 1);
});

test('a durable subscription that is refused leaves no session behind', async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker, { clientId: 'c' });
  const refused = t.throwsAsync(session.createDurableConsumer('a', 'name'), { instanceOf: RefusedError });
  await Promise.all([refused, broker.answerSubscribe(1, NOT_AUTHORIZED)]);
  t.like(await broker.nth('disconnect', 1), { properties: { sessionExpiryInterval: 0 } });
});

test("with a broker that is not Skerry's, what it would get wrong is refused", async (t) => {
  const broker = await scriptedBroker(t);
  const { connection, session } = await openSession(t, broker, { clientId: 'c' });
  const calls = [
    session.createConsumer('a', { selector: 'n > 1' }),
    session.createConsumer('a', { noLocal: true }),
    session.createConsumer('a//b'),
    session.createSharedConsumer('a|b', 'name'),
    session.createSharedDurableConsumer('a', 'name'),
    session.createProducer('a').send('x', { deliveryDelayMs: 1000 }),
  ];
  await Promise.all(calls.map((call) => t.throwsAsync(call, { instanceOf: UnsupportedError })));
  t.throws(() => connection.createSession('transacted'), { instanceOf: UnsupportedError });
  t.is(broker.received('connect').length, 1);

  await Promise.all([session.createProducer('a').send('x', { timeToLiveMs: 60_500 }), broker.answerPublish(1)]);
  t.like(broker.received('publish'), [{ properties: { messageExpiryInterval: 61 } }]);
  const [consumer] = await Promise.all([session.createConsumer('a/*'), broker.answerSubscribe(1)]);
  broker.send({ cmd: 'publish', topic: 'a/b', payload: 'again', qos: 1, messageId: 1, dup: true });
  t.like(await consumer.receive(), { text: 'again', redelivered: true });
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
  const { session, statuses } = await openSession(t, broker, { timeoutMs: 1000 });
  const producer = session.createProducer('a');
  const calls = [producer.send('in flight'), producer.send('waiting'), session.createConsumer('a')];
  await Promise.all(calls.map((call) => t.throwsAsync(call, { instanceOf: TimeoutError })));
  broker.cut();
  await until(() => statuses.includes('reconnected'), 'the reconnection');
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
  broker.send({ cmd: 'disconnect', reasonCode: SERVER_SHUTTING_DOWN });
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
  await broker.nth('subscribe', 2);
  const expected = { instanceOf: RefusedError, message: /check the user name and password, and connect again/ };
  broker.connack = { reasonCode: NOT_AUTHORIZED };
  broker.cut();
  await Promise.all(calls.map((call) => t.throwsAsync(call, expected)));
  await until(() => statuses.includes('closed'), 'the end');
  t.is(broker.received('connect').length, 3 + 3, 'the consumers do not try the login too');
  t.regex(errors.at(-1).message, expected.message);
  t.throws(() => connection.createSession(), { instanceOf: IllegalStateError });
  t.notRegex(inspect([connection, errors], { depth: 10 }), /hush/);
});

test('close ends every call when the broker has stopped answering', async (t) => {
  const broker = await scriptedBroker(t);
  const { connection, session } = await openSession(t, broker);
  broker.silent = true;
  await Promise.all([
    t.throwsAsync(connection.request('a', 'x'), { instanceOf: IllegalStateError }),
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

test('a commit that gets no answer is in doubt, and is not called a rollback', async (t) => {
  const broker = await scriptedBroker(t, SKERRY);
  const { session } = await openSession(t, broker, { mode: 'transacted', timeoutMs: 1000 });
  await session.createProducer('a').send('x');
  await t.throwsAsync(session.commit(), { instanceOf: TimeoutError, message: /transaction.*may or may not arrive/ });
});

test("sends keep within the broker's Receive Maximum, and resolve on their acknowledgements", async (t) => {
  const broker = await scriptedBroker(t, { properties: { receiveMaximum: 2 } });
  const { session } = await openSession(t, broker, { keepAliveS: 1 });
  const producer = session.createProducer('a');
  const resolved = [];
  const sends = numerals(3).map((text) => producer.send(text).then(() => resolved.push(text)));
  await broker.nth('pingreq', broker.received('pingreq').length + 1);
  t.is(broker.received('publish').length, 2);
  t.deepEqual(resolved, []);
  for (const count of [1, 2, 3]) await broker.answerPublish(count);
  await Promise.all(sends);
  t.deepEqual(resolved, numerals(3));
});

test('a full send buffer refuses a message, and takes more once it has drained', async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker, { sendBufferBytes: 1000 });
  const producer = session.createProducer('a');
  const oversized = producer.send(new Uint8Array(2000));
  await t.throwsAsync(producer.send('x'), { instanceOf: BufferFullError });
  await Promise.all([oversized, broker.answerPublish(1)]);
  await t.notThrowsAsync(Promise.all([producer.send('x'), broker.answerPublish(2)]));
});

test('time in the send buffer comes off a time to live and a delay', async (t) => {
  const broker = await scriptedBroker(t, { properties: { ...SKERRY.properties, receiveMaximum: 1 } });
  const producer = (await openSession(t, broker)).session.createProducer('a');
  const sends = [
    producer.send('in the way'),
    producer.send('expires', { timeToLiveMs: 20 }),
    producer.send('lives', { timeToLiveMs: 600_000, deliveryDelayMs: 300_000 }),
  ];
  await sleep(50);
  await Promise.all([...sends, broker.answerPublish(1), broker.answerPublish(2)]);
  t.deepEqual(payloadsAt(broker), ['in the way', 'lives']);
  const { userProperties } = broker.received('publish')[1].properties;
  t.true(Number(userProperties['skerry-ttl-ms']) < 600_000 - 40);
  t.is(userProperties['skerry-ttl-ms'] - userProperties['skerry-delay-ms'], 300_000);
});

test('a delay is never shortened so much that its message would overtake an earlier one', async (t) => {
  const broker = await scriptedBroker(t, { properties: { ...SKERRY.properties, receiveMaximum: 2 } });
  const producer = (await openSession(t, broker)).session.createProducer('a');
  const sends = [0, 300_000, 300_000].map((deliveryDelayMs) => producer.send('x', { deliveryDelayMs }));
  await sleep(50);
  await broker.answerPublish(1);
  await until(() => broker.received('publish').length === 3, 'the last message');
  await Promise.all([...sends, broker.answerPublish(2), broker.answerPublish(3)]);
  const [, first, second] = broker.received('publish').map(({ properties }) => properties.userProperties);
  t.true(Number(second['skerry-delay-ms']) >= Number(first['skerry-delay-ms']));
});

test("a sender's wrong clock does not expire its message", async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker);
  const [consumer] = await Promise.all([session.createConsumer('a'), broker.answerSubscribe(1)]);
  const properties = { messageExpiryInterval: 60, userProperties: { JMSTimestamp: '1000', JMSExpiration: '61000' } };
  broker.send({ cmd: 'publish', topic: 'a', payload: 'from 1970', qos: 0, properties });
  t.deepEqual(await receiveTexts(consumer, 1), ['from 1970']);
});

for (const [mode, writes] of [
  ['auto', 3],
  ['dups-ok', 1],
]) {
  test(`${mode} acknowledges three messages that were read in ${writes} writes, and not one that is unread`, async (t) => {
    const written = [];
    const transport = { isSkerry: true, acknowledge: (packetIds) => written.push(packetIds) };
    const accounts = new Accounts(mode === 'dups-ok', 256, () => {});
    accounts.attach(transport);
    const deliveries = [1, 2, 3, 4].map((packetId) =>
      accounts.admit({ topic: 'a', payload: Buffer.alloc(0), qos: 1, properties: {}, packetId }),
    );
    for (const delivery of deliveries.slice(0, 3)) {
      accounts.acknowledge(delivery);
      await Promise.resolve();
    }
    await until(() => written.flat().length === 3, 'the acknowledgements');
    t.deepEqual(written.flat(), [1, 2, 3]);
    t.is(written.length, writes);
  });
}

test('a whole transaction that is sent again is known for a copy, however long its topic is', (t) => {
  const accounts = new Accounts(false, 256, () => {});
  const identity = new Identity('somebody');
  const messages = numerals(10_000).map(() => ({
    topic: 'long/'.repeat(20),
    payload: Buffer.alloc(0),
    properties: { userProperties: { JMSMessageID: identity.newMessageId() } },
  }));
  for (const message of messages) accounts.acknowledge(accounts.admit(message));
  t.is(messages.filter((message) => accounts.admit(message)).length, 0);
});

test('a full consumer stops reading, keeps pinging, and loses nothing to a broker that ignores its window', async (t) => {
  const broker = await scriptedBroker(t);
  const { session, statuses } = await openSession(t, broker, { receiveBufferBytes: 600, keepAliveS: 1 });
  const [consumer] = await Promise.all([session.createConsumer('a', { prefetch: 2 }), broker.answerSubscribe(1)]);
  for (const payload of numerals(50)) {
    broker.send({ cmd: 'publish', topic: 'a', payload, qos: payload % 2, messageId: Number(payload) + 1 });
  }
  await until(() => statuses.includes('slow-consumer'), 'a full buffer');
  // Both connections ping, so this is longer than the keep-alive.
  await broker.nth('pingreq', broker.received('pingreq').length + 12);
  const buffered = [];
  for (let message = consumer.receiveNoWait(); message; message = consumer.receiveNoWait()) buffered.push(message.text);
  t.deepEqual(buffered, numerals(3));
  t.deepEqual(await receiveTexts(consumer, 47), numerals(50).slice(3));
  t.false(statuses.includes('disconnected'));
});

test('a broker that falls silent is given up', async (t) => {
  const broker = await scriptedBroker(t);
  const { errors } = await openSession(t, broker, { keepAliveS: 1 });
  broker.silent = true;
  await broker.nth('connect', 2);
  broker.silent = false;
  t.regex(errors[0].message, /fallen silent/);
});
