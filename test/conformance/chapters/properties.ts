import { bytes } from '../notation.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

const PROPERTIES = {
  payloadFormatIndicator: true,
  contentType: 'text/plain; charset=é',
  responseTopic: 'answers/\ufeff🌊',
  correlationData: bytes('00 ff c3 28'),
  userProperties: { é: ['1', '2'], b: '3' },
};
const UNALTERED = '3.3.2-4 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-20';

for (const qos of [0, 1, 2]) {
  conforms(`properties pass unaltered at QoS ${qos}`, { v5: UNALTERED }, async (t, { connect, subscriber }) => {
    const client = await subscriber('client', 'x', qos);
    const publisher = await connect('publisher');
    await publisher.publish('x', 'with', { qos, properties: PROPERTIES });
    const { properties } = await client.receive();
    t.like(properties, PROPERTIES);
    t.deepEqual(Object.keys(properties).sort(), Object.keys(PROPERTIES).sort());
    await publisher.publish('x', 'without', { qos });
    t.is((await client.receive()).properties, undefined);
  });
}

conforms('properties wait in the queue with their message', { v5: UNALTERED }, async (t, { connect }) => {
  const client = await connect('client', PERSISTENT);
  await client.subscribe('x');
  await client.disconnect();
  await (await connect('publisher')).publish('x', 'queued', { properties: PROPERTIES });
  t.like((await (await connect('client', PERSISTENT)).receive()).properties, PROPERTIES);
});

conforms('properties that are empty or 0 pass too', { v5: UNALTERED }, async (t, { connect, subscriber }) => {
  const client = await subscriber('client', 'x');
  const properties = { payloadFormatIndicator: false, contentType: '', correlationData: Buffer.alloc(0) };
  await (await connect('publisher')).publish('x', '', { properties });
  t.like((await client.receive()).properties, properties);
});

// The parser gathers user properties by name, so their order shows only in the bytes.
const USER_PROPERTIES =
  '26 "b" "2" 26 "a" "" 26 "b" "1" 26 "10" "x" 26 "9" "x" 26 "b" "2" 26 "" "y" 26 "__proto__" "z"';

for (const [path, citations, notation] of [
  ['a message', { v5: '3.3.2-17 3.3.2-18' }, `10 ("MQTT" 05 02 0000 {} "") 32 (TOPIC 0001 {${USER_PROPERTIES}})`],
  ['a will', { v5: '3.1.3-10' }, `10 ("MQTT" 05 0e 0000 {} "" {${USER_PROPERTIES}} TOPIC "") e0 (04)`],
]) {
  conforms(`the user properties of ${path} keep their order and their repeats`, citations, async (t, scene) => {
    const client = await scene.subscriber('client', 'x');
    const chunks = [];
    client.socket.prependListener('data', (chunk) => chunks.push(chunk));
    (await scene.dial('publisher')).send(bytes(notation.replace('TOPIC', `"${scene.topic('x')}"`)));
    await client.receive();
    t.true(Buffer.concat(chunks).includes(bytes(USER_PROPERTIES)));
  });
}

conforms(
  'a request finds its way back by Response Topic',
  { v5: '4.10.1 3.3.2-15 3.3.2-16' },
  async (t, { subscriber, topic }) => {
    const [requester, responder] = [
      await subscriber('requester', 'answers'),
      await subscriber('responder', 'questions'),
    ];
    const correlationData = bytes('01 02');
    await requester.publish('questions', 'ping', { properties: { responseTopic: topic('answers'), correlationData } });
    const { properties } = await responder.receive();
    await responder.publish('', 'pong', {
      topic: properties.responseTopic,
      properties: { correlationData: properties.correlationData },
    });
    t.like(await requester.receive(), { text: 'pong', properties: { correlationData } });
  },
);

conforms('clients of all versions reach each other', { v5: '' }, async (t, { connect }) => {
  const clients = [];
  for (const protocolVersion of [3, 4, 5]) {
    clients.push(await connect(`${protocolVersion}`, { protocolVersion }));
    await clients.at(-1).subscribe('x');
  }
  for (const publisher of clients) {
    await publisher.publish('x', `from ${publisher.version}`, { properties: PROPERTIES });
    for (const client of clients) t.is((await client.receive()).text, `from ${publisher.version}`);
  }
});

conforms(
  'SUBSCRIBE and UNSUBSCRIBE may carry user properties',
  { v5: '3.8.2.1.3 3.10.2.1.2' },
  async (t, { connect, topic }) => {
    const client = await connect('client');
    const properties = { userProperties: { a: ['1', '2'] } };
    t.deepEqual((await client.ask({ ...client.subscribePacket(['x', 1]), properties }, 'suback')).granted, [1]);
    const unsubscribe = { cmd: 'unsubscribe', messageId: 9, unsubscriptions: [topic('x')], properties };
    t.deepEqual((await client.ask(unsubscribe, 'unsuback')).granted, [0]);
  },
);

conforms(
  'a client that declines problem information gets codes alone',
  { v5: '3.1.2-28 3.1.2-29' },
  async (t, { connect }) => {
    const client = await connect('client', { properties: { requestProblemInformation: false } });
    const answers = [
      await client.publish('$SYS/x', ''),
      await client.ask(client.subscribePacket(['#/x', 1]), 'suback'),
      await client.unsubscribe('never'),
      await client.release({ messageId: 9 }),
    ];
    for (const { properties } of answers) t.is(properties, undefined);
    await client.subscribe('x');
    await client.publish('x', '', { properties: PROPERTIES });
    t.like((await client.receive()).properties, PROPERTIES);
  },
);
