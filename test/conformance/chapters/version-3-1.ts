import { bytes } from '../notation.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

// Where MQTT 3.1 differs from 3.1.1. It has no numbered statements. Other chapters run their main cases in it too.

conforms('a session is resumed, and CONNACK has no flag to say so', { v31: '' }, async (t, { connect }) => {
  const client = await connect('client', PERSISTENT);
  await client.subscribe('x');
  await client.disconnect();
  await (await connect('publisher')).publish('x', 'queued');
  const back = await connect('client', PERSISTENT);
  t.false(back.connack.sessionPresent);
  t.is((await back.receive()).text, 'queued');
});

conforms('an empty client id is refused', { v31: '' }, async (t, { dial }) => {
  const client = await dial('client');
  client.send(bytes('10 ("MQIsdp" 03 02 0000 "")'));
  t.like(await client.farewell(), { cmd: 'connack', returnCode: 2 });
});

for (const [cmd, notation, answer] of [
  ['SUBSCRIBE', '8a (0009 "unused" 01)', 'suback'],
  ['UNSUBSCRIBE', 'aa (0009 "unused")', 'unsuback'],
  ['PUBREL', '6a (0009)', 'pubcomp'],
]) {
  conforms(`a repeated ${cmd} may have DUP`, { v31: '' }, async (t, { connect }) => {
    const client = await connect('client');
    client.send(bytes(notation));
    t.like(await client.next(), { cmd: answer, messageId: 9 });
  });
}
