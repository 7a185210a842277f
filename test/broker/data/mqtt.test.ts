import test from 'ava';
import packets from 'mqtt-packet';
import { mqttClient, RawClient } from '../../support/mqtt.ts';
import { runBroker } from '../../support/running.ts';
import { until } from '../../support/wait.ts';

const publish = (topic, payload, qos = 0, messageId = 1, more = {}) => ({
  cmd: 'publish',
  topic,
  payload,
  qos,
  messageId,
  ...more,
});
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

test('clients of MQTT 3.1.1 and 5 reach each other by wildcards, at the lower of the two QoS', async (t) => {
  const broker = await runBroker(t);
  const clients = await Promise.all([4, 5].map((protocolVersion) => mqttClient(t, broker.mqtt, { protocolVersion })));
  for (const client of clients)
    await client.subscribeAsync({ 'a/+/c': { qos: 1 }, 'b/#': { qos: 0 }, '+/x': { qos: 2 } });
  const sent = [
    ['a/b/c', 2],
    ['a/b/d', 1],
    ['b', 1],
    ['$SYS/x', 1],
    ['é/x', 2],
    ['a//c', 0],
  ];
  for (const publisher of clients)
    for (const [topic, qos] of sent) await publisher.publishAsync(topic, 'hello', { qos });
  await until(() => clients.every(({ received }) => received.length === 8), 'the messages');
  for (const { received } of clients) {
    const seen = received.map(({ topic, qos }) => `${topic}@${qos}`).sort();
    t.deepEqual(
      seen,
      ['a//c@0', 'a/b/c@1', 'b@0', 'é/x@2'].flatMap((entry) => [entry, entry]),
    );
  }
});

test('overlapping subscriptions give one copy, at the highest QoS [MQTT-3.3.4-2]', async (t) => {
  const client = await RawClient.open(t, (await runBroker(t)).mqtt, {});
  await client.subscribe('a/#', 0);
  await client.subscribe('a/+', 1);
  client.send(publish('a/b', 'once', 1));
  const got = [...(await client.take(2)), ...(await client.rest())];
  t.deepEqual(got.map(({ cmd, qos }) => `${cmd} ${qos}`).sort(), ['puback 0', 'publish 1']);
});

test('properties reach MQTT 5 subscribers at another site unchanged, and 3.1.1 gets the payload', async (t) => {
  const [near, far] = [await runBroker(t), await runBroker(t)];
  const [modern, old] = await Promise.all(
    [5, 4].map((protocolVersion) => mqttClient(t, far.mqtt, { protocolVersion })),
  );
  for (const client of [modern, old]) await client.subscribeAsync('x', { qos: 1 });
  const properties = {
    contentType: 'text/plain',
    responseTopic: 'reply',
    correlationData: hex('00ff'),
    userProperties: { é: ['1', '2'] },
  };
  await (await mqttClient(t, near.mqtt)).publishAsync('x', 'hello', { qos: 1, properties });
  await until(() => modern.received.length + old.received.length === 2, 'the messages');
  t.like(modern.received[0].properties, properties);
  t.is(old.received[0].payload.toString(), 'hello');
});

