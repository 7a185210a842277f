import { MARKER, numbered, texts } from '../client.ts';
import { bytes } from '../notation.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

/** A persistent subscriber that holds one message of that QoS, unacknowledged. */
async function holding(connect, qos) {
  const client = await connect('client', PERSISTENT);
  await client.subscribe('x', qos);
  const publisher = await connect('publisher');
  await publisher.publish('x', 'held', { qos });
  return { client, publisher, message: await client.message() };
}

for (const granted of [0, 1, 2]) {
  conforms(
    `a subscription at QoS ${granted} gets each message at the lower of the two QoS`,
    { v31: '', v311: '3.8.4-6 4.3.1-1 4.3.2-1 4.3.3-1', v5: '3.8.4-8 4.3.1-1 4.3.2-2 4.3.3-2 4.3.3-4' },
    async (t, { connect, subscriber }) => {
      const client = await subscriber('client', 'x', granted);
      const publisher = await connect('publisher');
      for (const qos of [0, 1, 2]) {
        await publisher.publish('x', `${qos}`, { qos });
        t.like(await client.receive(), { name: 'x', text: `${qos}`, qos: Math.min(qos, granted), dup: false });
      }
      t.deepEqual(await client.rest(), []);
    },
  );
}

conforms(
  'each QoS gets its own answer, with the packet id',
  { v311: '3.3.4-1 2.3.1-6 4.3.2-2 4.3.3-2', v5: '3.3.4-1 2.2.1-5 4.3.2-4 4.3.3-8 4.3.3-11' },
  async (t, { connect, subscriber, version }) => {
    await subscriber('subscriber', 'x', 2);
    const client = await connect('client');
    const success = version === 5 ? { reasonCode: 0 } : { length: 2 };
    client.send(client.publishPacket('x', '', { qos: 0 }), client.publishPacket('x', '', { messageId: 65_535 }));
    t.like(await client.next(), { cmd: 'puback', messageId: 65_535, ...success });
    client.send(client.publishPacket('x', '', { qos: 2, messageId: 256 }));
    t.like(await client.next(), { cmd: 'pubrec', messageId: 256, ...success });
    client.send({ cmd: 'pubrel', messageId: 256 });
    t.like(await client.next(), { cmd: 'pubcomp', messageId: 256, ...success });
    t.deepEqual(await client.rest(), []);
  },
);

conforms('a publisher is told when nobody subscribes', { v5: '3.4.2-1 3.5.2-1' }, async (t, { connect }) => {
  const client = await connect('client');
  // No wildcard of another case reaches under a `$`.
  for (const qos of [1, 2]) t.is((await client.publish('$unheard/x', '', { qos })).reasonCode, 0x10);
});

for (const [qos, citations] of [
  [1, { v311: '4.3.2-2 3.3.1-3', v5: '4.3.2-5 3.3.1-3' }],
  [2, { v311: '4.3.3-2 3.3.1-3', v5: '4.3.3-12 3.3.1-3' }],
]) {
  conforms(`a finished packet id of QoS ${qos} is free, and DUP is not passed on`, citations, async (t, scene) => {
    const client = await scene.subscriber('client', 'x', qos);
    const publisher = await scene.connect('publisher');
    for (const dup of [false, true]) {
      await publisher.publish('x', 'same', { qos, messageId: 9, dup });
      t.like(await client.receive(), { text: 'same', dup: false });
    }
  });
}

conforms('a repeated QoS 2 message is delivered once', { v311: '4.3.3-2', v5: '4.3.3-10' }, async (t, scene) => {
  const client = await scene.subscriber('client', 'x', 2);
  const publisher = await scene.connect('publisher');
  const packet = publisher.publishPacket('x', 'once', { qos: 2 });
  for (const dup of [false, true, true]) await publisher.ask({ ...packet, dup }, 'pubrec');
  await publisher.release(packet);
  await publisher.publish('x', MARKER, { qos: 2 });
  t.deepEqual(texts(await client.receiveUntilMarker()), ['once']);
});

conforms(
  'a QoS 2 message that is repeated after a reconnect is delivered once',
  { v311: '4.3.3-2 3.1.2-4', v5: '4.3.3-10 3.1.2-5' },
  async (t, { connect, subscriber }) => {
    const client = await subscriber('client', 'x', 2);
    const publisher = await connect('publisher', PERSISTENT);
    const packet = publisher.publishPacket('x', 'once', { qos: 2 });
    await publisher.ask(packet, 'pubrec');
    await publisher.hangUp();
    const back = await connect('publisher', PERSISTENT);
    await back.ask({ ...packet, dup: true }, 'pubrec');
    t.falsy((await back.release(packet)).reasonCode);
    await back.publish('x', MARKER, { qos: 2 });
    t.deepEqual(texts(await client.receiveUntilMarker()), ['once']);
  },
);

