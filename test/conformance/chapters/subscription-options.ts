import { MARKER, texts } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

// Retain Handling and Retain As Published are with the retained messages.

const identifiers = ({ properties }) => [properties?.subscriptionIdentifier ?? []].flat().sort((a, b) => a - b);

for (const qos of [0, 1]) {
  conforms(
    `No Local holds back a client's own messages of QoS ${qos}`,
    { v5: '3.8.3-3' },
    async (t, { subscriber }) => {
      const client = await subscriber('client', 'x', qos, { nl: true });
      const other = await subscriber('other', 'x', qos);
      await client.publish('x', 'own', { qos });
      t.is((await other.receive()).text, 'own');
      await other.publish('x', MARKER, { qos });
      t.deepEqual(await client.receiveUntilMarker(), []);
    },
  );
}

conforms('No Local concerns its own subscription only', { v5: '3.8.3-3 3.3.4-4' }, async (t, { subscriber }) => {
  const client = await subscriber('client', 'a/+', 2, { nl: true, id: 1 });
  await client.subscribe('a/b', 1, { id: 2 });
  await client.publish('a/b', 'own', { qos: 2 });
  const message = await client.receive();
  t.deepEqual([message.qos, identifiers(message)], [1, [2]]);
});

conforms("No Local holds back a client's own will", { v5: '3.8.3-3' }, async (t, { connect, subscriber }) => {
  const watcher = await subscriber('watcher', 'x');
  const client = await connect('client', { ...PERSISTENT, will: { topic: 'x', payload: 'own', qos: 1 } });
  await client.subscribe('x', 1, { nl: true });
  await client.hangUp();
  await watcher.receive();
  await watcher.publish('x', MARKER);
  t.deepEqual(texts(await (await connect('client', PERSISTENT)).receiveUntilMarker()), []);
});

conforms('a subscription identifier comes with each message', { v5: '3.3.4-3 3.8.2.1.2' }, async (t, { connect }) => {
  const [client, publisher] = [await connect('client'), await connect('publisher')];
  for (const id of [1, 128, 268_435_455]) {
    await client.subscribe(`${id}`, 1, { id });
    for (const qos of [0, 1]) {
      await publisher.publish(`${id}`, '', { qos, properties: { contentType: 'kept' } });
      t.like((await client.receive()).properties, { subscriptionIdentifier: id, contentType: 'kept' });
    }
  }
});

conforms(
  'the one copy has the identifiers of all that match',
  { v5: '3.3.4-2 3.3.4-3 3.3.4-4' },
  async (t, { connect }) => {
    const client = await connect('client');
    await client.subscribe('a/#', 0, { id: 1 });
    await client.subscribe('a/+', 1, { id: 300 });
    await client.subscribe('+/b', 0);
    await client.subscribe('a/c', 1, { id: 4 });
    const publisher = await connect('publisher');
    for (const text of ['once', MARKER]) await publisher.publish('a/b', text);
    const messages = await client.receiveUntilMarker();
    t.deepEqual(messages.map(identifiers), [[1, 300]]);
    t.is(messages[0].qos, 1);
  },
);

conforms('an identifier holds for all filters of its SUBSCRIBE', { v5: '3.8.2.1.2' }, async (t, { connect }) => {
  const client = await connect('client');
  await client.ask(
    { ...client.subscribePacket(['a', 1], ['b', 1]), properties: { subscriptionIdentifier: 5 } },
    'suback',
  );
  const publisher = await connect('publisher');
  for (const name of ['a', 'b']) await publisher.publish(name, '');
  t.deepEqual((await client.receiveMany(2)).map(identifiers), [[5], [5]]);
});

conforms('each client gets its own identifier', { v5: '3.3.4-3' }, async (t, { connect, subscriber }) => {
  const clients = [await subscriber('first', 'x', 1, { id: 1 })];
  for (const id of [2, undefined]) {
    clients.push(await connect(`${id}`, { broker: clients[0].broker }));
    await clients.at(-1).subscribe('x', 1, { id });
  }
  await (await connect('publisher')).publish('x', '');
  t.deepEqual((await Promise.all(clients.map((client) => client.receive()))).map(identifiers), [[1], [2], []]);
});

conforms('subscribing again replaces the identifier and the options', { v5: '3.8.4-3' }, async (t, { subscriber }) => {
  const client = await subscriber('client', 'x', 1, { id: 1, nl: true, rap: true });
  for (const id of [2, undefined]) {
    await client.subscribe('x', 1, { id, rh: 2 });
    await client.publish('x', 'own', { retain: true });
    const message = await client.receive();
    t.deepEqual([message.retain, identifiers(message)], [false, id ? [id] : []]);
  }
});

conforms(
  'a retained message has the identifier of its subscription',
  { v5: '3.3.4-3' },
  async (t, { connect, replay }) => {
    const publisher = await connect('publisher');
    await publisher.publish('x', 'kept', { retain: true });
    t.deepEqual((await replay(publisher, await connect('client'), 'x', 1, { id: 6 })).map(identifiers), [[6]]);
  },
);

conforms(
  'identifiers and options are part of the session',
  { v5: '3.1.2-5 3.3.4-3 3.8.3-3 3.3.1-13' },
  async (t, { connect }) => {
    const client = await connect('client', PERSISTENT);
    await client.subscribe('x', 1, { id: 7, nl: true, rap: true });
    const publisher = await connect('publisher');
    await publisher.publish('x', 'resent', { retain: true });
    await client.message();
    await client.disconnect();
    await publisher.publish('x', 'queued', { retain: true });
    const back = await connect('client', PERSISTENT);
    await back.publish('x', 'own');
    await publisher.publish('x', 'live', { retain: true });
    await publisher.publish('x', MARKER);
    const messages = await back.receiveUntilMarker();
    t.deepEqual(texts(messages), ['resent', 'queued', 'live']);
    for (const message of messages) t.like(message, { retain: true, properties: { subscriptionIdentifier: 7 } });
  },
);
