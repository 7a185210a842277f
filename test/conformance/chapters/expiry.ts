import { setTimeout as sleep } from 'node:timers/promises';
import { MARKER, texts } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

// Time is the subject here, so these cases sleep. Intervals are whole seconds, and may be rounded either way.

const PAST_ONE_SECOND_MS = 2500;

const lasting = (sessionExpiryInterval) => ({ clean: false, properties: { sessionExpiryInterval } });
const expiring = (messageExpiryInterval, fields) => ({ properties: { messageExpiryInterval }, ...fields });

/** Checks a message that was published with 600 s after `start`, and has waited at least through one sleep. */
function assertCountedDown(t, { properties }, start) {
  const waitedS = 600 - properties.messageExpiryInterval;
  t.true(waitedS >= 1 && waitedS <= (performance.now() - start) / 1000 + 2, `${waitedS} s were taken off`);
}

conforms('a session ends when its interval has passed', { v5: '4.1.0-2' }, async (t, { connect }) => {
  const client = await connect('client', lasting(1));
  await client.subscribe('x');
  await client.disconnect();
  const publisher = await connect('publisher');
  await publisher.publish('x', 'for the old session');
  await sleep(PAST_ONE_SECOND_MS);
  const back = await connect('client', lasting(1));
  t.false(back.connack.sessionPresent);
  await back.subscribe('y');
  await publisher.publish('x', 'for nobody');
  await publisher.publish('y', MARKER);
  t.deepEqual(await back.receiveUntilMarker(), []);
});

conforms('a session does not expire while connected', { v5: '4.1.0-1' }, async (t, { connect }) => {
  const client = await connect('client', lasting(1));
  await client.subscribe('x');
  await sleep(PAST_ONE_SECOND_MS);
  await (await connect('publisher')).publish('x', 'still there');
  t.is((await client.receive()).text, 'still there');
});

conforms('resuming a session stops its countdown', { v5: '4.1.0-1 3.1.2-23' }, async (t, { connect }) => {
  const client = await connect('client', lasting(3));
  await client.subscribe('x');
  await client.disconnect();
  const back = await connect('client', lasting(3));
  await sleep(2000 + PAST_ONE_SECOND_MS);
  await (await connect('publisher')).publish('x', 'still there');
  t.is((await back.receive()).text, 'still there');
});

conforms('DISCONNECT may prolong a session', { v5: '3.14.2.2.2' }, async (t, { connect }) => {
  await (await connect('client', lasting(1))).disconnect({ properties: { sessionExpiryInterval: 300 } });
  await sleep(PAST_ONE_SECOND_MS);
  t.true((await connect('client', PERSISTENT)).connack.sessionPresent);
});

conforms('DISCONNECT may end a session', { v5: '3.14.2.2.2 4.1.0-2' }, async (t, { connect }) => {
  await (await connect('client', PERSISTENT)).disconnect({ properties: { sessionExpiryInterval: 0 } });
  t.false((await connect('client', PERSISTENT)).connack.sessionPresent);
});

conforms(
  'a session without an interval ends with its connection',
  { v5: '3.1.2.11.2 4.1.0-2' },
  async (t, { connect }) => {
    await (await connect('client', { clean: false })).disconnect();
    t.false((await connect('client', PERSISTENT)).connack.sessionPresent);
  },
);

conforms('the interval of the latest CONNECT counts', { v5: '3.1.2.11.2 4.1.0-2' }, async (t, { connect }) => {
  await (await connect('client', PERSISTENT)).disconnect();
  const second = await connect('client', lasting(0));
  t.true(second.connack.sessionPresent);
  await second.disconnect();
  t.false((await connect('client', PERSISTENT)).connack.sessionPresent);
});

conforms('the largest interval keeps a session', { v5: '3.1.2-23' }, async (t, { connect }) => {
  await (await connect('client', lasting(0xffff_ffff))).disconnect();
  await sleep(PAST_ONE_SECOND_MS);
  t.true((await connect('client', PERSISTENT)).connack.sessionPresent);
});

