import { MARKER, numbered, texts } from '../client.ts';
import { bytes, varint } from '../notation.ts';
import { sizeOf } from '../referee.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

const persistent = (properties) => ({ clean: false, properties: { ...PERSISTENT.properties, ...properties } });

/** A subscriber for which `count` messages have reached its broker: a neighbour has had them all. */
async function backlogged(connect, receiveMaximum, qos, count) {
  const client = await connect('client', persistent({ receiveMaximum }));
  const neighbour = await connect('neighbour', { broker: client.broker });
  for (const subscriber of [client, neighbour]) await subscriber.subscribe('x', qos);
  const publisher = await connect('publisher');
  for (const text of numbered(count)) await publisher.publish('x', text, { qos });
  await neighbour.receiveMany(count);
  return client;
}

conforms("a client's Receive Maximum is kept at QoS 1", { v5: '3.3.4-9 4.9.0-1 4.9.0-2' }, async (t, { connect }) => {
  const client = await backlogged(connect, 2, 1, 5);
  const [first, second] = await client.messages(2);
  t.deepEqual(await client.rest(), []);
  await client.acknowledge(second);
  t.is((await client.message()).text, '2');
  t.deepEqual(await client.rest(), []);
  client.send({ cmd: 'puback', messageId: first.messageId, reasonCode: 0x80 });
  t.is((await client.message()).text, '3');
  t.deepEqual(await client.rest(), []);
});

conforms('QoS 2 counts until PUBCOMP, or a PUBREC that refuses', { v5: '3.3.4-9 4.9.0-2' }, async (t, { connect }) => {
  const client = await backlogged(connect, 1, 2, 3);
  const { messageId } = await client.message();
  await client.ask({ cmd: 'pubrec', messageId }, 'pubrel');
  t.deepEqual(await client.rest(), []);
  client.send({ cmd: 'pubcomp', messageId });
  client.send({ cmd: 'pubrec', messageId: (await client.message()).messageId, reasonCode: 0x80 });
  t.like(await client.next(), { cmd: 'publish', text: '2' });
});

conforms('other packets pass while Receive Maximum is reached', { v5: '3.3.4-10 4.9.0-3' }, async (t, { connect }) => {
  const client = await backlogged(connect, 1, 1, 2);
  await client.message();
  t.is(await client.subscribe('y'), 1);
  for (const qos of [1, 2]) await client.publish('z', '', { qos });
  await client.unsubscribe('y');
  t.deepEqual(await client.rest(), []);
});

conforms(
  'the Receive Maximum of a new connection holds for what is resent',
  { v5: '3.3.4-9 4.9.0-1' },
  async (t, { connect }) => {
    const client = await backlogged(connect, 3, 1, 4);
    await client.messages(3);
    await client.disconnect();
    const back = await connect('client', persistent({ receiveMaximum: 1 }));
    for (const text of numbered(4)) {
      const message = await back.message();
      t.deepEqual([message.text, await back.rest()], [text, []]);
      await back.acknowledge(message);
    }
  },
);

conforms('PUBREL is resent whatever the Receive Maximum', { v5: '3.3.4-10 4.4.0-1' }, async (t, { connect }) => {
  const client = await backlogged(connect, 3, 2, 3);
  for (const { messageId } of await client.messages(3)) await client.ask({ cmd: 'pubrec', messageId }, 'pubrel');
  await client.disconnect();
  const back = await connect('client', persistent({ receiveMaximum: 1 }));
  t.like(await back.take(3), Array(3).fill({ cmd: 'pubrel' }));
});

/** Sends as many QoS 2 messages as the broker's Receive Maximum allows, and releases none. */
async function fillQuota(client) {
  const packets = numbered(client.connack.properties.receiveMaximum).map(() =>
    client.publishPacket('x', '', { qos: 2 }),
  );
  client.send(...packets);
  return client.take(packets.length);
}

