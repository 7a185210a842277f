import { MARKER, texts } from '../client.ts';
import { bytes } from '../notation.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

const WILL = { topic: 'will', payload: 'gone', qos: 1 };
const delayed = (willDelayInterval, payload = WILL.payload) => ({
  ...WILL,
  payload,
  properties: { willDelayInterval },
});

/** The wills that reach the watcher before that of a new client at the same broker as `client`. */
async function willsBeforeMarker({ connect }, watcher, client, delayS = 0) {
  const marker = await connect('marker', { ...PERSISTENT, broker: client.broker, will: delayed(delayS, MARKER) });
  await marker.hangUp();
  return texts(await watcher.receiveUntilMarker());
}

conforms('a will waits for its delay', { v5: '3.1.2-8 3.1.3.2.2' }, async (t, { connect, subscriber }) => {
  const watcher = await subscriber('watcher', 'will');
  const client = await connect('client', { ...PERSISTENT, will: delayed(2) });
  const start = performance.now();
  await client.hangUp();
  t.is((await watcher.receive()).text, 'gone');
  t.true(performance.now() - start > 1900);
  t.true((await connect('client', PERSISTENT)).connack.sessionPresent);
});

conforms('a client that resumes within the delay cancels its will', { v5: '3.1.3-9 3.1.2-8' }, async (t, scene) => {
  const watcher = await scene.subscriber('watcher', 'will');
  const client = await scene.connect('client', { ...PERSISTENT, will: delayed(4) });
  await client.hangUp();
  await (await scene.connect('client', PERSISTENT)).hangUp();
  t.deepEqual(await willsBeforeMarker(scene, watcher, client, 4), []);
});

conforms('a takeover that resumes the session cancels a delayed will', { v5: '3.1.3-9 3.1.4' }, async (t, scene) => {
  const watcher = await scene.subscriber('watcher', 'will');
  const client = await scene.connect('client', { ...PERSISTENT, will: delayed(2) });
  await scene.connect('client', PERSISTENT);
  t.deepEqual(await willsBeforeMarker(scene, watcher, client, 2), []);
});

conforms('DISCONNECT with 0x04 keeps the will and its delay', { v5: '3.1.2-8 3.14.2.1' }, async (t, scene) => {
  const watcher = await scene.subscriber('watcher', 'will');
  const client = await scene.connect('client', { ...PERSISTENT, will: delayed(1) });
  const start = performance.now();
  await client.disconnect({ reasonCode: 0x04 });
  t.is((await watcher.receive()).text, 'gone');
  t.true(performance.now() - start > 900);
});

for (const sessionExpiryInterval of [0, 1]) {
  conforms(
    `a delayed will goes out when its session ends after ${sessionExpiryInterval} s`,
    { v5: '3.1.2-8' },
    async (t, { connect, subscriber }) => {
      const watcher = await subscriber('watcher', 'will');
      await (await connect('client', { properties: { sessionExpiryInterval }, will: delayed(600) })).hangUp();
      t.is((await watcher.receive()).text, 'gone');
    },
  );
}

for (const state of ['connected', 'away']) {
  conforms(`a Clean Start sends the delayed will of a client that is ${state}`, { v5: '3.1.2-8' }, async (t, scene) => {
    const watcher = await scene.subscriber('watcher', 'will');
    const client = await scene.connect('client', { ...PERSISTENT, will: delayed(600) });
    if (state === 'away') await client.hangUp();
    await scene.connect('client');
    t.is((await watcher.receive()).text, 'gone');
  });
}

for (const qos of [0, 1, 2]) {
  conforms(
    `a will of QoS ${qos} is published when the connection breaks`,
    { v31: '', v311: '3.1.2-8 3.1.2-9', v5: '3.1.2-7 3.1.2-8 3.1.2-12' },
    async (t, { connect, subscriber }) => {
      const watcher = await subscriber('watcher', 'will', 2);
      const payload = bytes('00 ff 80');
      (await connect('client', { will: { topic: 'will', payload, qos } })).socket.resetAndDestroy();
      t.like(await watcher.receive(), { name: 'will', payload, qos, retain: false });
    },
  );
}

conforms('a will may be empty', { v311: '3.1.3.3', v5: '3.1.3.4' }, async (t, { connect, subscriber }) => {
  const watcher = await subscriber('watcher', 'will');
  await (await connect('client', { will: { ...WILL, payload: '' } })).hangUp();
  t.like(await watcher.receive(), { name: 'will', text: '' });
});

conforms('DISCONNECT discards the will', { v311: '3.1.2-10 3.14.4-3', v5: '3.1.2-10 3.14.4-3' }, async (t, scene) => {
  const watcher = await scene.subscriber('watcher', 'will');
  const client = await scene.connect('client', { will: WILL });
  t.is(await client.disconnect(), undefined);
  t.deepEqual(await willsBeforeMarker(scene, watcher, client), []);
});

