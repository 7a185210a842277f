import { MARKER, names } from '../client.ts';
import { bytes } from '../notation.ts';
import { conforms, conformsAlone } from '../suite.ts';

const TOPICS = ['a', 'a/', 'a/b', 'a/b/c', 'a//c', 'A/b', 'ab', 'b/b', '/a', 'a b', 'a/$b'];
const MATCHES = {
  a: ['a'],
  'a/': ['a/'],
  'a/b': ['a/b'],
  'a b': ['a b'],
  '+': ['a', 'ab', 'a b'],
  '/+': ['/a'],
  'a/+': ['a/', 'a/b', 'a/$b'],
  '+/b': ['a/b', 'A/b', 'b/b'],
  '+/+': ['a/', 'a/b', 'A/b', 'b/b', '/a', 'a/$b'],
  'a/+/c': ['a/b/c', 'a//c'],
  'a/#': ['a', 'a/', 'a/b', 'a/b/c', 'a//c', 'a/$b'],
  'a/+/#': ['a/', 'a/b', 'a/b/c', 'a//c', 'a/$b'],
  '#': TOPICS,
};

for (const [filter, expected] of Object.entries(MATCHES)) {
  conforms(
    `the filter "${filter}" matches the same topics, live and retained`,
    { v311: '3.3.2-3 3.3.1-6 4.7.1', v5: '3.3.2-3 3.3.1-9 4.7.1' },
    async (t, { connect, subscriber, replay }) => {
      const matched = (messages) => names(messages).map((name) => name.slice('x/'.length));
      const client = await subscriber('client', `x/${filter}`);
      await client.subscribe('end');
      const publisher = await connect('publisher');
      await publisher.burst(
        TOPICS.map((name) => [`x/${name}`, name]),
        { retain: true },
      );
      await publisher.publish('end', MARKER);
      t.deepEqual(matched(await client.receiveUntilMarker()), expected);
      t.deepEqual(matched(await replay(publisher, await connect('late'), `x/${filter}`)).sort(), expected.toSorted());
    },
  );
}

conforms(
  'topics are compared byte for byte, and any character is allowed',
  { v311: '4.7.3-4 1.5.3-3', v5: '4.7.3-4 1.5.4-3' },
  async (t, { connect }) => {
    const wanted = ['\u00e9', '\ufeffa', '\ufffd', '\u{2a6d4}', '%_*'];
    const lookalikes = ['e\u0301', '\u00c9', 'a', '?', 'xyz'];
    const client = await connect('client');
    await client.ask(client.subscribePacket(...wanted.map((name) => [name, 1])), 'suback');
    const publisher = await connect('publisher');
    for (const name of [...lookalikes, ...wanted]) await publisher.publish(name, '');
    t.deepEqual(names(await client.receiveMany(wanted.length)), wanted);
  },
);

conforms(
  'a byte order mark that begins a topic is part of it',
  { v311: '1.5.3-3', v5: '1.5.4-3' },
  async (t, { connect, prefix }) => {
    const [client, publisher] = [await connect('client'), await connect('publisher')];
    const topic = `\ufeff${prefix}`;
    await client.subscribe('', 1, { topic });
    for (const sent of [prefix, topic]) await publisher.publish('', sent, { topic: sent });
    t.like(await client.receive(), { topic, text: topic });
  },
);

conforms('a topic and a filter may have 65,535 bytes', { v311: '4.7.3-3', v5: '4.7.3-3' }, async (t, scene) => {
  const name = 'x'.repeat(65_535 - scene.topic('').length);
  const client = await scene.subscriber('client', name);
  await (await scene.connect('publisher')).publish(name, 'long');
  t.true((await client.receive()).name === name);
});

conforms('a topic and a filter may have 256 levels', { v311: '', v5: '' }, async (t, { connect, subscriber }) => {
  const client = await subscriber('client', `${'+/'.repeat(254)}+`);
  await (await connect('publisher')).publish(`${'x/'.repeat(254)}x`, 'deep');
  t.is((await client.receive()).text, 'deep');
});

conforms('a topic or a filter of 257 levels is refused', { v5: '3.4.2-1 3.9.3-2' }, async (t, { connect }) => {
  const client = await connect('client');
  const name = `${'x/'.repeat(255)}x`;
  t.is(await client.subscribe(name), 0x8f);
  client.send(client.publishPacket(name, ''));
  t.is((await client.next()).reasonCode, 0x90);
});

for (const [filter, citations] of [
  ['', { v311: '4.7.3-1', v5: '4.7.3-1' }],
  ['a/#/b', { v311: '4.7.1-2', v5: '4.7.1-1' }],
  ['a#', { v311: '4.7.1-2', v5: '4.7.1-1' }],
  ['a/#/', { v311: '4.7.1-2', v5: '4.7.1-1' }],
  ['a+', { v311: '4.7.1-3', v5: '4.7.1-2' }],
  ['a/+b/c', { v311: '4.7.1-3', v5: '4.7.1-2' }],
  ['$share//a', { v311: '', v5: '4.8.2-1' }],
  ['$share/group', { v311: '', v5: '4.8.2-2' }],
  ['$share/group/', { v311: '', v5: '4.8.2-2' }],
  ['$share/+/a', { v311: '', v5: '4.8.2-2' }],
  ['$share/gro#up/a', { v311: '', v5: '4.8.2-2' }],
  ['$share/group/a/#/b', { v311: '', v5: '4.8.2-2' }],
]) {
  conforms(`the filter "${filter}" is refused`, citations, async (t, { connect, version }) => {
    const client = await connect('client');
    client.send(bytes(`82 (0001 {} "${filter}" 01)`, version));
    t.deepEqual((await client.next('suback')).granted, [version === 5 ? 0x8f : 0x80]);
  });
}

conformsAlone(
  'a filter that begins with a wildcard matches no topic that begins with $',
  { v311: '4.7.2-1', v5: '4.7.2-1' },
  async (t, { connect, prefix }) => {
    const publisher = await connect('publisher');
    await publisher.publish('$own/x', 'retained', { retain: true });
    for (const [index, topic] of ['#', `+/${prefix}/x`].entries()) {
      const client = await connect(`${index}`);
      await client.subscribe('', 1, { topic });
      await publisher.publish('$own/x', 'live');
      await publisher.publish('', MARKER, { topic: `plain/${prefix}/x` });
      const heard = await client.receiveUntilMarker();
      await publisher.publish('$end/x', MARKER, { retain: true });
      await client.subscribe('$end/x');
      heard.push(...(await client.receiveUntilMarker()));
      t.deepEqual(
        names(heard).filter((name) => name.startsWith('$')),
        [],
      );
      await client.disconnect();
    }
  },
);

conforms('a topic that begins with $ works like any other', { v311: '4.7.2', v5: '4.7.2' }, async (t, scene) => {
  const client = await scene.subscriber('client', '$own/+');
  const publisher = await scene.connect('publisher');
  await publisher.publish('$own/x', 'kept', { retain: true });
  t.like(await client.receive(), { name: '$own/x', text: 'kept' });
  t.deepEqual(names(await scene.replay(publisher, await scene.connect('late'), '$own/#')), ['$own/x']);
});