conforms(
  "a client may use all of the broker's Receive Maximum",
  { v5: '3.2.2.3.3 4.9.0-3' },
  async (t, { connect }) => {
    const client = await connect('client');
    const answers = await fillQuota(client);
    t.true(answers.every(({ cmd, reasonCode }) => cmd === 'pubrec' && reasonCode < 0x80));
    await client.publish('x', 'does not count', { qos: 0 });
    await client.release(answers[0]);
    for (const qos of [1, 2, 1]) t.true((await client.publish('x', '', { qos })).reasonCode < 0x80);
  },
);

for (const qos of [1, 2]) {
  conforms(
    `QoS ${qos} past the broker's Receive Maximum closes the connection`,
    { v5: '3.3.4-7 3.3.4' },
    async (t, { connect }) => {
      const client = await connect('client');
      await fillQuota(client);
      client.send(client.publishPacket('x', '', { qos }));
      t.like(await client.farewell(), { cmd: 'disconnect', reasonCode: 0x93 });
    },
  );
}

conforms('3.1.1 has no Receive Maximum', { v311: '4.3.3' }, async (t, { connect }) => {
  const count = (await connect('modern', { protocolVersion: 5 })).connack.properties.receiveMaximum + 1;
  const client = await connect('client');
  client.send(...numbered(count).map(() => client.publishPacket('x', '', { qos: 2 })));
  t.true((await client.take(count)).every(({ cmd }) => cmd === 'pubrec'));
});

for (const qos of [0, 1, 2]) {
  conforms(
    `QoS ${qos} past a client's Maximum Packet Size is dropped for it alone, and counts as delivered`,
    { v5: '3.1.2-24 3.1.2-25' },
    async (t, { connect }) => {
      const client = await connect('client', persistent({ maximumPacketSize: 200, receiveMaximum: 1 }));
      const neighbour = await connect('neighbour', { broker: client.broker });
      for (const subscriber of [client, neighbour]) await subscriber.subscribe('x', qos, { id: 300 });
      const publisher = await connect('publisher');
      const sent = numbered(40).map((extra) => 'x'.repeat(199 - extra));
      for (const text of [...sent, MARKER]) await publisher.publish('x', text, { qos });
      const all = await neighbour.receiveUntilMarker();
      t.deepEqual(texts(all), sent);
      const fitting = await client.receiveUntilMarker();
      t.deepEqual(texts(fitting), texts(all.filter((message) => sizeOf(message) <= 200)));
      t.is(sizeOf(fitting[0]), 200);
      await client.disconnect();
      const back = await connect('client', PERSISTENT);
      await publisher.publish('x', MARKER, { qos });
      t.deepEqual(await back.receiveUntilMarker(), []);
    },
  );
}

conforms(
  'a retained message past the Maximum Packet Size is dropped',
  { v5: '3.1.2-24 3.1.2-25' },
  async (t, { connect, replay }) => {
    const publisher = await connect('publisher');
    await publisher.publish('x/1', 'large'.repeat(30), { retain: true });
    await publisher.publish('x/2', 'small', { retain: true });
    const client = await connect('client', { properties: { maximumPacketSize: 100 } });
    t.deepEqual(texts(await replay(publisher, client, 'x/+')), ['small']);
  },
);

// In these two the broker may shorten the packet, leave it out or close: the referee objects only if it is sent whole.

conforms('CONNACK keeps to the Maximum Packet Size', { v5: '3.1.2-24' }, async (_t, { dial }) => {
  const client = await dial('client');
  client.send(client.connectPacket({ properties: { maximumPacketSize: 8 } }));
  await client.rest().catch(() => client.farewell());
});

conforms('UNSUBACK keeps to the Maximum Packet Size', { v5: '3.1.2-24' }, async (_t, { connect }) => {
  const client = await connect('client', { properties: { maximumPacketSize: 50 } });
  client.send({ cmd: 'unsubscribe', messageId: 1, unsubscriptions: numbered(60) });
  await client.rest().catch(() => client.farewell());
});

conforms(
  "a packet past the broker's Maximum Packet Size closes the connection",
  { v5: '3.2.2-15 3.2.2.3.6' },
  async (t, { connect }) => {
    const client = await connect('client');
    client.send(bytes(`30 ${varint(client.connack.properties.maximumPacketSize)}`));
    t.like(await client.farewell(), { cmd: 'disconnect', reasonCode: 0x95 });
  },
);
