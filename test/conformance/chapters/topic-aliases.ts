import { names, numbered } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

const setting = (topicAlias, fields) => ({ properties: { topicAlias }, ...fields });
const using = (topicAlias, fields) => setting(topicAlias, { topic: '', ...fields });

conforms(
  'a client may use every alias up to the maximum',
  { v5: '3.3.2-12 3.1.2-27' },
  async (t, { connect, subscriber }) => {
    const client = await subscriber('client', '+', 2);
    const publisher = await connect('publisher');
    const aliases = [1, publisher.connack.properties.topicAliasMaximum];
    for (const alias of aliases) await publisher.publish(`${alias}`, '', setting(alias));
    t.deepEqual(names(await client.receiveMany(2)), aliases.map(String));
    for (const qos of [0, 1, 2]) {
      for (const alias of aliases) {
        await publisher.publish('', 'by alias', using(alias, { qos }));
        t.like(await client.receive(), { name: `${alias}`, text: 'by alias', properties: undefined });
      }
    }
  },
);

conforms('an alias may be set to another topic', { v5: '3.3.2.3.4' }, async (t, { connect, subscriber }) => {
  const client = await subscriber('client', '+');
  const publisher = await connect('publisher');
  for (const name of ['a', 'b']) {
    await publisher.publish(name, '', setting(1));
    await publisher.publish('', '', using(1));
  }
  t.deepEqual(names(await client.receiveMany(4)), ['a', 'a', 'b', 'b']);
});

conforms(
  'a message by alias is retained under its topic',
  { v5: '3.3.2.3.4 3.3.1-5' },
  async (t, { connect, replay }) => {
    const publisher = await connect('publisher');
    await publisher.publish('x', 'for nobody', setting(1));
    await publisher.publish('', 'kept', { ...using(1), retain: true });
    t.like(await replay(publisher, await connect('late'), 'x'), [{ name: 'x', text: 'kept', properties: undefined }]);
  },
);

conforms('aliases belong to one connection, and one direction', { v5: '3.3.2.3.4' }, async (t, { connect }) => {
  const client = await connect('client', { properties: { topicAliasMaximum: 1 } });
  await client.subscribe('+');
  const neighbour = await connect('neighbour', { broker: client.broker });
  const heard = [];
  for (const [publisher, name, fields] of [
    [neighbour, 'a', setting(1)],
    [client, 'b', setting(1)],
    [neighbour, '', using(1)],
    [client, '', using(1)],
  ]) {
    await publisher.publish(name, '', fields);
    heard.push(await client.receive());
  }
  t.deepEqual(names(heard), ['a', 'b', 'a', 'b']);
});

for (const [fault, aliasOf, citations] of [
  ['alias 0', () => 0, { v5: '3.3.2-8 3.3.4' }],
  ['an alias past the maximum', (maximum) => maximum + 1, { v5: '3.3.2-9 3.3.4' }],
]) {
  conforms(`${fault} closes the connection`, citations, async (t, { connect }) => {
    const client = await connect('client');
    client.send(client.publishPacket('x', '', setting(aliasOf(client.connack.properties.topicAliasMaximum))));
    t.like(await client.farewell(), { cmd: 'disconnect', reasonCode: 0x94 });
  });
}

conforms("a client's aliases end with its connection", { v5: '3.3.2-7 3.3.4' }, async (t, { connect }) => {
  const client = await connect('client', PERSISTENT);
  await client.publish('x', '', setting(1));
  await client.disconnect();
  const back = await connect('client', PERSISTENT);
  back.send(back.publishPacket('', '', using(1)));
  t.like(await back.farewell(), { cmd: 'disconnect', reasonCode: 0x82 });
});

for (const qos of [0, 1]) {
  conforms(
    `the broker gives aliases at QoS ${qos} while any are free`,
    { v5: '3.1.2-26 3.3.2-11' },
    async (t, { connect }) => {
      const client = await connect('client', { properties: { topicAliasMaximum: 2 } });
      await client.subscribe('+', qos);
      const publisher = await connect('publisher');
      const sent = ['a', 'b', 'a', 'b', ...numbered(4), 'a', 'b', ...numbered(4)];
      for (const name of sent) await publisher.publish(name, '', { qos });
      const messages = await client.receiveMany(sent.length);
      t.deepEqual(names(messages), sent);
      t.like(messages.slice(2, 4), [{ topic: '' }, { topic: '' }]);
    },
  );
}

conforms("the broker's aliases end with the connection", { v5: '3.3.2-7 4.4.0-1' }, async (t, { connect }) => {
  const offering = (topicAliasMaximum) => ({
    clean: false,
    properties: { ...PERSISTENT.properties, topicAliasMaximum },
  });
  const client = await connect('client', offering(5));
  await client.subscribe('x');
  const publisher = await connect('publisher');
  for (const text of ['acknowledged', 'held']) await publisher.publish('x', text);
  await client.receive();
  await client.message();
  await client.disconnect();
  for (const maximum of [5, 0]) {
    const back = await connect('client', offering(maximum));
    t.like(await back.message(), { name: 'x', text: 'held' });
    await back.disconnect();
  }
});

conforms('a message that is too large to send sets no alias', { v5: '3.1.2-25 3.3.2.3.4' }, async (t, { connect }) => {
  const client = await connect('client', { properties: { topicAliasMaximum: 5, maximumPacketSize: 100 } });
  await client.subscribe('x');
  const publisher = await connect('publisher');
  for (const text of ['large'.repeat(30), 'small']) await publisher.publish('x', text);
  t.like(await client.receive(), { name: 'x', text: 'small' });
});