test('an unsubscribed filter, and No Local, deliver nothing; PUBACK says so', async (t) => {
  const client = await RawClient.open(t, (await runBroker(t)).mqtt, {});
  await client.subscribe('gone', 1);
  await client.subscribe('mine', 1, { nl: true });
  client.send({ cmd: 'unsubscribe', messageId: 2, unsubscriptions: ['gone', 'never'] });
  t.deepEqual((await client.next()).granted, [0, 0x11]);
  client.send(publish('gone', '', 1), publish('mine', '', 1, 2));
  t.like(await client.rest(), [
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

test('a malformed packet closes that connection alone, with the reason', async (t) => {
  const broker = await runBroker(t);
  const bystander = await RawClient.open(t, broker.mqtt, {});
  await bystander.subscribe('#', 1);
  const cases = {
    'a length of five bytes': ['30 ff ff ff ff 01', 0x81],
    'QoS 3': ['36 06 0001 78 0001 00', 0x81],
    'a topic longer than the packet': ['30 03 0009 78', 0x81],
    'an empty topic': ['30 03 0000 00', 0x81],
    'a wildcard in a topic': ['30 04 0001 23 00', 0x81],
    'a topic that is not UTF-8': ['30 04 0001 e9 00', 0x81],
    'a null in a topic': ['30 04 0001 00 00', 0x81],
    'packet id 0': ['32 06 0001 78 0000 00', 0x81],
    'properties longer than the packet': ['30 04 0001 78 05', 0x81],
    'an unknown property': ['30 06 0001 78 02 7f 00', 0x81],
    'a property that is not UTF-8': ['30 08 0001 78 04 03 0001 ff', 0x81],
    'a property twice': ['30 08 0001 78 04 01 00 01 00', 0x82],
    'a topic alias': ['30 07 0001 78 03 23 0001', 0x94],
    'PUBREL without its flag': ['60 02 0001', 0x81],
    'SUBSCRIBE without its flag': ['80 07 0001 00 0001 78 00', 0x81],
    'a filter that is not UTF-8': ['82 07 0001 00 0001 ff 00', 0x81],
    'packet type 0': ['00 00', 0x81],
    "a server's packet": ['d0 00', 0x82],
    'a second CONNECT': ['10 0d 0004 4d515454 05 02 0000 00 0000', 0x82],
    'a packet past the limit, by its header alone': ['30 80 80 80 08', 0x95],
  };
  for (const [name, [bytes, reasonCode]] of Object.entries(cases)) {
    const client = await RawClient.open(t, broker.mqtt, {});
    client.send(hex(bytes), publish('after', 'must not pass'));
    t.like(await client.farewell(), { cmd: 'disconnect', reasonCode }, name);
  }
  t.deepEqual(await bystander.rest(), []);
  t.is(broker.status().counters.malformedPackets, Object.values(cases).filter(([, code]) => code === 0x81).length);
});

test('a connection that does not begin with a good CONNECT is closed', async (t) => {
  const { mqtt } = await runBroker(t);
  for (const bytes of [
    Buffer.from('GET / HTTP/1.1\r\n\r\n'.repeat(5)),
    hex('c0 00'),
    hex('10 02 0000'),
    hex('10 ff ff 7f'),
  ]) {
    const client = await RawClient.open(t, mqtt);
    client.send(bytes);
    t.is(await client.farewell(), undefined);
  }
  for (const [bytes, returnCode] of [
    ['10 0c 0004 4d515454 09 02 0000 0000', 1],
    ['10 0c 0004 4d515454 04 00 0000 0000', 2],
  ]) {
    const client = await RawClient.open(t, mqtt);
    const answer = new Promise((resolve) => client.socket.once('data', resolve));
    client.send(hex(bytes));
    t.deepEqual([...(await answer)], [0x20, 2, 0, returnCode]);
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

test("a message past the client's Maximum Packet Size is dropped for it, and the next passes [MQTT-3.1.2-25]", async (t) => {
  const client = await RawClient.open(t, (await runBroker(t)).mqtt, { properties: { maximumPacketSize: 100 } });
  await client.subscribe('x', 0);
  client.send(publish('x', 'a'.repeat(95)), publish('x', 'b'.repeat(94)));
  t.deepEqual(
    (await client.rest()).map(({ payload }) => payload.length),
    [94],
  );
});

test('Receive Maximum is kept [MQTT-3.3.4-9]', async (t) => {
  const { mqtt } = await runBroker(t);
  const subscriber = await RawClient.open(t, mqtt, { properties: { receiveMaximum: 2 } });
  await subscriber.subscribe('x', 1);
  const publisher = await RawClient.open(t, mqtt, {});
  publisher.send(...[1, 2, 3, 4].map((id) => publish('x', `${id}`, 1, id)));
  await publisher.take(4);
  const [, second] = await subscriber.take(2);
  t.deepEqual(await subscriber.rest(), []);
  subscriber.send({ cmd: 'puback', messageId: second.messageId });
  t.is(`${(await subscriber.next()).payload}`, '3');
  t.deepEqual(await subscriber.rest(), []);
});

test('a second connection with the same client id takes over [MQTT-3.1.4-3]', async (t) => {
  const broker = await runBroker(t);
  const first = await RawClient.open(t, broker.mqtt, { clientId: 'same' });
  await RawClient.open(t, broker.mqtt, { clientId: 'same' });
  t.like(await first.farewell(), { cmd: 'disconnect', reasonCode: 0x8e });
  t.is(broker.status().clients, 1);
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
