import test from 'ava';
import {
  BufferFullError,
  IllegalStateError,
  InvalidDestinationError,
  ListenerError,
  LoggedOutError,
  NoRespondersError,
  ObjectMessage,
  RefusedError,
  TakenOverError,
  TimeoutError,
  UndeliveredError,
  UnsupportedError,
} from '../../client-jms-shim/index.ts';
import { numbers, numerals } from '../support/numbers.ts';
import { runBroker } from '../support/running.ts';
import { until } from '../support/wait.ts';
import { brokerOfFile, openSession, unique } from './clients.ts';
import { echo, gate, logIn, logInMortal, logInPlain } from './instances.ts';
import { scriptedBroker } from './scripted-broker.ts';

const SKERRY_CONNACK = { properties: { userProperties: { 'skerry-version': '1', 'skerry-cluster': 'north' } } };

const broker = await brokerOfFile();
const textsOf = (messages) => messages.map(({ text }) => text);

test('every form of address reaches an instance, in order and with the address of the sender', async (t) => {
  const server = await logIn(t, broker, { instance: `a/b+c#%${unique()}` });
  const { me } = await logIn(t, broker);
  const { service, instance } = server.me.address;
  t.deepEqual(server.me.address, { service: server.service, cluster: 'test', instance });
  const written = ['', '/.', '/test', '/*', `/test/${encodeURIComponent(instance)}`].map((rest) => service + rest);
  const forms = [...written, `$service/${service}`, { service }, server.me.address];
  await Promise.all(forms.map((to, index) => me.send(to, String(index))));
  const { messageId } = await me.send(service, new ObjectMessage({ seat: 4 }), { properties: { urgent: true } });
  const messages = await server.received(forms.length + 1);
  t.like(messages.pop(), { messageId, object: { seat: 4 }, properties: { urgent: true }, sender: me.address });
  t.deepEqual(textsOf(messages), numerals(forms.length));
});

test('what is no name, address or option is refused before anything is sent', async (t) => {
  const { me, connection } = await logIn(t, broker);
  for (const to of ['', 'a/*/b', 'a/+', '-', 'a//b', { service: 'a/b' }, { service: 'a', instance: 'b' }, undefined]) {
    await t.throwsAsync(me.send(to, 'x'), { instanceOf: InvalidDestinationError }, JSON.stringify(to));
  }
  for (const name of ['', 'a/b', '#', '-', 7]) {
    await t.throwsAsync(connection.login(name, echo), { instanceOf: InvalidDestinationError });
  }
  await t.throwsAsync(me.send({ ...me.address, instance: 5 }, 'x'), { instanceOf: InvalidDestinationError });
  await t.throwsAsync(connection.login('a', undefined), { instanceOf: TypeError });
  await t.throwsAsync(connection.login('a', echo, { clientId: 'b' }), { message: /no option "clientId"/ });
  await t.throwsAsync(me.begin('a', 2000), { message: /give timeoutMs/ });
  await t.throwsAsync(connection.watch('a', 'b'), { instanceOf: TypeError });
  await t.throwsAsync(connection.login('a', echo, { instance: 'é'.repeat(129) }), { instanceOf: TypeError });
  await t.throwsAsync(connection.login('a', echo, { concurrency: 0 }), { instanceOf: RangeError });
});

test('nobody online, not delivered and no reply are three errors, for an instance and for a guest', async (t) => {
  const onMessage = ({ text }) => {
    if (text === 'fail') throw new Error('out of paper');
  };
  const server = await logIn(t, broker, { onMessage });
  const { me, connection, notices, errors } = await logIn(t, broker);
  for (const caller of [me, connection]) {
    const topic = `$service/${server.service}`;
    await t.throwsAsync(caller.request('$service/nobody', 'x'), { instanceOf: NoRespondersError });
    t.is((await t.throwsAsync(caller.request(topic, 'fail'), { instanceOf: UndeliveredError })).reason, 'rejected');
    await t.throwsAsync(caller.request(topic, 'ignore', { timeoutMs: 30 }), { instanceOf: TimeoutError });
    const controller = new AbortController();
    const unwanted = caller.request(topic, 'ignore', { signal: controller.signal });
    controller.abort(new Error('enough'));
    await t.throwsAsync(unwanted, { message: 'enough' });
  }
  t.deepEqual([...notices, ...errors], []);
  t.true(server.errors[0] instanceof ListenerError);
  t.is(server.errors[0].cause.message, 'out of paper');
});

