import { MARKER, numbered, texts } from '../client.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

const ids = (packets) => packets.map(({ messageId }) => messageId);

function burst(publisher, qos, payloads, nameOf = () => 'x') {
  return publisher.burst(
    payloads.map((payload) => [nameOf(payload), payload]),
    { qos },
  );
}

for (const qos of [0, 1, 2]) {
  conforms(
    `each publisher's messages of QoS ${qos} arrive once and in order, across topics too`,
    { v311: '4.6.0-5 4.6.0-6', v5: '4.6.0-5 4.6.0-6' },
    async (t, { connect, subscriber }) => {
      const client = await subscriber('client', '+/+', qos);
      const sent = numbered(20);
      const publish = async (name) => burst(await connect(name), qos, sent, (text) => `${name}/${text % 5}`);
      await Promise.all(['a', 'b'].map(publish));
      const messages = await client.receiveMany(2 * sent.length);
      for (const publisher of ['a', 'b'])
        t.deepEqual(texts(messages.filter(({ name }) => name[0] === publisher)), sent);
    },
  );
}

for (const qos of [1, 2]) {
  conforms(
    `messages of QoS ${qos} that are resent, queued and live keep their order`,
    { v311: '4.6.0-1 4.6.0-6', v5: '4.6.0-1 4.6.0-5' },
    async (t, { connect }) => {
      const client = await connect('client', PERSISTENT);
      await client.subscribe('x', qos);
      const publisher = await connect('publisher');
      const sent = numbered(30);
      await burst(publisher, qos, sent.slice(0, 10));
      const unacknowledged = await client.messages(10);
      await client.disconnect();
      await burst(publisher, qos, sent.slice(10, 20));
      const [back] = await Promise.all([
        connect('client', PERSISTENT),
        burst(publisher, qos, [...sent.slice(20), MARKER]),
      ]);
      const messages = await back.receiveUntilMarker();
      t.deepEqual(texts(messages), sent);
      t.deepEqual(ids(messages.slice(0, 10)), ids(unacknowledged));
    },
  );

  conforms(
    `QoS ${qos} is acknowledged in order, whoever subscribes`,
    { v311: `4.6.0-${qos + 1}`, v5: `4.6.0-${qos + 1}` },
    async (t, { connect }) => {
      await (await connect('client', PERSISTENT)).subscribe('stored', qos);
      const publisher = await connect('publisher');
      const packets = numbered(12).map((text) =>
        publisher.publishPacket(text % 2 ? '$unheard/x' : 'stored', text, { qos, messageId: 100 - text }),
      );
      publisher.send(...packets);
      t.deepEqual(ids(await publisher.take(packets.length)), ids(packets));
    },
  );
}

conforms('PUBREL follows the order of PUBREC', { v311: '4.6.0-4 4.6.0-6', v5: '4.6.0-4' }, async (t, scene) => {
  const client = await scene.subscriber('client', 'x', 2);
  await burst(await scene.connect('publisher'), 2, numbered(10));
  const received = ids(await client.messages(10));
  client.send(...received.map((messageId) => ({ cmd: 'pubrec', messageId })));
  t.deepEqual(ids(await client.take(10)), received);
});
