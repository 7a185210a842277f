import { MARKER, names, numbered, texts } from '../client.ts';
import { bytes } from '../notation.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

const RETAIN = { retain: true };

/** A client that has retained "kept" on the topic `x`. */
async function keeper(connect, fields) {
  const publisher = await connect('publisher');
  await publisher.publish('x', 'kept', { ...RETAIN, ...fields });
  return publisher;
}

for (const qos of [0, 1, 2]) {
  conforms(
    `a retained message of QoS ${qos} reaches later subscribers, flagged and at the lower QoS`,
    { v31: '', v311: '3.3.1-5 3.3.1-6 3.3.1-8 3.8.4-6', v5: '3.3.1-5 3.3.1-9 3.8.4-8' },
    async (t, { connect, replay }) => {
      const publisher = await keeper(connect, { qos });
      await publisher.rest();
      for (const granted of [0, 1, 2]) {
        const client = await connect(`${granted}`);
        await client.subscribe('x', granted);
        t.like(await client.receive(), {
          name: 'x',
          text: 'kept',
          retain: true,
          qos: Math.min(qos, granted),
          dup: false,
        });
        t.deepEqual(await replay(publisher, client, 'nothing'), []);
      }
    },
  );

  conforms(
    `a retained message of QoS ${qos} replaces the one before`,
    { v311: '3.3.1-5 3.3.1-7', v5: '3.3.1-5' },
    async (t, { connect, replay }) => {
      const publisher = await keeper(connect);
      await publisher.publish('x', 'newer', { ...RETAIN, qos });
      t.deepEqual(texts(await replay(publisher, await connect('late'), 'x')), ['newer']);
    },
  );

  conforms(
    `an empty retained message of QoS ${qos} is delivered, and deletes`,
    { v311: '3.3.1-10 3.3.1-11', v5: '3.3.1-6 3.3.1-7' },
    async (t, { connect, subscriber, replay }) => {
      const publisher = await keeper(connect);
      const client = await subscriber('client', 'x');
      t.is((await client.receive()).text, 'kept');
      await publisher.publish('x', '', { ...RETAIN, qos });
      t.like(await client.receive(), { text: '', retain: false });
      t.deepEqual(await replay(publisher, await connect('late'), 'x'), []);
    },
  );
}

conforms(
  "one client replaces another's retained message",
  { v311: '3.3.1-5 3.3.1-6', v5: '3.3.1-5' },
  async (t, { connect, replay }) => {
    const first = await keeper(connect);
    const second = await connect('second');
    await second.publish('x', 'newer', RETAIN);
    for (const client of [await connect('late'), first, second]) {
      t.deepEqual(texts(await replay(second, client, 'x')), ['newer']);
    }
  },
);

conforms(
  "one client deletes another's retained message",
  { v311: '3.3.1-10', v5: '3.3.1-6' },
  async (t, { connect, replay }) => {
    const first = await keeper(connect);
    const second = await connect('second');
    await second.publish('x', '', RETAIN);
    t.deepEqual(await replay(first, await connect('late'), 'x'), []);
  },
);

conforms(
  'a topic can be retained again after a deletion',
  { v311: '3.3.1-5', v5: '3.3.1-5' },
  async (t, { connect, replay }) => {
    const publisher = await keeper(connect);
    for (const text of ['', 'again']) await publisher.publish('x', text, RETAIN);
    t.deepEqual(texts(await replay(publisher, await connect('late'), 'x')), ['again']);
  },
);

conforms(
  'a message without the flag leaves what is retained alone',
  { v311: '3.3.1-12', v5: '3.3.1-8' },
  async (t, { connect, replay }) => {
    const publisher = await keeper(connect);
    for (const name of ['x', 'x/y']) for (const text of ['passing', '']) await publisher.publish(name, text);
    t.deepEqual(texts(await replay(publisher, await connect('late'), 'x/#')), ['kept']);
  },
);

conforms(
  "a retained message outlasts its publisher's session",
  { v311: '3.1.2-7', v5: '4.1' },
  async (t, { connect, subscriber }) => {
    await (await keeper(connect)).disconnect();
    await (await connect('publisher')).disconnect();
    t.is((await (await subscriber('late', 'x')).receive()).text, 'kept');
  },
);

conforms(
  'a subscription that stands gets the message unflagged',
  { v311: '3.3.1-9', v5: '3.3.1-12' },
  async (t, scene) => {
    const client = await scene.subscriber('client', 'x');
    const publisher = await scene.connect('publisher');
    // So that the subscription has looked for retained messages by the time that there is one.
    await scene.replay(publisher, client, 'nothing');
    await publisher.publish('x', 'live', RETAIN);
    await publisher.publish('x', MARKER);
    t.deepEqual(
      (await client.receiveUntilMarker()).map(({ retain }) => retain),
      [false],
    );
  },
);

conforms(
  'a message right after SUBACK comes once, unflagged',
  { v311: '3.3.1-9', v5: '3.3.1-12' },
  async (t, { connect, replay }) => {
    const [client, publisher] = [await connect('client'), await connect('publisher')];
    await client.subscribe('x');
    await publisher.publish('x', 'live', RETAIN);
    t.like(await client.receive(), { text: 'live', retain: false });
    t.deepEqual(await replay(publisher, client, 'nothing'), []);
  },
);