test('a send to nobody rejects, and at QoS 0 brings a notice, as does a later failure', async (t) => {
  const failing = await logIn(t, broker, { onMessage: () => Promise.reject(new Error('no')) });
  const { me, session, notices, errors } = await logIn(t, broker);
  const producer = session.createProducer();
  const senders = [
    [(to, options) => me.send(to, 'x', options), notices],
    [(to, options) => producer.send('x', { topic: `$service/${to}`, ...options }), errors],
  ];
  for (const [send, heard] of senders) {
    await t.throwsAsync(send('nobody'), { instanceOf: NoRespondersError, message: /nobody is online/ });
    const [first, second] = [await send('nobody', { persistent: false }), await send(failing.service)];
    await until(() => heard.length === 2, 'the notices');
    t.true(heard[0] instanceof UndeliveredError);
    t.like(heard, [
      { reason: 'offline', messageId: first.messageId },
      { reason: 'rejected', messageId: second.messageId },
    ]);
  }
});

test('a guest gets its replies, and acknowledges a message that it did not ask for', async (t) => {
  const server = await logIn(t, broker, { onMessage: echo });
  const { connection, errors } = await openSession(t, broker);
  const topic = `$service/${server.service}`;
  t.like(await connection.request(topic, 'hello'), { text: 'hello', sender: server.me.address });
  const [{ sender }] = server.messages;
  t.is(sender.service, '-');
  await server.me.send(sender, 'unasked');
  t.is((await connection.request(topic, 'again')).text, 'again');
  await connection.close();
  // A notice of an unacknowledged message would come ahead of this.
  await server.me.request(server.service, 'done');
  t.deepEqual([...errors, ...server.notices], []);
});

test('a plain MQTT client is the other end of a request, either way', async (t) => {
  const plain = await logInPlain(t, broker);
  const { me, service } = await logIn(t, broker, { onMessage: echo });
  const reply = me.request(plain.service, 'ping');
  const { responseTopic, correlationData } = (await plain.next()).properties;
  await plain.client.publishAsync(responseTopic, 'pong', { properties: { correlationData } });
  t.like(await reply, { text: 'pong', sender: { instance: plain.clientId } });

  const properties = { responseTopic: unique(), correlationData: Buffer.from([255, 0]) };
  await plain.client.subscribeAsync(properties.responseTopic);
  await plain.client.publishAsync(`$service/${service}`, 'ping', { properties });
  t.like(await plain.next(), {
    topic: properties.responseTopic,
    properties: { correlationData: properties.correlationData },
  });
});

test('the ids that an instance has seen do not let it answer what was sent to another', async (t) => {
  const [forger, server, { me }] = await Promise.all([logInPlain(t, broker), logInPlain(t, broker), logIn(t, broker)]);
  for (const call of [(to) => me.request(to, ''), (to) => me.begin(to)]) {
    for (const { service } of [forger, server]) call(service).catch(() => {});
    const [seen, secret] = [await forger.next(), await server.next()].map(
      ({ properties }) => properties.correlationData,
    );
    // A count would differ in a character or two.
    t.true(seen.filter((byte, at) => byte !== secret[at]).length > 4);
  }
});