conforms('a clean start frees the packet ids of QoS 2', { v311: '3.1.2-6', v5: '3.1.2-4' }, async (t, scene) => {
  const client = await scene.subscriber('client', 'x', 2);
  const publisher = await scene.connect('publisher', PERSISTENT);
  await publisher.ask(publisher.publishPacket('y', 'old', { qos: 2, messageId: 9 }), 'pubrec');
  await (await scene.connect('publisher')).publish('x', 'new', { qos: 2, messageId: 9 });
  t.is((await client.receive()).text, 'new');
});

conforms(
  'PUBREL of an unknown id is answered',
  { v311: '4.3.3-2', v5: '4.3.3-11 3.7.2-1' },
  async (t, { connect, version }) => {
    const client = await connect('client');
    t.is((await client.release({ messageId: 9 })).reasonCode, version === 5 ? 0x92 : undefined);
  },
);

conforms('the id of a refused QoS 2 message is free', { v5: '4.3.3-9' }, async (t, { connect, subscriber }) => {
  const client = await subscriber('client', 'x', 2);
  const publisher = await connect('publisher');
  t.true((await publisher.publish('$SYS/x', 'refused', { qos: 2, messageId: 9 })).reasonCode >= 0x80);
  await publisher.publish('x', 'new', { qos: 2, messageId: 9 });
  t.is((await client.receive()).text, 'new');
});

conforms(
  'messages in flight have different packet ids',
  { v311: '2.3.1-4 4.3.2-1 4.3.3-1', v5: '2.2.1-4 4.3.2-1 4.3.3-1' },
  async (t, { connect, subscriber }) => {
    const client = await subscriber('client', 'x', 2);
    const publisher = await connect('publisher');
    for (const text of numbered(10)) await publisher.publish('x', text, { qos: 1 + (text % 2) });
    t.is(new Set((await client.messages(10)).map(({ messageId }) => messageId)).size, 10);
  },
);

conforms(
  "a client's packet ids and the broker's are independent",
  { v311: '2.3.1', v5: '2.2.1' },
  async (t, { connect }) => {
    const { client, message } = await holding(connect, 2);
    await client.publish('x', 'same id', { qos: 2, messageId: message.messageId });
    await client.acknowledge(message);
    t.is((await client.receive()).text, 'same id');
  },
);

for (const [qos, citations] of [
  [1, { v31: '', v311: '4.4.0-1 3.3.1-1 4.3.2-1', v5: '4.4.0-1 3.3.1-1 4.3.2-3' }],
  [2, { v31: '', v311: '4.4.0-1 3.3.1-1 4.3.3-1', v5: '4.4.0-1 3.3.1-1 4.3.3-3' }],
]) {
  conforms(`QoS ${qos} is sent again on each reconnect until it is acknowledged`, citations, async (t, { connect }) => {
    const { client, publisher, message } = await holding(connect, qos);
    const again = { name: 'x', text: 'held', qos, messageId: message.messageId, dup: true };
    await client.hangUp();
    const second = await connect('client', PERSISTENT);
    t.like(await second.message(), again);
    await second.disconnect();
    const third = await connect('client', PERSISTENT);
    t.like(await third.receive(), again);
    await third.disconnect();
    const fourth = await connect('client', PERSISTENT);
    await publisher.publish('x', MARKER, { qos });
    t.deepEqual([await fourth.receiveUntilMarker(), await fourth.rest()], [[], []]);
  });

  conforms(
    `QoS ${qos} that the client refuses is not sent again`,
    { v5: '4.4.0-2 4.3.3-4' },
    async (t, { connect }) => {
      const { client, publisher, message } = await holding(connect, qos);
      client.send({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId: message.messageId, reasonCode: 0x80 });
      t.deepEqual(await client.rest(), []);
      await client.disconnect();
      const back = await connect('client', PERSISTENT);
      await publisher.publish('x', MARKER, { qos });
      t.deepEqual([await back.receiveUntilMarker(), await back.rest()], [[], []]);
    },
  );
}