conforms(
  'DISCONNECT counts when the client closes right behind it',
  { v311: '3.14.4-3', v5: '3.14.4-3' },
  async (t, scene) => {
    const watcher = await scene.subscriber('watcher', 'will');
    const client = await scene.connect('client', { ...PERSISTENT, will: WILL });
    client.send(client.publishPacket('will', 'last words'), { cmd: 'disconnect' });
    await client.hangUp();
    t.is((await watcher.receive()).text, 'last words');
    t.deepEqual(await willsBeforeMarker(scene, watcher, client), []);
  },
);

for (const reasonCode of [0x04, 0x80]) {
  conforms(`DISCONNECT with reason ${reasonCode} has the will published`, { v5: '3.1.2-8' }, async (t, scene) => {
    const watcher = await scene.subscriber('watcher', 'will');
    await (await scene.connect('client', { will: WILL })).disconnect({ reasonCode });
    t.is((await watcher.receive()).text, 'gone');
  });
}

for (const [fault, notation, citations] of [
  ['a malformed packet', '36 ("x" 0001 {})', { v311: '3.1.2-8', v5: '3.1.2-8' }],
  ['a malformed DISCONNECT', 'e1 00', { v311: '3.1.2-8 3.14.1-1', v5: '3.1.2-8 3.14.1-1' }],
  ['a DISCONNECT with a body', 'e0 (00)', { v311: '3.1.2-8 3.14.2' }],
  ['a DISCONNECT that prolongs a session of no expiry', 'e0 (00 {11 0000003c})', { v5: '3.1.2-8 3.14.2.2.2' }],
]) {
  conforms(`the will is published after ${fault}`, citations, async (t, { connect, subscriber, version }) => {
    const watcher = await subscriber('watcher', 'will');
    (await connect('client', { will: WILL })).send(bytes(notation, version));
    t.is((await watcher.receive()).text, 'gone');
  });
}

for (const [kind, fields] of Object.entries({ clean: {}, persistent: PERSISTENT })) {
  conforms(
    `the will of a ${kind} session's connection is published when another takes over`,
    { v311: '3.1.2-8 3.1.4-2', v5: '3.1.2-8 3.1.4-3' },
    async (t, { connect, subscriber }) => {
      const watcher = await subscriber('watcher', 'will');
      await connect('client', { ...fields, will: WILL });
      const second = await connect('client', { ...fields, will: { ...WILL, payload: 'gone again' } });
      t.is((await watcher.receive()).text, 'gone');
      await second.hangUp();
      t.is((await watcher.receive()).text, 'gone again');
    },
  );
}

conforms(
  'a will is published once, and does not pass to the next connection',
  { v311: '3.1.2-10 3.1.2-12', v5: '3.1.2-10' },
  async (t, scene) => {
    const watcher = await scene.subscriber('watcher', 'will');
    const client = await scene.connect('client', { ...PERSISTENT, will: WILL });
    await client.hangUp();
    t.is((await watcher.receive()).text, 'gone');
    await (await scene.connect('client', PERSISTENT)).hangUp();
    await (await scene.connect('client')).hangUp();
    t.deepEqual(await willsBeforeMarker(scene, watcher, client), []);
  },
);

for (const [retain, citations] of [
  [true, { v311: '3.1.2-17', v5: '3.1.2-15' }],
  [false, { v311: '3.1.2-16', v5: '3.1.2-14' }],
]) {
  conforms(`a will is ${retain ? 'retained' : 'not retained'} as CONNECT says`, citations, async (t, scene) => {
    const watcher = await scene.subscriber('watcher', 'will');
    const client = await scene.connect('client', { will: { ...WILL, retain } });
    await client.hangUp();
    t.like(await watcher.receive(), { text: 'gone', retain: false });
    const late = await scene.connect('late');
    const neighbour = await scene.connect('neighbour', { broker: client.broker });
    t.deepEqual(texts(await scene.replay(neighbour, late, 'will')), retain ? ['gone'] : []);
  });
}

conforms('a will carries its properties', { v5: '3.1.3.2 3.1.3-10' }, async (t, { connect, subscriber }) => {
  const watcher = await subscriber('watcher', 'will');
  const properties = {
    payloadFormatIndicator: true,
    contentType: 'text/plain',
    responseTopic: 'answers',
    correlationData: bytes('00 ff'),
    userProperties: { z: ['2', '1'], a: '3' },
  };
  const will = { ...WILL, properties: { ...properties, willDelayInterval: 0, messageExpiryInterval: 600 } };
  await (await connect('client', { will })).hangUp();
  const message = await watcher.receive();
  t.like(message.properties, properties);
  t.deepEqual(Object.keys(message.properties.userProperties), ['z', 'a']);
  t.true(message.properties.messageExpiryInterval > 570 && message.properties.messageExpiryInterval <= 600);
});

conforms(
  'a will is queued for a session that is away',
  { v311: '3.1.2-5 3.1.2-8', v5: '4.5.0-1 3.1.2-8' },
  async (t, { connect }) => {
    const watcher = await connect('watcher', PERSISTENT);
    await watcher.subscribe('will');
    await watcher.disconnect();
    await (await connect('client', { will: WILL })).hangUp();
    t.is((await (await connect('watcher', PERSISTENT)).receive()).text, 'gone');
  },
);