conforms('Retain As Published keeps the flag as it was', { v5: '3.3.1-13' }, async (t, { connect, subscriber }) => {
  const client = await subscriber('client', 'x', 1, { rap: true });
  const neighbour = await connect('neighbour', { broker: client.broker });
  await neighbour.subscribe('x');
  const publisher = await connect('publisher');
  for (const qos of [0, 1]) {
    for (const retain of [true, false]) {
      await publisher.publish('x', `${qos} ${retain}`, { qos, retain });
      t.like(await client.receive(), { text: `${qos} ${retain}`, retain });
      t.like(await neighbour.receive(), { text: `${qos} ${retain}`, retain: false });
    }
  }
});

conforms(
  'subscribing again brings the retained message again',
  { v311: '3.8.4-3', v5: '3.8.4-4 3.3.1-9' },
  async (t, { connect, replay }) => {
    const [publisher, client] = [await keeper(connect), await connect('client')];
    for (let round = 0; round < 2; round++) t.deepEqual(texts(await replay(publisher, client, 'x')), ['kept']);
  },
);

conforms('Retain Handling 1 sends to a new subscription only', { v5: '3.3.1-10' }, async (t, { connect, replay }) => {
  const [publisher, client] = [await keeper(connect), await connect('client')];
  const subscribe = async () => texts(await replay(publisher, client, 'x', 1, { rh: 1 }));
  t.deepEqual([await subscribe(), await subscribe()], [['kept'], []]);
  await client.unsubscribe('x');
  t.deepEqual(await subscribe(), ['kept']);
});

conforms('Retain Handling 2 sends none', { v5: '3.3.1-11' }, async (t, { connect, replay }) => {
  const [publisher, client] = [await keeper(connect), await connect('client')];
  t.deepEqual(await replay(publisher, client, 'x', 1, { rh: 2 }), []);
  await publisher.publish('x', 'live', RETAIN);
  t.is((await client.receive()).text, 'live');
});

conforms(
  'each filter of a SUBSCRIBE brings its retained messages',
  { v311: '3.8.4-4', v5: '3.8.4-5' },
  async (t, { connect }) => {
    const publisher = await keeper(connect);
    await publisher.publish('y', 'kept too', RETAIN);
    const client = await connect('client');
    await client.ask(client.subscribePacket(['x', 1], ['y', 1], ['x/#', 1]), 'suback');
    t.deepEqual(names(await client.receiveMany(3)).sort(), ['x', 'x', 'y']);
  },
);

conforms(
  'a wildcard brings what many clients have retained',
  { v311: '3.3.1-6', v5: '3.3.1-9' },
  async (t, { connect }) => {
    const expected = [];
    for (const name of ['a', 'b', 'c']) {
      const publisher = await connect(name);
      const topics = numbered(15).map((number) => `${name}/${number}`);
      await publisher.burst(
        topics.map((topic) => [topic, topic]),
        RETAIN,
      );
      expected.push(...topics);
    }
    const client = await connect('client', { properties: { receiveMaximum: 4 } });
    await client.subscribe('#');
    t.deepEqual(texts(await client.receiveMany(expected.length)).sort(), expected.sort());
  },
);

conforms(
  'a resumed session gets a retained message again only if it was unacknowledged',
  { v311: '3.3.1-6 3.3.1-8 4.4.0-1', v5: '3.3.1-9 4.4.0-1' },
  async (t, { connect, replay }) => {
    const publisher = await keeper(connect);
    const client = await connect('client', PERSISTENT);
    await client.subscribe('x');
    const { messageId } = await client.message();
    await client.disconnect();
    const second = await connect('client', PERSISTENT);
    t.like(await second.receive(), { text: 'kept', retain: true, dup: true, messageId });
    await second.disconnect();
    t.deepEqual(await replay(publisher, await connect('client', PERSISTENT), 'nothing'), []);
  },
);

conforms('a value never follows a newer one', { v311: '4.6.0-6', v5: '4.6.0-5' }, async (t, { connect, replay }) => {
  const [publisher, client] = [await connect('publisher'), await connect('client')];
  await publisher.publish('x', '0', RETAIN);
  const update = async () => {
    for (let value = 1; value <= 10; value++) await publisher.publish('x', `${value}`, RETAIN);
  };
  await Promise.all([update(), client.subscribe('x')]);
  const values = [];
  while (values.at(-1) !== 10 && values.length < 12) values.push(Number((await client.receive()).text));
  values.push(...texts(await replay(publisher, client, 'nothing')).map(Number));
  t.deepEqual(
    values,
    values.toSorted((a, b) => a - b),
  );
});

conforms(
  'a retained message keeps its properties',
  { v5: '3.3.2-4 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-20' },
  async (t, { connect, subscriber }) => {
    const properties = {
      payloadFormatIndicator: true,
      contentType: 'text/plain',
      responseTopic: 'answers',
      correlationData: bytes('00 ff'),
      userProperties: { a: ['2', '1'] },
    };
    await keeper(connect, { properties });
    t.like((await (await subscriber('late', 'x')).receive()).properties, properties);
  },
);
