import test from 'ava';
import fc from 'fast-check';
import packets from 'mqtt-packet';
import { RawClient } from '../../support/mqtt.ts';
import { runBroker } from '../../support/running.ts';
import { until } from '../../support/wait.ts';

// A plain PUBLISH is passed on as it came. Any other, and any to a subscriber that differs, must be written anew.

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

test('whatever a burst mixes, each kind of subscriber gets it in order and in its own form', async (t) => {
  const { mqtt } = await runBroker(t);
  const kinds = [
    { hello: { protocolVersion: 4 }, filter: '#' },
    { hello: { protocolVersion: 4 }, filter: 'a' },
    { hello: {}, filter: '#' },
    { hello: {}, filter: '#', identifier: 7 },
  ];
  const subscribers = [];
  for (const { hello, filter, identifier } of kinds) {
    const client = await RawClient.open(t, mqtt, hello);
    const properties = identifier && { subscriptionIdentifier: identifier };
    client.send({ cmd: 'subscribe', messageId: 1, properties, subscriptions: [{ topic: filter, qos: 0 }] });
    await client.next('suback');
    subscribers.push({ client, filter, identifier });
  }
  const publish = fc.record({
    cmd: fc.constant('publish'),
    topic: fc.constantFrom('a', 'a', 'b'),
    payload: fc.constantFrom(1, 1, 120, 5000, 40_000).map((bytes) => Buffer.alloc(bytes, `${bytes}`)),
    retain: fc.constantFrom(false, false, false, true),
    properties: fc.constantFrom(undefined, undefined, { contentType: 'x' }, { messageExpiryInterval: 1000 }),
  });

  for (const protocolVersion of [4, 5]) {
    const burst = fc.sample(publish, { seed: protocolVersion, numRuns: 200 });
    (await RawClient.open(t, mqtt, { protocolVersion })).send(...burst);
    for (const { client, filter, identifier } of subscribers) {
      const wanted = burst.filter(({ topic }) => filter === '#' || topic === filter);
      const received = await client.take(wanted.length);
      const has = protocolVersion === 5 && client.version === 5;
      const outline = ({ topic, payload }, properties) => [
        topic,
        payload.toString(),
        properties?.contentType,
        properties?.messageExpiryInterval > 0,
      ];
      t.deepEqual(
        received.map((packet) => outline(packet, packet.properties)),
        wanted.map((packet) => outline(packet, has ? packet.properties : undefined)),
      );
      t.true(received.every(({ retain, properties }) => !retain && properties?.subscriptionIdentifier === identifier));
    }
  }
});

test('lengths that a publisher has padded reach a subscriber in their shortest form', async (t) => {
  const { mqtt } = await runBroker(t);
  const subscriber = await RawClient.open(t, mqtt, {});
  await subscriber.subscribe('x', 0);
  const heard = [];
  subscriber.socket.on('data', (bytes) => heard.push(bytes));
  (await RawClient.open(t, mqtt, {})).send(hex('30 8500 000178 00 21'), hex('30 06 000178 8000 21'));
  await until(() => subscriber.unread.length === 2, 'both messages');
  const shortest = packets.generate({ cmd: 'publish', topic: 'x', payload: '!' }, { protocolVersion: 5 });
  t.deepEqual(Buffer.concat(heard), Buffer.concat([shortest, shortest]));
});