test('a handler may call its own service or forward a request, and a late reply reaches no handler', async (t) => {
  const late = gate(t);
  const back = await logIn(t, broker, { onMessage: (message) => late.opened.then(() => echo(message)) });
  const onMessage = async (message) => {
    if (message.text === 'inner') return message.reply('from within');
    return message.reply(
      await (message.text === 'self' ? me.request(service, 'inner') : me.request(back.service, message)),
    );
  };
  const { me, service, connection, messages } = await logIn(t, broker, { onMessage });
  await t.throwsAsync(me.request(back.service, 'late', { timeoutMs: 50 }), { instanceOf: TimeoutError });
  late.open();
  t.is((await connection.request(`$service/${service}`, 'self')).text, 'from within');
  t.is((await connection.request(`$service/${service}`, 'onward')).text, 'onward');
  t.deepEqual(textsOf(messages), ['self', 'inner', 'onward']);
});

test('a busy handler holds up later messages at a concurrency of 1, and no reply; so does stop', async (t) => {
  const other = await logIn(t, broker, { onMessage: echo });
  const { me, service, messages, received, connection } = await logIn(t, broker, {
    concurrency: 1,
    onMessage: () => busy.opened,
  });
  const busy = gate(t);
  await Promise.all(numerals(3).map((text) => other.me.send(service, text)));
  t.is((await me.request(other.service, 'there?')).text, 'there?');
  t.is(messages.length, 1);
  busy.open();
  t.deepEqual(textsOf(await received(3)), numerals(3));

  await connection.stop();
  await other.me.send(service, '3');
  await me.request(other.service, 'there?');
  t.is(messages.length, 3);
  connection.start();
  await received(4);
});

test('an instance rejects what does not fit its buffer, and says so once', async (t) => {
  const server = await logIn(t, broker, { onMessage: () => busy.opened, connect: { unacknowledgedBytes: 25_000 } });
  const { me, notices } = await logIn(t, broker);
  const busy = gate(t);
  await Promise.all(numbers(5).map(() => me.send(server.service, 'x'.repeat(10_000))));
  await until(() => notices.length === 3, 'the notices');
  t.is(server.messages.length, 2);
  t.deepEqual(
    server.errors.map((error) => error.constructor),
    [BufferFullError],
  );
});

test('a death in a handler is told to the sender, and the login is made again', async (t) => {
  const server = await logInMortal(t, broker, {
    onMessage: (message) => (message.text === 'die' ? busy.opened : echo(message)),
  });
  const { me } = await logIn(t, broker);
  const busy = gate(t);
  const reply = me.request(server.service, 'die');
  await server.received(1);
  server.kill();
  t.is((await t.throwsAsync(reply, { instanceOf: UndeliveredError })).reason, 'unacknowledged');
  await server.revive();
  t.like(await me.request(server.service, 'back?'), { text: 'back?', sender: server.me.address });
});

test('a rolling restart fails no caller, though each handler makes a call of its own', async (t) => {
  const back = await logIn(t, broker, { onMessage: echo });
  const service = unique();
  const start = async () => {
    const onMessage = async (message) => message.reply(await instance.me.request(back.service, message.text));
    const instance = await logIn(t, broker, { service, onMessage, concurrency: 2 });
    return instance;
  };
  let running = await start();
  const { me, notices } = await logIn(t, broker);
  let calling = true;
  const callers = numerals(8).map(async (text) => {
    for (let count = 0; calling && count < 10_000; count++) t.is((await me.request(service, text)).text, text);
  });
  for (const stop of [({ me }) => me.logout(), ({ connection }) => connection.close()]) {
    const next = await start();
    await running.received(5);
    await stop(running);
    t.deepEqual(running.errors, []);
    running = next;
  }
  calling = false;
  await Promise.all(callers);
  t.deepEqual(notices, []);
});

test('a handler may log out or close the connection, and still reply', async (t) => {
  const caller = await logIn(t, broker);
  for (const leave of [({ me }) => me.logout(), ({ connection }) => connection.close()]) {
    const server = await logIn(t, broker, { onMessage: (message) => leave(server).then(() => echo(message)) });
    t.is((await caller.me.request(server.service, 'bye')).text, 'bye');
    t.is(await server.me.closed, undefined);
    await t.throwsAsync(server.me.send(caller.service, 'x'), { instanceOf: IllegalStateError });
    await t.throwsAsync(caller.me.send(server.service, 'x'), { instanceOf: NoRespondersError });
  }
});