conforms(
  'after PUBREC, a reconnect brings PUBREL and not the message',
  { v311: '4.4.0-1 4.3.3-1', v5: '4.4.0-1 4.3.3-5 4.3.3-6' },
  async (t, { connect }) => {
    const { client, publisher, message } = await holding(connect, 2);
    const { messageId } = message;
    await client.ask({ cmd: 'pubrec', messageId }, 'pubrel');
    await client.hangUp();
    const back = await connect('client', PERSISTENT);
    t.like(await back.next(), { cmd: 'pubrel', messageId });
    back.send({ cmd: 'pubcomp', messageId });
    await publisher.publish('x', MARKER, { qos: 2 });
    t.deepEqual(await back.receiveUntilMarker(), []);
  },
);

conforms(
  'a queued message that was never sent has no DUP',
  { v311: '3.3.1-3 4.3.2-1', v5: '3.3.1-3 4.3.2-2' },
  async (t, { connect }) => {
    const { client, publisher } = await holding(connect, 1);
    await client.disconnect();
    await publisher.publish('x', 'queued');
    t.like(await (await connect('client', PERSISTENT)).messages(2), [
      { text: 'held', dup: true },
      { text: 'queued', dup: false },
    ]);
  },
);

conforms('only what is unacknowledged is sent again', { v311: '4.4.0-1', v5: '4.4.0-1' }, async (t, { connect }) => {
  const { client, publisher } = await holding(connect, 1);
  for (const text of ['acknowledged', 'held too']) await publisher.publish('x', text);
  await client.receive();
  await client.message();
  await client.disconnect();
  await publisher.publish('x', MARKER);
  t.deepEqual(texts(await (await connect('client', PERSISTENT)).receiveUntilMarker()), ['held', 'held too']);
});

for (const [qos, cmd, citations] of [
  [1, 'pubrec', { v311: '4.3.2-1', v5: '4.3.2-3' }],
  [1, 'pubcomp', { v311: '4.3.2-1', v5: '4.3.2-3' }],
  [2, 'puback', { v311: '4.3.3-1', v5: '4.3.3-3' }],
  [2, 'pubcomp', { v311: '4.3.3-1', v5: '4.3.3-3' }],
]) {
  conforms(`${cmd.toUpperCase()} is no answer to a PUBLISH of QoS ${qos}`, citations, async (t, { connect }) => {
    const { client, publisher, message } = await holding(connect, qos);
    client.send({ cmd, messageId: message.messageId });
    await client.disconnect();
    await publisher.publish('x', MARKER, { qos });
    t.deepEqual(texts(await (await connect('client', PERSISTENT)).receiveUntilMarker()), ['held']);
  });
}

for (const [form, rest] of Object.entries({
  'a reason code alone': '00',
  'empty properties': '00 {}',
  'a reason string and a user property': '00 {1f "fine" 26 "a" "1"}',
})) {
  conforms(`acknowledgements may have ${form}`, { v5: '3.4.2 3.5.2 3.6.2 3.7.2' }, async (t, { connect }) => {
    const client = await connect('client', { properties: { receiveMaximum: 1 } });
    const answer = (type, { messageId }) =>
      client.send(bytes(`${type} (${messageId.toString(16).padStart(4, '0')} ${rest})`));
    await client.subscribe('x', 2);
    await client.publish('x', 'one');
    answer('40', await client.message());
    answer('62', await client.ask(client.publishPacket('x', 'two', { qos: 2 }), 'pubrec'));
    await client.next('pubcomp');
    answer('50', await client.message());
    answer('70', await client.next('pubrel'));
    await client.publish('x', 'three');
    t.is((await client.receive()).text, 'three');
  });
}

conforms('a payload is any bytes, of any length', { v311: '3.3.3 2.2.3', v5: '3.3.3 1.5.5' }, async (t, scene) => {
  const client = await scene.subscriber('client', 'x');
  const publisher = await scene.connect('publisher');
  const headBytes = 2 + scene.topic('x').length + 2 + (scene.version === 5 ? 1 : 0);
  const everyByte = Buffer.from(numbered(256).map(Number));
  // On both sides of each step in the encoding of Remaining Length.
  for (const length of [headBytes, 2 ** 7 - 1, 2 ** 7, 2 ** 14 - 1, 2 ** 14, 2 ** 21 - 1, 2 ** 21]) {
    const payload = Buffer.alloc(length - headBytes, everyByte);
    await publisher.publish('x', payload);
    t.true((await client.receive()).payload.equals(payload), `a packet of ${length} bytes`);
  }
});
