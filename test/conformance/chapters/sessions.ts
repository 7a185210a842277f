import { MARKER, texts } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

for (const leave of ['disconnect', 'hangUp']) {
  conforms(
    `a session keeps its subscriptions and queues messages after ${leave === 'hangUp' ? 'a break' : 'DISCONNECT'}`,
    { v311: '3.1.2-4 3.1.2-5 3.2.2-2 3.2.2-3 4.1.0-1 4.5.0-1', v5: '3.1.2-5 3.1.2-6 3.1.2-23 3.2.2-3 4.5.0-1' },
    async (t, { connect }) => {
      const client = await connect('client', PERSISTENT);
      t.false(client.connack.sessionPresent);
      await client.subscribe('x/#', 2);
      await client[leave]();
      const publisher = await connect('publisher');
      for (const qos of [1, 2]) await publisher.publish(`x/${qos}`, 'queued', { qos });
      const back = await connect('client', PERSISTENT);
      t.true(back.connack.sessionPresent);
      const queued = (await back.receiveMany(2)).sort((a, b) => a.qos - b.qos);
      t.like(queued, [
        { name: 'x/1', qos: 1 },
        { name: 'x/2', qos: 2 },
      ]);
      await publisher.publish('x', 'live');
      t.is((await back.receive()).text, 'live');
    },
  );
}

conforms(
  'a session without subscriptions is present too',
  { v311: '3.2.2-2', v5: '3.2.2-3' },
  async (t, { connect }) => {
    await (await connect('client', PERSISTENT)).disconnect();
    t.true((await connect('client', PERSISTENT)).connack.sessionPresent);
  },
);

conforms(
  'a clean start discards the subscriptions and the queue',
  { v311: '3.1.2-6 3.1.4-3 3.2.2-1', v5: '3.1.2-4 3.1.4-4 3.2.2-2' },
  async (t, { connect }) => {
    const client = await connect('client', PERSISTENT);
    await client.subscribe('old');
    await client.disconnect();
    const publisher = await connect('publisher');
    await publisher.publish('old', 'queued');
    const fresh = await connect('client');
    t.false(fresh.connack.sessionPresent);
    await fresh.subscribe('new');
    await publisher.publish('old', 'live');
    await publisher.publish('new', MARKER);
    t.deepEqual(await fresh.receiveUntilMarker(), []);
    await fresh.disconnect();
    t.false((await connect('client', PERSISTENT)).connack.sessionPresent);
  },
);

conforms(
  'a session that was discarded does not come back',
  { v311: '3.1.2-6', v5: '3.1.2-4' },
  async (t, { connect }) => {
    await (await connect('client', PERSISTENT)).disconnect();
    await (await connect('client')).disconnect();
    t.false((await connect('client', PERSISTENT)).connack.sessionPresent);
  },
);

conforms('a clean session is not resumed by a takeover', { v311: '3.1.2-6' }, async (t, { connect, subscriber }) => {
  await subscriber('client', 'old');
  const second = await connect('client', PERSISTENT);
  t.false(second.connack.sessionPresent);
  await second.subscribe('new');
  const publisher = await connect('publisher');
  await publisher.publish('old', 'for nobody');
  await publisher.publish('new', MARKER);
  t.deepEqual(await second.receiveUntilMarker(), []);
});

conforms(
  'a session that begins with Clean Start can be resumed',
  { v5: '3.1.2-4 3.1.2-23' },
  async (t, { connect }) => {
    for (const filter of ['old', 'new']) {
      const client = await connect('client', { ...PERSISTENT, clean: true });
      await client.subscribe(filter);
      await client.disconnect();
    }
    const publisher = await connect('publisher');
    await publisher.publish('old', 'for nobody');
    await publisher.publish('new', MARKER);
    const back = await connect('client', PERSISTENT);
    t.true(back.connack.sessionPresent);
    t.deepEqual(await back.receiveUntilMarker(), []);
  },
);

conforms('each client id has its own session', { v311: '3.1.3-2', v5: '3.1.3-2' }, async (t, { connect }) => {
  const client = await connect('client', PERSISTENT);
  await client.disconnect();
  t.false((await connect('other', { ...PERSISTENT, broker: client.broker })).connack.sessionPresent);
});

const KINDS = { clean: {}, persistent: PERSISTENT };
for (const [before, firstFields] of Object.entries(KINDS)) {
  for (const [after, secondFields] of Object.entries(KINDS)) {
    conforms(
      `a ${after} connection takes the client id from a ${before} one`,
      { v311: '3.1.4-2', v5: '3.1.4-3' },
      async (t, { connect, version }) => {
        const first = await connect('client', firstFields);
        const second = await connect('client', secondFields);
        t.is((await first.farewell())?.reasonCode, version === 5 ? 0x8e : undefined);
        await second.subscribe('x');
        await (await connect('publisher')).publish('x', 'for the second');
        t.is((await second.receive()).text, 'for the second');
      },
    );
  }
}

conforms(
  'a takeover carries on with the session',
  { v311: '3.1.2-4 3.1.4-2 4.4.0-1', v5: '3.1.2-5 3.1.4-3 4.4.0-1' },
  async (t, { connect }) => {
    const first = await connect('client', PERSISTENT);
    await first.subscribe('x');
    const publisher = await connect('publisher');
    await publisher.publish('x', 'unacknowledged');
    const { messageId } = await first.message();
    const second = await connect('client', PERSISTENT);
    t.true(second.connack.sessionPresent);
    t.like(await second.receive(), { text: 'unacknowledged', messageId, dup: true });
    await publisher.publish('x', MARKER);
    t.deepEqual(await second.receiveUntilMarker(), []);
  },
);

conforms(
  'a session follows its client through many reconnects',
  { v311: '3.1.2-4', v5: '3.1.2-5' },
  async (t, { connect }) => {
    const publisher = await connect('publisher');
    for (let round = 0; round < 4; round++) {
      const client = await connect('client', PERSISTENT);
      const expected = Array.from({ length: round }, (_, index) => `${index} in round ${round - 1}`);
      t.deepEqual(texts(await client.receiveMany(round)), expected);
      await client.subscribe(`${round}`);
      await client.disconnect();
      for (let index = 0; index <= round; index++) await publisher.publish(`${index}`, `${index} in round ${round}`);
    }
  },
);

conforms(
  'a session may be resumed in another version',
  { v311: '3.1.2-4', v5: '3.1.2-5' },
  async (t, { connect, version }) => {
    const client = await connect('client', { ...PERSISTENT, protocolVersion: version === 5 ? 4 : 5 });
    await client.subscribe('x', 1, { id: 7 });
    await client.disconnect();
    await (await connect('publisher')).publish('x', 'queued', { properties: { contentType: 'text/plain' } });
    t.is((await (await connect('client', PERSISTENT)).receive()).text, 'queued');
  },
);
