import { MARKER } from '../client.ts';
import { conforms } from '../suite.ts';

// The standards only mention `$SYS/`. The names and forms are those that Mosquitto made common.

const NUMBER = /^\d+$/;
const FORMS = {
  version: /\d+\.\d+/,
  uptime: /^\d+ seconds$/,
  'clients/connected': NUMBER,
  'messages/received': NUMBER,
  'messages/sent': NUMBER,
  'bytes/received': NUMBER,
  'bytes/sent': NUMBER,
  'subscriptions/count': NUMBER,
  'retained messages/count': NUMBER,
};

for (const [name, form] of Object.entries(FORMS)) {
  conforms(`$SYS/broker/${name} comes on subscribing`, { v311: '4.7.2', v5: '4.7.2' }, async (t, { connect }) => {
    const client = await connect('client');
    const topic = `$SYS/broker/${name}`;
    await client.subscribe('', 0, { topic });
    const first = await client.receive();
    // A periodic update may come before the retained value.
    const message = first.retain ? first : await client.receive();
    t.like(message, { topic, retain: true });
    t.regex(message.text, form);
  });
}

conforms('$SYS/# brings all of them', { v311: '4.7.2', v5: '4.7.2' }, async (t, { connect }) => {
  const client = await connect('client');
  await client.subscribe('', 0, { topic: '$SYS/#' });
  const missing = new Set(Object.keys(FORMS).map((name) => `$SYS/broker/${name}`));
  for (let count = 0; count < 200 && missing.size > 0; count++) missing.delete((await client.receive()).topic);
  t.deepEqual([...missing], []);
});

conforms(
  'a client cannot publish under $SYS/ or $share/',
  { v311: '3.3.5-2 4.7.2', v5: '3.4.2-1 3.5.2-1 4.7.2' },
  async (t, scene) => {
    const client = await scene.subscriber('client', '$SYS/x');
    await client.subscribe('$share/group/x');
    const publisher = await scene.connect('publisher');
    for (const name of ['$SYS/x', '$share/group/x']) {
      for (const qos of [1, 2]) {
        const { reasonCode } = await publisher.publish(name, 'forged', { qos, retain: true });
        t.is(reasonCode, scene.version === 5 ? 0x87 : undefined);
      }
    }
    await publisher.publish('x', MARKER);
    t.deepEqual(await client.receiveUntilMarker(), []);
    t.deepEqual(await scene.replay(publisher, client, '$SYS/x'), []);
  },
);