test('a logout does not wait for a request that no handler has made', async (t) => {
  const [silent, { me }] = await Promise.all([logIn(t, broker), logIn(t, broker)]);
  const reply = t.throwsAsync(me.request(silent.service, 'x'), { instanceOf: IllegalStateError });
  await Promise.all([me.logout(), reply]);
});

test('a message that comes ahead of the SUBACK is handled once login has given the instance', async (t) => {
  const scripted = await scriptedBroker(t, SKERRY_CONNACK);
  const { connection } = await openSession(t, scripted);
  void scripted.nth('subscribe', 1).then(() => {
    scripted.send({ cmd: 'publish', topic: '$service/a', payload: 'early', qos: 1, messageId: 7 });
    return scripted.answerSubscribe(1);
  });
  const me = await connection.login('a', () => t.is(me.address.cluster, 'north'));
  t.like(await scripted.nth('puback', 1), { messageId: 7, reasonCode: 0 });
  scripted.send({ cmd: 'disconnect', reasonCode: 0x8e });
  await me.closed;
});

test('a second login with the same id ends the first, which stays out', async (t) => {
  const first = await logIn(t, broker);
  const second = await logIn(t, broker, {
    service: first.service,
    instance: first.me.address.instance,
    onMessage: echo,
  });
  t.true((await first.me.closed) instanceof TakenOverError);
  await t.throwsAsync(first.me.send('a', 'x'), { instanceOf: TakenOverError });
  t.is((await first.connection.request(`$service/${first.service}`, 'who?')).text, 'who?');
  t.deepEqual([first.errors.length, first.statuses, second.errors], [1, [], []]);
});

test('a watch has the list of instances now and after each change, also over a lost connection', async (t) => {
  const watcher = await logInMortal(t, broker);
  const service = unique();
  const lists = [];
  const watch = await watcher.connection.watch(service, (instances) => lists.push(instances.length));
  t.deepEqual(lists, [0]);
  const { me } = await logIn(t, broker, { service });
  await until(() => watch.instances.length === 1, 'the login');
  t.like(watch.instances[0], me.address);
  const second = await watcher.connection.watch(service);
  second.close();
  watcher.kill();
  await me.logout();
  await watcher.revive();
  await until(() => watch.instances.length === 0, 'the logout');
  t.deepEqual(lists, [0, 1, 0]);
});

test("a refused login has the broker's reason", async (t) => {
  const strict = await runBroker(t, { services: [{ name: 'interlock', exclusive: true }] });
  const { connection, errors } = await logIn(t, strict, { service: 'interlock' });
  await t.throwsAsync(connection.login('other', echo), {
    instanceOf: RefusedError,
    message: /not in the list of services/,
  });
  await t.throwsAsync(connection.login('interlock', echo), {
    instanceOf: RefusedError,
    message: /interlock is exclusive/,
  });
  t.deepEqual(errors, []);
});

test('a login that the broker ends is reported, and not made again', async (t) => {
  const scripted = await scriptedBroker(t, SKERRY_CONNACK);
  const [{ me, errors }] = await Promise.all([logIn(t, scripted), scripted.answerSubscribe(1)]);
  const payload = JSON.stringify({ type: 'logged-out', service: me.address.service, text: 'it is exclusive' });
  scripted.send({ cmd: 'publish', topic: '$notices', payload });
  const error = await me.closed;
  t.true(error instanceof LoggedOutError);
  t.regex(error.message, /it is exclusive/);
  t.deepEqual(errors, [error]);
  t.is(scripted.received('connect').length, 2);
});

test("a broker that is not Skerry's has no services", async (t) => {
  const { connection } = await openSession(t, await scriptedBroker(t));
  await t.throwsAsync(connection.login('a', echo), { instanceOf: UnsupportedError });
  await t.throwsAsync(connection.watch('a'), { instanceOf: UnsupportedError });
  await t.throwsAsync(connection.request('$service/a', 'x'), { instanceOf: UnsupportedError });
});
