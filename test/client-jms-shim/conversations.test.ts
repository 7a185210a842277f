import { randomBytes } from 'node:crypto';
import test from 'ava';
import {
  BufferFullError,
  ConversationAbortedError,
  IllegalStateError,
  InvalidDestinationError,
  ListenerError,
  MessageFormatError,
  NoRespondersError,
  ObjectMessage,
  TimeoutError,
} from '../../client-jms-shim/index.ts';
import { numerals } from '../support/numbers.ts';
import { until } from '../support/wait.ts';
import { brokerOfFile } from './clients.ts';
import { converse, gate, logIn, logInMortal, logInPlain, textsOf } from './instances.ts';

const broker = await brokerOfFile({ maxPacketBytes: 1024 });
const aborted = (message = /was aborted/) => ({ instanceOf: ConversationAbortedError, message });

/** A plain MQTT client that has begun a conversation with an instance, by the wire format alone. */
async function conversePlainly(t, options = {}) {
  const ends = [];
  const onConversation = (conversation) => ends.push(conversation) && conversation.confirm();
  const server = await logIn(t, broker, { onConversation, ...options });
  const plain = await logInPlain(t, broker);
  const send = (kind, number, payload = '', fields = {}) => {
    const userProperties = { 'skerry-frame': kind, 'skerry-number': String(number), ...fields };
    if (ends[0] && kind !== 'begin') userProperties['skerry-conversation'] ??= ends[0].id;
    const properties = { correlationData: Buffer.from('mine'), userProperties };
    return plain.client.publishAsync(`$service/${server.service}`, payload, { qos: 1, properties });
  };
  const next = async () => {
    const { properties, payload } = await plain.next();
    return { kind: properties.userProperties['skerry-frame'], text: String(payload), ...properties.userProperties };
  };
  await send('begin', 0);
  t.like(await next(), { kind: 'confirm', 'skerry-conversation': 'mine', 'skerry-number': '0' });
  return { send, next, ends, theirs: ends[0] };
}

test('a conversation has an id at each end, stays on its instance, keeps its order and ends', async (t) => {
  const { client, server, mine, theirs } = await converse(t, broker);
  const other = await logIn(t, broker, { service: server.service });
  t.like(mine, { peerId: theirs.id, peer: server.me.address });
  t.like(theirs, { peerId: mine.id, peer: client.me.address });
  t.not(mine.id, theirs.id);

  await theirs.send(new ObjectMessage({ seat: 4 }), { properties: { price: 2.5 } });
  t.like(await mine.receive(), { object: { seat: 4 }, properties: { price: 2.5 }, correlationId: undefined });
  for (const patience of [1, { timeoutMs: 1 }])
    await t.throwsAsync(mine.receive(patience), { instanceOf: TimeoutError });
  const texts = ['', ...numerals(200)];
  const [heard] = await Promise.all([textsOf(theirs), ...texts.map((text) => mine.send(text)), mine.end()]);
  t.deepEqual(heard, texts);
  t.deepEqual([await mine.closed, await theirs.closed, await mine.receive()], [undefined, undefined, undefined]);
  await t.throwsAsync(theirs.send('more'), { instanceOf: IllegalStateError });
  t.deepEqual([...other.messages, ...server.messages, ...server.errors, ...client.errors], []);
});

test('messages past the packet limit travel in fragments, and keep their type and their place', async (t) => {
  const { mine, theirs } = await converse(t, broker);
  const [bytes, text] = [randomBytes(100_000), '€'.repeat(3000)];
  const sent = [mine.send(bytes), mine.send('between'), mine.send(text, { contentType: 'a/b', properties: { n: 1 } })];
  t.true(bytes.equals((await theirs.receive()).bytes));
  t.is((await theirs.receive()).text, 'between');
  t.like(await theirs.receive(), { type: 'text', text, contentType: 'a/b', properties: { n: 1 } });
  await Promise.all([...sent, mine.end(), theirs.end()]);
});

