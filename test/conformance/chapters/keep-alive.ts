import { setTimeout as sleep } from 'node:timers/promises';
import { runBroker } from '../../support/running.ts';
import { conforms } from '../suite.ts';

conforms('PINGREQ is answered', { v31: '', v311: '3.12.4-1', v5: '3.12.4-1' }, async (t, { connect }) => {
  const client = await connect('client');
  client.send({ cmd: 'pingreq' }, { cmd: 'pingreq' });
  t.like(await client.take(2), [{ cmd: 'pingresp' }, { cmd: 'pingresp' }]);
});

conforms(
  'a client that is silent for one and a half keep-alives is closed, as if the network had failed',
  { v311: '3.1.2-24 3.1.2-8', v5: '3.1.2-22 3.2.2-22 3.1.2-8' },
  async (t, { connect, subscriber, version }) => {
    const watcher = await subscriber('watcher', 'will');
    const start = performance.now();
    const client = await connect('client', { keepalive: 2, will: { topic: 'will', payload: 'silent', qos: 1 } });
    t.is(client.connack.properties?.serverKeepAlive, undefined);
    t.is((await client.farewell())?.reasonCode, version === 5 ? 0x8d : undefined);
    t.true(performance.now() - start > 2900);
    t.is((await watcher.receive()).text, 'silent');
  },
);

conforms('any packet keeps a connection alive', { v311: '3.1.2-24', v5: '3.1.2-22' }, async (t, { connect }) => {
  const [pinging, publishing] = [await connect('a', { keepalive: 2 }), await connect('b', { keepalive: 2 })];
  for (let round = 0; round < 16; round++) {
    await pinging.rest();
    await publishing.publish('x', '', { qos: 0 });
    await sleep(250);
  }
  t.deepEqual([await pinging.rest(), await publishing.rest()], [[], []]);
});

conforms('a keep-alive of 0 is none', { v311: '3.1.2.10', v5: '3.1.2.10' }, async (t, { connect }) => {
  const idle = await connect('idle', { keepalive: 0 });
  t.is(idle.connack.properties?.serverKeepAlive, undefined);
  await (await connect('clock', { keepalive: 1, broker: idle.broker })).farewell();
  t.deepEqual(await idle.rest(), []);
});

conforms(
  'a broker with a longest keep-alive tells it to clients that ask for more, and holds them to it',
  { v5: '3.2.2.3.14 3.2.2-22 3.1.2-22' },
  async (t, { connect }) => {
    const broker = await runBroker(t, { maxKeepAliveS: 2 });
    const clients = await Promise.all([0, 600, 1].map((keepalive) => connect(`${keepalive}`, { keepalive, broker })));
    t.deepEqual(
      clients.map(({ connack }) => connack.properties.serverKeepAlive),
      [2, 2, undefined],
    );
    for (const client of clients) t.like(await client.farewell(), { cmd: 'disconnect', reasonCode: 0x8d });
  },
);
