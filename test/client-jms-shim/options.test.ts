import test from 'ava';
import { connect, findBroker, TextMessage, writeNotify, writeSubscribe } from '../../client-jms-shim/index.ts';
import { assertDrained, brokerOfFile, openTopic, receiveAll } from './clients.ts';
import { converse, echo, logIn } from './instances.ts';

const broker = await brokerOfFile();
const MISSPELT = { selecter: 'level > 2' };
const SUBSCRIBE = { consumer: 'urn:nobody', topics: 'a' };

async function assertRefused(t, name, call, option = 'selecter') {
  const message = new RegExp(`^${name} has no option "${option}": give \\w`);
  await t.throwsAsync(async () => call(), { instanceOf: TypeError, message }, name);
}

test('every call of a session, a producer and a consumer refuses an unknown option, and sends nothing', async (t) => {
  const { connection, session, producer, topic } = await openTopic(t, broker);
  const consumer = await session.createConsumer(topic);
  await producer.send('answer me', { replyTo: session.createTopic(topic) });
  const [message] = await receiveAll(consumer, 1);
  for (const [owner, name, ...before] of [
    [session, 'createProducer', topic],
    [session, 'createConsumer', topic],
    [session, 'createConsumerFrom', writeSubscribe(SUBSCRIBE)],
    [session, 'createDurableConsumer', topic, 'name'],
    [session, 'createSharedConsumer', topic, 'name'],
    [session, 'createSharedDurableConsumer', topic, 'name'],
    [producer, 'send', 'x'],
    [producer, 'sendNotify', writeNotify(new TextMessage('x'))],
    [consumer, 'receive'],
    [message, 'reply', 'x'],
    [connection, 'request', topic, 'x'],
    [connection, 'request', '$service/nobody', 'x'],
    [connection, 'login', topic, echo],
  ]) {
    await assertRefused(t, name, () => owner[name](...before, MISSPELT));
  }
  await assertDrained(t, consumer, producer);
});

test('so does every call of an instance and of a conversation', async (t) => {
  const { client, server, mine } = await converse(t, broker);
  for (const [owner, name, ...before] of [
    [client.me, 'send', server.service, 'x'],
    [client.me, 'request', server.service, 'x'],
    [client.me, 'begin', server.service],
    [mine, 'send', 'x'],
    [mine, 'receive'],
  ]) {
    await assertRefused(t, name, () => owner[name](...before, MISSPELT));
  }
});

test('so do messages, documents, certificates and the search for a broker', async (t) => {
  const { session } = await openTopic(t, broker);
  const bodies = { Text: 'x', Xml: '<x/>', Bytes: new Uint8Array(), Map: {}, Stream: [], Object: 1 };
  for (const [type, body] of Object.entries(bodies)) {
    await assertRefused(t, 'a message', () => session[`create${type}Message`](body, { priority: 9 }), 'priority');
  }
  await assertRefused(t, 'writeNotify', () => writeNotify(new TextMessage('x'), MISSPELT));
  await assertRefused(t, 'writeSubscribe', () => writeSubscribe(SUBSCRIBE, MISSPELT));
  await assertRefused(t, 'a Subscribe', () => writeSubscribe({ ...SUBSCRIBE, ...MISSPELT }));
  await assertRefused(t, 'tls', () => connect({ address: broker.mqtt, tls: MISSPELT }));
  const discovery = { cluster: 'none', interfaces: [], signal: AbortSignal.abort(), ...MISSPELT };
  await assertRefused(t, 'findBroker', () => findBroker(discovery));
  await assertRefused(t, 'findBroker', () => connect({ discovery }));
});

test('an option is refused where it would have no effect', async (t) => {
  const { connection, session, topic } = await openTopic(t, broker);
  const shared = () => session.createSharedConsumer(topic, 'name', { noLocal: true });
  await assertRefused(t, 'createSharedConsumer', shared, 'noLocal');
  const selective = () => session.createConsumerFrom(writeSubscribe(SUBSCRIBE), { selector: 'a = 1' });
  await assertRefused(t, 'createConsumerFrom', selective, 'selector');
  await assertRefused(t, 'request', () => connection.request(topic, 'x', { correlationId: 'a' }), 'correlationId');
  await t.throwsAsync(session.createConsumer(topic, 'level > 2'), {
    message: /^the options of createConsumer are no object/,
  });
});

test('a request need not be persistent', async (t) => {
  const { me, service, messages } = await logIn(t, broker, { onMessage: echo });
  t.is((await me.request(service, 'quick', { persistent: false })).text, 'quick');
  t.false(messages[0].persistent);
});