test('a message that cannot be carried is refused at once, and the conversation goes on', async (t) => {
  const options = { called: { maxMessageBytes: 5000 }, caller: { connect: { sendBufferBytes: 6000 } } };
  const { mine, theirs } = await converse(t, broker, broker, options);
  await t.throwsAsync(mine.send(new Uint8Array(5001)), { instanceOf: MessageFormatError, message: /takes 5000/ });
  await t.throwsAsync(mine.send('x', { properties: { a: 'x'.repeat(1000) } }), { instanceOf: MessageFormatError });
  const first = mine.send(new Uint8Array(5000));
  await t.throwsAsync(mine.send(new Uint8Array(5000)), { instanceOf: BufferFullError });
  await first;
  t.is((await theirs.receive()).bytes.length, 5000);
});

test('an end that does not read slows its own conversation, and no other', async (t) => {
  const { client, server, mine, theirs, ends } = await converse(t, broker);
  let sentCount = 0;
  const sent = Promise.all(numerals(100).map((text) => mine.send(text).then(() => sentCount++)));
  await until(() => sentCount === 64, 'a full window');
  const second = await client.me.begin(server.service);
  await second.send('past it');
  t.is((await ends[1].receive()).text, 'past it');
  t.is(sentCount, 64);
  const [heard] = await Promise.all([textsOf(theirs), sent, mine.end()]);
  t.deepEqual(heard, numerals(100));
});

test('an abort has its reason at both ends, after what had arrived', async (t) => {
  const { mine, theirs } = await converse(t, broker);
  await mine.send('first');
  const unsent = mine.send(randomBytes(100_000));
  mine.abort('sold out');
  await t.throwsAsync(unsent, aborted(/sold out/));
  t.deepEqual([(await mine.closed).reason, (await theirs.closed).reason], ['sold out', 'sold out']);
  t.is((await theirs.receive()).text, 'first');
  for (const call of [theirs.receive(), theirs.send('x'), theirs.end()]) await t.throwsAsync(call, aborted(/sold out/));
});

test("an end that the peer's has forestalled does not claim that all has arrived", async (t) => {
  const { mine, theirs } = await converse(t, broker);
  const cutOff = [mine.send(randomBytes(100_000)), mine.end()];
  await Promise.all([theirs.end(), ...cutOff.map((call) => t.throwsAsync(call, { instanceOf: IllegalStateError }))]);
  t.deepEqual(await textsOf(theirs), []);
});

test('a begin that nobody confirms says why', async (t) => {
  const { me, service } = await logIn(t, broker);
  const beginWith = async (onConversation) => me.begin((await logIn(t, broker, { onConversation })).service);
  await t.throwsAsync(me.begin('nobody'), { instanceOf: NoRespondersError });
  await t.throwsAsync(me.begin(`${service}/*`), { instanceOf: InvalidDestinationError });
  await t.throwsAsync(beginWith(undefined), aborted(/takes no conversations/));
  await t.throwsAsync(
    beginWith((conversation) => conversation.abort('closed today')),
    aborted(/closed today/),
  );
  await t.throwsAsync(
    beginWith(() => {}),
    aborted(/did not confirm/),
  );
  const failing = await logIn(t, broker, { onConversation: (conversation) => conversation.send('unconfirmed') });
  await t.throwsAsync(me.begin(failing.service), aborted(/handler failed/));
  t.true(failing.errors[0] instanceof ListenerError);
});

test('a begin that has timed out leaves nothing at the end that confirms late', async (t) => {
  const late = gate(t);
  const ends = [];
  const onConversation = (conversation) => ends.push(conversation) && late.opened.then(() => conversation.confirm());
  const [server, { me }] = await Promise.all([logIn(t, broker, { onConversation }), logIn(t, broker)]);
  // On a busy machine, a begin may time out before it has arrived.
  await until(async () => {
    await t.throwsAsync(me.begin(server.service, { timeoutMs: 300 }), { instanceOf: TimeoutError });
    return ends.length > 0;
  }, 'a begin');
  late.open();
  t.regex((await ends[0].closed).reason, /no longer has it/);
});

