import { until } from '../../support/wait.ts';
import { MARKER, numbered, texts } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

// 3.1.1 has no shared subscriptions. Skerry gives them to its clients all the same.

const GROUP = '$share/group/x';

/** What the members have had between them, sorted, once there are `count` and a marker has reached each. */
async function gather(publisher, members, count, qos = 1) {
  await until(() => members.flatMap(({ unread }) => unread).length >= count, `${count} messages`);
  for (const member of members) await member.subscribe('end', qos);
  await publisher.publish('end', MARKER, { qos });
  const shares = await Promise.all(members.map((member) => member.receiveUntilMarker()));
  return texts(shares.flat()).sort((a, b) => a - b);
}

/** A group in which `holder` has an unacknowledged message, and `other` has joined since. */
async function groupWithHolder({ connect, subscriber }, qos, fields) {
  const holder = await connect('holder', fields);
  await holder.subscribe(GROUP, qos);
  const publisher = await connect('publisher');
  await publisher.publish('x', 'held', { qos });
  const message = await holder.message();
  return { holder, publisher, message, other: await subscriber('other', GROUP, qos) };
}

for (const qos of [0, 1, 2]) {
  conforms(
    `each message of QoS ${qos} goes to one member`,
    { v311: '', v5: '4.8.2' },
    async (t, { connect, subscriber }) => {
      const members = [];
      for (const name of ['a', 'b', 'c', 'd']) members.push(await subscriber(name, GROUP, qos));
      const publisher = await connect('publisher');
      for (const text of numbered(12)) await publisher.publish('x', text, { qos });
      t.deepEqual(await gather(publisher, members, 12, qos), numbered(12));
    },
  );
}

conforms('members at one broker share the work', { v311: '', v5: '4.8.2' }, async (t, { connect, subscriber }) => {
  const first = await subscriber('first', GROUP);
  const second = await connect('second', { broker: first.broker });
  await second.subscribe(GROUP);
  const publisher = await connect('publisher');
  for (const text of numbered(30)) await publisher.publish('x', text);
  for (const member of [first, second]) t.is((await member.message()).name, 'x');
});

conforms(
  'a group is its name and its filter, and gets its copy beside other groups and plain subscribers',
  { v311: '', v5: '4.8.2' },
  async (t, { connect, subscriber }) => {
    const clients = [];
    for (const filter of [GROUP, '$share/other/x', '$share/group/+', 'x'])
      clients.push(await subscriber(filter, filter));
    const publisher = await connect('publisher');
    for (const text of numbered(4)) await publisher.publish('x', text);
    for (const client of clients) t.deepEqual(texts(await client.receiveMany(4)).sort(), numbered(4));
  },
);

conforms('a client gets a copy for its group and one for its own filter', { v5: '4.8.2 3.3.4-5' }, async (t, scene) => {
  const client = await scene.subscriber('client', GROUP, 1, { id: 1 });
  await client.subscribe('x', 1, { id: 2 });
  await (await scene.connect('publisher')).publish('x', 'twice');
  const copies = await client.receiveMany(2);
  t.deepEqual(copies.map(({ properties }) => properties.subscriptionIdentifier).sort(), [1, 2]);
});

for (const qos of [0, 1]) {
  conforms(
    `a member gets no more than its QoS ${qos}`,
    { v311: '', v5: '4.8.2-3' },
    async (t, { connect, subscriber }) => {
      const member = await subscriber('member', GROUP, qos);
      await (await connect('publisher')).publish('x', '', { qos: 2 });
      t.like(await member.receive(), { name: 'x', qos });
    },
  );
}

conforms('joining a group brings no retained messages', { v311: '', v5: '4.8.2' }, async (t, { connect, replay }) => {
  const [publisher, member] = [await connect('publisher'), await connect('member')];
  await publisher.publish('x', 'kept', { retain: true });
  t.deepEqual(await replay(publisher, member, GROUP), []);
  await publisher.publish('x', 'live', { retain: true });
  t.like(await member.receive(), { text: 'live', retain: false });
});