conforms(
  'a queued message is dropped when it expires, and until then its interval counts down',
  { v311: '', v5: '3.3.2-5 3.3.2-6' },
  async (t, { connect, version }) => {
    const client = await connect('client', PERSISTENT);
    await client.subscribe('x');
    await client.disconnect();
    const publisher = await connect('publisher', { protocolVersion: 5 });
    const start = performance.now();
    await publisher.publish('x', 'brief', expiring(1));
    await publisher.publish('x', 'lasting', expiring(600));
    await publisher.publish('x', 'endless');
    await sleep(PAST_ONE_SECOND_MS);
    const messages = await (await connect('client', PERSISTENT)).messages(2);
    t.deepEqual(texts(messages), ['lasting', 'endless']);
    t.is(messages[1].properties?.messageExpiryInterval, undefined);
    if (version === 5) assertCountedDown(t, messages[0], start);
  },
);

conforms('a message expires while it waits for Receive Maximum', { v5: '3.3.2-5 3.3.2-6' }, async (t, { connect }) => {
  const client = await connect('client', { properties: { receiveMaximum: 1 } });
  await client.subscribe('x');
  const publisher = await connect('publisher');
  const start = performance.now();
  await publisher.publish('x', 'first');
  await publisher.publish('x', 'brief', expiring(1));
  await publisher.publish('x', 'lasting', expiring(600));
  await sleep(PAST_ONE_SECOND_MS);
  const [, second] = await client.receiveMany(2);
  t.is(second.text, 'lasting');
  assertCountedDown(t, second, start);
});

conforms('a QoS 2 message that was sent no longer expires', { v5: '4.3.3-7' }, async (t, { connect }) => {
  const client = await connect('client', PERSISTENT);
  await client.subscribe('x', 2);
  await (await connect('publisher')).publish('x', 'begun', expiring(3, { qos: 2 }));
  const { messageId } = await client.message();
  await client.disconnect();
  await sleep(2000 + PAST_ONE_SECOND_MS);
  t.like(await (await connect('client', PERSISTENT)).receive(), { text: 'begun', messageId, dup: true });
});

conforms('the QoS 2 flow of an expired message is finished', { v5: '4.3.3-13' }, async (t, { connect, subscriber }) => {
  await subscriber('subscriber', 'x', 2);
  const publisher = await connect('publisher');
  const packet = publisher.publishPacket('x', 'brief', expiring(1, { qos: 2 }));
  await publisher.ask(packet, 'pubrec');
  await sleep(PAST_ONE_SECOND_MS);
  t.is((await publisher.release(packet)).reasonCode, 0);
});

conforms(
  'a retained message expires, and counts down',
  { v5: '3.3.1.3 3.3.2-5 3.3.2-6' },
  async (t, { connect, replay }) => {
    const publisher = await connect('publisher');
    const start = performance.now();
    await publisher.publish('x/1', 'replaced', { retain: true });
    await publisher.publish('x/1', 'brief', expiring(1, { retain: true }));
    await publisher.publish('x/2', 'lasting', expiring(600, { retain: true }));
    await sleep(PAST_ONE_SECOND_MS);
    const messages = await replay(publisher, await connect('late'), 'x/+');
    t.deepEqual(texts(messages), ['lasting']);
    assertCountedDown(t, messages[0], start);
  },
);

for (const qos of [0, 1]) {
  conforms(`a live message of QoS ${qos} keeps the largest interval`, { v5: '3.3.2-6' }, async (t, scene) => {
    const client = await scene.subscriber('client', 'x');
    await (await scene.connect('publisher')).publish('x', '', expiring(0xffff_ffff, { qos }));
    t.true((await client.receive()).properties.messageExpiryInterval > 0xffff_ffff - 30);
  });
}

conforms('an interval of 0 is not the same as none', { v5: '3.3.2-5 3.3.2.3.3' }, async (t, { connect }) => {
  const client = await connect('client', PERSISTENT);
  await client.subscribe('x');
  await client.disconnect();
  const publisher = await connect('publisher');
  await publisher.publish('x', 'now or never', expiring(0));
  await publisher.publish('x', MARKER);
  await sleep(PAST_ONE_SECOND_MS);
  t.deepEqual(texts(await (await connect('client', PERSISTENT)).receiveUntilMarker()), []);
});