for (const [who, option, survivor, victim] of [
  ['server', 'logInCalled', 'mine', 'theirs'],
  ['client', 'logInCaller', 'theirs', 'mine'],
]) {
  test(`an idle conversation is aborted at both ends when its ${who} is killed`, async (t) => {
    const talk = await converse(t, broker, broker, { [option]: logInMortal });
    await talk.mine.send('hello');
    await talk.theirs.receive();
    talk[who].kill();
    await t.throwsAsync(talk[survivor].receive({ timeoutMs: 4000 }), aborted());
    await t.throwsAsync(talk[victim].receive(), aborted(/lost the connection/));
  });
}

test('a kill in the middle of a large message fails its send', async (t) => {
  const { server, mine } = await converse(t, broker, broker, { logInCalled: logInMortal });
  server.relay.deafen();
  const sent = mine.send(randomBytes(1_000_000));
  server.kill();
  await t.throwsAsync(sent, aborted());
});

test('a restart under the same id aborts an idle conversation, and a new one works', async (t) => {
  const { client, server, mine } = await converse(t, broker);
  const { service, instance } = server.me.address;
  await logIn(t, broker, { service, instance, onConversation: (conversation) => conversation.confirm() });
  await t.throwsAsync(mine.receive({ timeoutMs: 4000 }), aborted());
  await (await client.me.begin(server.me.address)).end();
});

test('a logout aborts with its reason, and a handler that it interrupts is no error', async (t) => {
  const onConversation = (conversation) => {
    conversation.confirm();
    return textsOf(conversation);
  };
  const { server, mine } = await converse(t, broker, broker, { called: { onConversation } });
  await server.me.logout();
  t.regex((await mine.closed).reason, /has logged out/);
  await t.throwsAsync(server.me.begin('a'), { instanceOf: IllegalStateError });
  t.deepEqual(server.errors, []);
});

test('a handler may hold a conversation, even with its own instance', async (t) => {
  const onConversation = async (conversation) => {
    conversation.confirm();
    for await (const { text } of conversation) await conversation.send(text.toUpperCase());
  };
  const onMessage = async (message) => {
    const conversation = await me.begin(me.address);
    await conversation.send(message.text);
    const answer = await conversation.receive();
    await conversation.end();
    await message.reply(answer);
  };
  const { me, service, connection } = await logIn(t, broker, { onMessage, onConversation, concurrency: 1 });
  t.is((await connection.request(`$service/${service}`, 'loud')).text, 'LOUD');
});

test('a plain MQTT client holds a conversation, in which a duplicate is dropped', async (t) => {
  const { send, next, theirs, ends } = await conversePlainly(t);
  await send('begin', 0);
  await send('continue', 1, 'one');
  await send('continue', 1, 'one');
  await send('continue', 2, 't', { 'skerry-bytes': '3' });
  await send('continue', 3, 'wo');
  await theirs.send('three');
  t.like(await next(), { kind: 'continue', text: 'three', 'skerry-number': '1' });
  await send('end', 4);
  t.deepEqual(await textsOf(theirs), ['one', 'two']);
  t.like(await next(), { kind: 'ended' });
  await send('probe', 5);
  t.like(await next(), { kind: 'abort', 'skerry-conversation': 'mine' });
  t.is(ends.length, 1);
});

for (const [fault, reason, commit] of [
  ['a gap', /frame 1 is missing/, (send) => send('continue', 2, 'x')],
  [
    'a message past the limit',
    /past the limit of 100000/,
    (send) => send('continue', 1, 'x', { 'skerry-bytes': '100001' }),
  ],
  ['a message past its own size', /longer than/, (send) => send('continue', 1, 'xx', { 'skerry-bytes': '1' })],
  ['a flood', /without credit/, (send) => Promise.all(numerals(65, 1).map((number) => send('continue', number, 'x')))],
  [
    'a full buffer',
    /limit of 50000 bytes/,
    (send) => send('continue', 1, 'x').then(() => send('continue', 2, 'x', { 'skerry-bytes': '50000' })),
  ],
]) {
  test(`${fault} aborts a conversation`, async (t) => {
    const options = { maxMessageBytes: 100_000, connect: { unacknowledgedBytes: 50_000 } };
    const { send, next, theirs } = await conversePlainly(t, options);
    await commit(send);
    t.regex((await theirs.closed).reason, reason);
    t.regex((await next()).text, reason);
  });
}