conforms(
  'a wildcard of a group matches no topic that begins with $',
  { v5: '4.7.2-1' },
  async (t, { connect, prefix }) => {
    const [member, publisher] = [await connect('member'), await connect('publisher')];
    await member.subscribe('', 1, { topic: `$share/group/+/${prefix}/x` });
    await publisher.publish('$own/x', 'hidden');
    await publisher.publish('', MARKER, { topic: `plain/${prefix}/x` });
    t.deepEqual(await member.receiveUntilMarker(), []);
  },
);

for (const [leaving, leave] of Object.entries({
  unsubscribed: (member) => member.unsubscribe(GROUP),
  disconnected: (member) => member.disconnect(),
})) {
  for (const qos of [1, 2]) {
    conforms(
      `QoS ${qos} goes to the rest once a member has ${leaving}`,
      { v311: '', v5: '4.8.2' },
      async (t, scene) => {
        const [gone, staying] = [
          await scene.subscriber('gone', GROUP, qos),
          await scene.subscriber('staying', GROUP, qos),
        ];
        const publisher = await scene.connect('publisher');
        await leave(gone);
        await publisher.burst(
          numbered(6).map((text) => ['x', text]),
          { qos },
        );
        t.deepEqual(await gather(publisher, [staying], 6, qos), numbered(6));
      },
    );
  }
}

conforms('leaving a group takes its whole filter', { v5: '3.10.4-1 4.8.2' }, async (t, { connect, subscriber }) => {
  const member = await subscriber('member', GROUP);
  t.deepEqual((await member.unsubscribe('x', '$share/other/x')).granted, [0x11, 0x11]);
  await (await connect('publisher')).publish('x', 'still a member');
  t.is((await member.receive()).text, 'still a member');
  t.deepEqual((await member.unsubscribe(GROUP)).granted, [0]);
});

conforms(
  'messages wait for a group whose only member is away',
  { v311: '', v5: '4.8.2 4.5.0-1' },
  async (t, { connect }) => {
    const member = await connect('member', PERSISTENT);
    await member.subscribe(GROUP);
    await member.disconnect();
    const publisher = await connect('publisher');
    for (const text of numbered(3)) await publisher.publish('x', text);
    t.deepEqual(texts(await (await connect('member', PERSISTENT)).receiveMany(3)).sort(), numbered(3));
  },
);

for (const [kind, fields] of Object.entries({ clean: {}, persistent: PERSISTENT })) {
  conforms(
    `QoS 1 that a ${kind} member leaves unacknowledged goes to another`,
    { v311: '', v5: '4.8.2' },
    async (t, scene) => {
      const { holder, other } = await groupWithHolder(scene, 1, fields);
      await holder.hangUp();
      t.like(await other.receive(), { name: 'x', text: 'held', qos: 1 });
    },
  );
}

conforms('QoS 2 is finished with the member that it was begun with', { v311: '', v5: '4.8.2-4' }, async (t, scene) => {
  const { holder, publisher, other, message } = await groupWithHolder(scene, 2, PERSISTENT);
  await holder.hangUp();
  const back = await scene.connect('holder', PERSISTENT);
  t.like(await back.receive(), { text: 'held', messageId: message.messageId, dup: true });
  t.deepEqual(await gather(publisher, [other], 0, 2), []);
});

conforms("QoS 2 that was begun ends with its member's session", { v311: '', v5: '4.8.2-5' }, async (t, scene) => {
  const { holder, publisher, other } = await groupWithHolder(scene, 2);
  await holder.hangUp();
  await publisher.publish('x', MARKER, { qos: 2 });
  t.deepEqual(await other.receiveUntilMarker(), []);
});

for (const qos of [1, 2]) {
  conforms(`QoS ${qos} that a member refuses goes to no other`, { v5: '4.8.2-6' }, async (t, scene) => {
    const { holder, publisher, other, message } = await groupWithHolder(scene, qos);
    holder.send({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId: message.messageId, reasonCode: 0x80 });
    await holder.disconnect();
    await publisher.publish('x', MARKER, { qos });
    t.deepEqual(await other.receiveUntilMarker(), []);
  });
}
