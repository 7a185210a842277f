import { randomBytes } from 'node:crypto';
import test from 'ava';
import { ConversationAbortedError, NoRespondersError, UndeliveredError } from '../../client-jms-shim/index.ts';
import { numerals } from '../support/numbers.ts';
import { runBroker, runManager } from '../support/running.ts';
import { until } from '../support/wait.ts';
import { converse, echo, gate, logIn, logInPlain, textsOf } from './instances.ts';

/** A broker is in the cluster of its name's first letter, and the first of each cluster is its representative. */
async function networkOf(t, settingsByName) {
  const { address: manager } = await runManager(t);
  const brokers = {};
  for (const [name, settings] of Object.entries(settingsByName)) {
    brokers[name] = await runBroker(t, { name, cluster: name[0], manager, ...settings });
  }
  const clusters = new Set(Object.keys(brokers).map((name) => name[0]));
  await until(
    () => Object.values(brokers).every((each) => each.status().clusters.length === clusters.size),
    'the network',
    30_000,
  );
  return brokers;
}

test('a conversation between brokers with different packet limits outlasts both representatives', async (t) => {
  const { a1, a2, b1, b2 } = await networkOf(t, { a1: {}, b1: {}, a2: {}, b2: { maxPacketBytes: 1024 } });
  const { mine, theirs } = await converse(t, a2, b2);
  const bytes = randomBytes(200_000);
  const large = [mine.send(bytes), theirs.send(bytes)];
  await a1.stop();
  for (const end of [mine, theirs]) t.true(bytes.equals((await end.receive()).bytes));
  const sent = numerals(500).map((text) => mine.send(text));
  const [heard] = await Promise.all([textsOf(theirs), b1.stop(), ...large, ...sent, mine.end()]);
  t.deepEqual(heard, numerals(500));
});

test('a lost broker aborts conversations, and its exclusive instance logs in at the other', async (t) => {
  const listed = { services: [{ name: 'interlock', exclusive: true }] };
  const { a1, a2, b1 } = await networkOf(t, { a1: listed, b1: {}, a2: listed });
  const { client, server, mine, theirs } = await converse(t, b1, a2, {
    called: { service: 'interlock', onMessage: echo },
  });
  await a2.stop();
  for (const end of [mine, theirs]) await t.throwsAsync(end.receive(), { instanceOf: ConversationAbortedError });
  await until(() => server.statuses.includes('reconnected'), 'the failover', 30_000);
  t.is(server.connection.broker.port, a1.mqtt.port);
  t.like(await client.me.request('interlock', 'back?'), { text: 'back?', sender: server.me.address });
  await t.throwsAsync(client.me.send('interlock/.', 'x'), { instanceOf: NoRespondersError });
  await (await client.me.begin('interlock')).end();
});

test('an end that has forgotten a conversation without a word is found out, though it stays online', async (t) => {
  const broker = await runBroker(t);
  const ends = [];
  const server = await logIn(t, broker, { onConversation: (end) => ends.push(end) && end.confirm() });
  const plain = await logInPlain(t, broker);
  const send = (userProperties) => {
    const properties = { correlationData: Buffer.from('mine'), userProperties };
    return plain.client.publishAsync(`$service/${server.service}`, '', { qos: 1, properties });
  };
  await send({ 'skerry-frame': 'begin', 'skerry-number': '0' });
  await until(() => plain.packets.at(-1)?.properties.userProperties['skerry-frame'] === 'probe', 'a probe', 20_000);
  await send({ 'skerry-frame': 'abort', 'skerry-conversation': ends[0].id });
  t.true((await ends[0].closed) instanceof ConversationAbortedError);
});

test('a backlog past the window waits at the broker, and is handled before the logout', async (t) => {
  const broker = await runBroker(t);
  const server = await logIn(t, broker, { onMessage: () => busy.opened });
  const { me, notices } = await logIn(t, broker);
  const busy = gate(t);
  await Promise.all(numerals(1000).map((text) => me.send(server.service, text)));
  const loggedOut = server.me.logout();
  busy.open();
  await loggedOut;
  t.deepEqual(
    server.messages.map(({ text }) => text),
    numerals(1000),
  );
  t.deepEqual(notices, []);
});

test('a backlog of any priority waits, and handlers get their replies, notices and frames past it', async (t) => {
  const broker = await runBroker(t);
  const back = await logIn(t, broker, { onMessage: echo, onConversation: (end) => end.confirm() });
  const plain = await logInPlain(t, broker);
  plain.client.on('message', (_topic, payload, { properties: { responseTopic, correlationData } }) => {
    plain.client.publish(responseTopic, payload, { qos: 1, properties: { correlationData } });
  });
  const failing = await logIn(t, broker, { onMessage: () => Promise.reject(new Error('no')) });
  const calls = [
    (me) => me.request(back.service, ''),
    (me) => me.request(plain.service, ''),
    (me) => t.throwsAsync(me.request(failing.service, ''), { instanceOf: UndeliveredError }),
    async (me) => (await me.begin(back.service)).end(),
  ];
  const onMessage = ({ text }) => burst.opened.then(() => calls[text]?.(front.me));
  // The backlog is larger than the buffer, too.
  const front = await logIn(t, broker, { onMessage, concurrency: 1, connect: { unacknowledgedBytes: 200_000 } });
  const { me, notices } = await logIn(t, broker);
  const burst = gate(t);
  await Promise.all(numerals(1200).map((text) => me.send(front.service, text, { priority: text % 2 ? 9 : 4 })));
  burst.open();
  const handled = await front.received(1200);
  t.deepEqual(
    handled.map(({ text }) => text),
    numerals(1200),
  );
  t.deepEqual([...notices, ...front.errors], []);
});

test('one busy handler does not stop the messages that are far behind it', async (t) => {
  const broker = await runBroker(t);
  const server = await logIn(t, broker, { onMessage: ({ text }) => text === 'slow' && busy.opened });
  const { me } = await logIn(t, broker);
  const busy = gate(t);
  await Promise.all(['slow', ...numerals(8300)].map((text) => me.send(server.service, text)));
  t.is((await server.received(8301)).length, 8301);
});
