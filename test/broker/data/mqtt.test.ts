import test from 'ava';
import packets from 'mqtt-packet';
import { RawClient } from '../../support/mqtt.ts';
import { runBroker } from '../../support/running.ts';

// What is particular to Skerry's door. What the standards ask of it is in test/conformance.

const publish = (topic, payload, qos = 0, messageId = 1, more = {}) => ({
  cmd: 'publish',
  topic,
  payload,
  qos,
  messageId,
  ...more,
});
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

test('PUBACK says that nobody subscribes after UNSUBSCRIBE, and when No Local leaves nobody', async (t) => {
  const client = await RawClient.open(t, (await runBroker(t)).mqtt, {});
  await client.subscribe('gone', 1);
  await client.subscribe('mine', 1, { nl: true });
  client.send({ cmd: 'unsubscribe', messageId: 2, unsubscriptions: ['gone'] });
  await client.next();
  client.send(publish('gone', '', 1), publish('mine', '', 1, 2));
  t.like(await client.take(2), [
    { cmd: 'puback', reasonCode: 0x10 },
    { cmd: 'puback', reasonCode: 0x10 },
  ]);
});

test('a bad filter is refused alone', async (t) => {
  const { mqtt } = await runBroker(t);
  for (const [protocolVersion, code] of [
    [5, 0x8f],
    [4, 0x80],
  ]) {
    const client = await RawClient.open(t, mqtt, { protocolVersion });
    const subscriptions = ['a/#/b', 'ok', 'a+', '/'.repeat(300)].map((topic) => ({ topic, qos: 1 }));
    client.send({ cmd: 'subscribe', messageId: 1, subscriptions });
    t.deepEqual((await client.next()).granted, [code, 1, code, code]);
  }
});

test('packets are found however the bytes are cut', async (t) => {
  const client = await RawClient.open(t, (await runBroker(t)).mqtt, {});
  await client.subscribe('x', 0);
  const payloads = ['a', 'b'.repeat(200), 'c'];
  for (const byte of Buffer.concat(
    payloads.map((payload) => packets.generate(publish('x', payload), { protocolVersion: 5 })),
  )) {
    await new Promise((resolve) => client.socket.write(Buffer.of(byte), () => setImmediate(resolve)));
  }
  t.deepEqual(
    (await client.take(3)).map(({ payload }) => `${payload}`),
    payloads,
  );
});

test('malformed packets are counted, and packets out of turn are not', async (t) => {
  const broker = await runBroker(t);
  const malformed = ['30 ff ff ff ff 01', '36 06 0001 78 0001 00', '80 07 0001 00 0001 78 00'];
  for (const bytes of [...malformed, 'd0 00']) {
    const client = await RawClient.open(t, broker.mqtt, {});
    client.send(hex(bytes));
    await client.farewell();
  }
  t.is(broker.status().counters.malformedPackets, malformed.length);
});

test('another protocol, and a CONNECT past its limit by the header alone, are closed without a word', async (t) => {
  const { mqtt } = await runBroker(t);
  for (const bytes of [Buffer.from('GET / HTTP/1.1\r\n\r\n'.repeat(5)), hex('10 ff ff 7f')]) {
    const client = await RawClient.open(t, mqtt);
    client.send(bytes);
    t.is(await client.farewell(), undefined);
  }
});

test('a message of the largest size passes between two brokers', async (t) => {
  const [near, far] = [await runBroker(t), await runBroker(t)];
  const [publisher, subscriber] = await Promise.all([near, far].map(({ mqtt }) => RawClient.open(t, mqtt, {})));
  await subscriber.subscribe('x', 1);
  const payload = Buffer.alloc(publisher.connack.properties.maximumPacketSize - 11, 'skerry');
  publisher.send(publish('x', payload, 1));
  t.true((await subscriber.next()).payload.equals(payload));
  t.is(payload.length + 11, 16 * 2 ** 20);
});

test('a client that was taken over is no longer counted', async (t) => {
  const broker = await runBroker(t);
  const first = await RawClient.open(t, broker.mqtt, { clientId: 'same' });
  await RawClient.open(t, broker.mqtt, { clientId: 'same' });
  await first.farewell();
  t.is(broker.status().clients, 1);
});

test('$SYS describes the broker that the client is connected to', async (t) => {
  const [near, far] = [await runBroker(t), await runBroker(t)];
  const clients = await Promise.all([near, near, near, far].map(({ mqtt }) => RawClient.open(t, mqtt, {})));
  for (const [client, expected] of [
    [clients[0], '3'],
    [clients[3], '1'],
  ]) {
    client.send({
      cmd: 'subscribe',
      messageId: 1,
      subscriptions: [{ topic: '$SYS/broker/clients/connected', qos: 0 }],
    });
    t.is(`${(await client.next('publish')).payload}`, expected);
  }
});

test('a subscriber that stops reading loses QoS 0 at a limit, counted, and holds up nobody', async (t) => {
  const broker = await runBroker(t);
  const [stuck, publisher] = [await RawClient.open(t, broker.mqtt, {}), await RawClient.open(t, broker.mqtt, {})];
  for (const client of [stuck, publisher]) await client.subscribe('x', 0);
  stuck.socket.pause();
  for (let count = 0; count < 16; count++) {
    publisher.send(publish('x', Buffer.alloc(4 * 2 ** 20)));
    await publisher.next();
  }
  t.true(broker.status().counters.dropped >= 4);
});

test('a client that returns and acknowledges what it had before, ahead of the resend, misses nothing', async (t) => {
  const { mqtt } = await runBroker(t);
  const session = (receiveMaximum) => ({
    clientId: 'keeper',
    clean: false,
    properties: { sessionExpiryInterval: 60, receiveMaximum },
  });
  const first = await RawClient.open(t, mqtt, session(20));
  await first.subscribe('x', 1);
  const publisher = await RawClient.open(t, mqtt, {});
  for (let number = 0; number < 40; number++) {
    publisher.send(publish('x', `${number}`.padEnd(100_000), 1));
    await publisher.next();
  }
  const had = await first.take(20);
  const second = await RawClient.open(t, mqtt, session(1));
  await second.next();
  second.send(...had.slice(1).map(({ messageId }) => ({ cmd: 'puback', messageId })));
  second.send({ cmd: 'puback', messageId: had[0].messageId });
  const numbers = [];
  while (numbers.at(-1) !== 39) {
    const { payload, messageId } = await second.next();
    numbers.push(Number(payload));
    second.send({ cmd: 'puback', messageId });
  }
  t.deepEqual(
    numbers,
    Array.from({ length: 20 }, (_, index) => 20 + index),
  );
});

test('filters past the limit of a broker are refused, and fit again when others go', async (t) => {
  const client = await RawClient.open(t, (await runBroker(t)).mqtt, {});
  const filterOf = (number) => `${number}`.padEnd(60_000, '\x01');
  const subscriptions = Array.from({ length: 200 }, (_, number) => ({ topic: filterOf(number), qos: 0 }));
  client.send({ cmd: 'subscribe', messageId: 1, subscriptions });
  t.deepEqual([...new Set((await client.next()).granted)], [0, 0x97]);
  client.send({ cmd: 'unsubscribe', messageId: 2, unsubscriptions: [filterOf(0), filterOf(1)] });
  await client.next();
  t.is(await client.subscribe('x', 0), 0);
});
