import { once } from 'node:events';
import { connect as connectTcp, createServer } from 'node:net';
import test from 'ava';
import { connectAsync } from 'mqtt';
import { nanoid } from 'nanoid';
import { connect } from '../../client-jms-shim/index.ts';
import { LOOPBACK } from '../../wire/net/address.ts';
import { runBroker } from '../support/running.ts';

const PATIENCE_MS = 10_000;

/** One broker for all the tests of a file, which keep apart by their topics and names. */
export async function brokerOfFile(settings = {}) {
  const teardowns = [];
  const broker = await runBroker({ passed: true, teardown: (action) => teardowns.push(action) }, settings);
  test.after.always(() => Promise.all(teardowns.map((action) => action())));
  return broker;
}

/** A topic, a client id or a name that no other test has. */
export const unique = () => `t${nanoid(10)}`;

/** A connection and a session that close at teardown, with a record of what the connection reports. */
export async function openSession(t, broker, { mode, ...options } = {}) {
  const errors = [];
  const statuses = [];
  const connection = await connect({
    address: broker.url,
    onError: (error) => errors.push(error),
    onStatus: (status) => statuses.push(status.type),
    ...options,
  });
  t.teardown(() => connection.close());
  return { connection, session: connection.createSession(mode), errors, statuses };
}

/** A session, a topic of its own, and a producer for that topic in another session, which is never transacted. */
export async function openTopic(t, broker, options = {}) {
  const opened = await openSession(t, broker, { clientId: unique(), ...options });
  const topic = unique();
  const producer = opened.connection.createSession().createProducer(topic);
  const sendAll = (texts, sendOptions = {}) => Promise.all(texts.map((text) => producer.send(text, sendOptions)));
  return { ...opened, topic, producer, sendAll };
}

export async function plainClient(t, broker, protocolVersion = 5) {
  const client = await connectAsync(broker.url, { protocolVersion, reconnectPeriod: 0 });
  t.teardown(() => client.endAsync(true));
  client.stream.setNoDelay(true);
  return client;
}

export async function receiveAll(consumer, count) {
  const messages = [];
  while (messages.length < count) {
    const message = await consumer.receive(PATIENCE_MS);
    if (!message) throw new Error(`waited in vain for message ${messages.length + 1} of ${count}`);
    messages.push(message);
  }
  return messages;
}

export async function receiveTexts(consumer, count) {
  return (await receiveAll(consumer, count)).map(({ text }) => text);
}

/** Each message as its text and its delivery count, such as `a:2`. */
export async function receiveCounted(consumer, count) {
  return (await receiveAll(consumer, count)).map(({ text, deliveryCount }) => `${text}:${deliveryCount}`);
}

/** Shows that nothing else is on its way to a consumer: a message that is sent now is the next to arrive. */
export async function assertDrained(t, consumer, producer, options = {}) {
  await producer.send('the end', options);
  const [message] = await receiveAll(consumer, 1);
  t.is(message.text, 'the end');
  await message.acknowledge();
}

/** Stands between clients and a broker, to break their connections. Give clients `failover: false` to keep them on it. */
export async function relayTo(t, broker) {
  const pairs = new Set();
  const server = createServer({ noDelay: true }, (near) => {
    if (relay.down) return void near.destroy();
    const far = connectTcp({ ...broker.mqtt, noDelay: true });
    const pair = { near, far };
    pairs.add(pair);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.pipe(to);
      from.on('error', () => to.destroy()).on('close', () => pairs.delete(pair));
    }
  }).listen(0, LOOPBACK);
  await once(server, 'listening');
  const relay = {
    url: `mqtt://${LOOPBACK}:${server.address().port}`,
    /** While it is set, new connections are dropped. */
    down: false,
    cut() {
      for (const { near, far } of pairs) for (const socket of [near, far]) socket.destroy();
    },
    /** Until the next cut, the broker hears the clients, and they do not hear it. */
    deafen() {
      for (const { near, far } of pairs) far.unpipe(near).resume();
    },
    /** The other way round. */
    gag() {
      for (const { near, far } of pairs) near.unpipe(far).resume();
    },
  };
  t.teardown(() => {
    server.close();
    relay.cut();
  });
  return relay;
}
