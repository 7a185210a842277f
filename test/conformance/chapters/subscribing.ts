import { MARKER, names, numbered, texts } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

conforms(
  'one SUBACK answers all filters, in their order',
  {
    v311: '3.8.4-1 3.8.4-2 3.8.4-4 3.8.4-5 3.9.3-1 3.9.3-2 2.3.1-7',
    v5: '3.8.4-1 3.8.4-2 3.8.4-5 3.8.4-6 3.8.4-7 3.9.3-1 3.9.3-2 2.2.1-6',
  },
  async (t, { connect }) => {
    const client = await connect('client');
    const packet = { ...client.subscribePacket(['a', 2], ['b', 0], ['c', 1]), messageId: 0xabcd };
    t.deepEqual((await client.ask(packet, 'suback')).granted, [2, 0, 1]);
    const publisher = await connect('publisher');
    for (const [name, qos] of Object.entries({ a: 2, b: 0, c: 1 })) {
      await publisher.publish(name, '', { qos: 2 });
      t.like(await client.receive(), { name, qos });
    }
    t.deepEqual(await client.rest(), []);
  },
);

conforms(
  'of one filter twice in a SUBSCRIBE, the later counts',
  { v311: '3.8.4-4', v5: '3.8.4-5' },
  async (t, { connect }) => {
    const client = await connect('client');
    t.deepEqual((await client.ask(client.subscribePacket(['x', 2], ['x', 1]), 'suback')).granted, [2, 1]);
    await (await connect('publisher')).publish('x', '', { qos: 2 });
    t.is((await client.receive()).qos, 1);
  },
);

conforms('subscribing again replaces the subscription', { v311: '3.8.4-3', v5: '3.8.4-3' }, async (t, { connect }) => {
  const [client, publisher] = [await connect('client'), await connect('publisher')];
  for (const qos of [0, 2, 1, 0]) {
    t.is(await client.subscribe('x', qos), qos);
    for (const text of ['once', MARKER]) await publisher.publish('x', text, { qos: 2 });
    t.deepEqual(
      (await client.receiveUntilMarker()).map((message) => message.qos),
      [qos],
    );
  }
});

conforms('replacing a subscription loses no message', { v311: '3.8.4-3', v5: '3.8.4-4' }, async (t, scene) => {
  const client = await scene.subscriber('client', 'x');
  const publisher = await scene.connect('publisher');
  const sent = numbered(10);
  for (const text of sent) await Promise.all([client.subscribe('x', 1 + (text % 2)), publisher.publish('x', text)]);
  await publisher.publish('x', MARKER);
  t.deepEqual(texts(await client.receiveUntilMarker()), sent);
});

conforms(
  'overlapping subscriptions give one copy, at the highest QoS',
  { v311: '3.3.5-1', v5: '3.3.4-2' },
  async (t, { connect }) => {
    const client = await connect('client');
    await client.ask(client.subscribePacket(['a/#', 0], ['a/+', 2], ['a/b', 1]), 'suback');
    const publisher = await connect('publisher');
    for (const text of ['once', MARKER]) await publisher.publish('a/b', text, { qos: 2 });
    t.deepEqual(
      (await client.receiveUntilMarker()).map(({ qos }) => qos),
      [2],
    );
  },
);

conforms(
  'every subscriber gets its copy, the publisher too',
  { v311: '4.5.0-1', v5: '4.5.0-1' },
  async (t, { subscriber }) => {
    const clients = [];
    for (const name of numbered(6)) clients.push(await subscriber(name, 'x', name % 3));
    await clients[0].publish('x', 'for all', { qos: 2 });
    for (const [index, client] of clients.entries())
      t.like(await client.receive(), { text: 'for all', qos: index % 3 });
  },
);

conforms(
  'UNSUBSCRIBE ends the subscriptions it names, and is answered once',
  { v311: '3.10.4-2 3.10.4-4 3.10.4-6', v5: '3.10.4-2 3.10.4-4 3.10.4-6 3.11.3-1 3.11.3-2' },
  async (t, { connect, version }) => {
    const client = await connect('client');
    await client.ask(client.subscribePacket(['a', 1], ['b/+', 1], ['c', 1]), 'suback');
    const { granted } = await client.unsubscribe('a', 'never', 'b/+', 'a');
    t.deepEqual(granted, version === 5 ? [0, 0x11, 0, 0x11] : undefined);
    const publisher = await connect('publisher');
    for (const name of ['a', 'b/1']) await publisher.publish(name, '');
    await publisher.publish('c', MARKER);
    t.deepEqual([await client.receiveUntilMarker(), await client.rest()], [[], []]);
  },
);

conforms(
  'UNSUBSCRIBE compares filters literally, and is answered when none is equal',
  { v311: '3.10.4-1 3.10.4-5', v5: '3.10.4-1 3.10.4-5' },
  async (t, { connect }) => {
    const client = await connect('client');
    await client.ask(client.subscribePacket(['a/b', 1], ['c/+', 1]), 'suback');
    await client.unsubscribe('a/+', '#', 'A/b', 'a/b/', 'c/d');
    const publisher = await connect('publisher');
    for (const name of ['a/b', 'c/d']) await publisher.publish(name, '');
    t.deepEqual(names(await client.receiveMany(2)), ['a/b', 'c/d']);
  },
);

conforms(
  "UNSUBSCRIBE leaves other filters and other clients' alone",
  { v311: '3.10.4-1', v5: '3.10.4-1' },
  async (t, { connect, subscriber }) => {
    const client = await subscriber('client', 'a/b', 2);
    await client.subscribe('a/+', 1);
    const neighbour = await connect('neighbour', { broker: client.broker });
    await neighbour.subscribe('a/b', 2);
    await client.unsubscribe('a/b');
    await (await connect('publisher')).publish('a/b', '', { qos: 2 });
    t.deepEqual([(await client.receive()).qos, (await neighbour.receive()).qos], [1, 2]);
  },
);

conforms(
  'a delivery that has begun is finished after UNSUBSCRIBE',
  { v311: '3.10.4-3', v5: '3.10.4-3' },
  async (t, { connect }) => {
    const client = await connect('client', PERSISTENT);
    await client.subscribe('x', 2);
    const publisher = await connect('publisher');
    await publisher.publish('x', 'begun', { qos: 2 });
    const { messageId } = await client.message();
    await client.unsubscribe('x');
    await client.disconnect();
    const back = await connect('client', PERSISTENT);
    t.like(await back.receive(), { text: 'begun', messageId, dup: true });
    await back.subscribe('y', 2);
    await publisher.publish('x', 'too late', { qos: 2 });
    await publisher.publish('y', MARKER, { qos: 2 });
    t.deepEqual(await back.receiveUntilMarker(), []);
  },
);

conforms(
  'requests that do not wait for their answers take effect in order',
  { v311: '3.8.4-1 3.10.4-4', v5: '3.8.4-1 3.10.4-4' },
  async (t, { connect, topic }) => {
    const client = await connect('client');
    const unsubscribe = (name, messageId) => ({ cmd: 'unsubscribe', messageId, unsubscriptions: [topic(name)] });
    client.send(
      client.subscribePacket(['a', 1]),
      unsubscribe('a', 8),
      unsubscribe('b', 9),
      client.subscribePacket(['b', 1]),
    );
    await client.take(4);
    const publisher = await connect('publisher');
    await publisher.publish('a', '');
    await publisher.publish('b', MARKER);
    t.deepEqual(await client.receiveUntilMarker(), []);
  },
);
