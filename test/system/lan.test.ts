import { randomBytes } from 'node:crypto';
import test from 'ava';
import { createNetwork, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { connectClient, subscribe, untilReaching } from './traffic.ts';

test('brokers that power up together with the WAN down form one cluster, which joins once it heals', async (t) => {
  const lab = createLab(t);
  const [office, plant] = [lab.site('a'), lab.site('b')];
  const network = await createNetwork(t);
  const manager = await network.manager({ host: office.host() });
  const a1 = await network.broker('a1', { host: office.host() });
  await until(async () => (await manager.status()).root === 'a', 'the cluster a to register');

  plant.cut();
  const hosts = Array.from({ length: 6 }, () => plant.host());
  const brokers = await Promise.all(
    hosts.map((host, index) => network.broker(`b${index + 1}`, { host, manager: manager.address })),
  );
  await untilFormed(brokers);
  const statuses = await Promise.all(brokers.map((broker) => broker.status()));
  const ids = statuses.map(({ id }) => id);
  t.is(new Set(ids).size, brokers.length);
  t.is(statuses.find(({ id }) => id === Math.min(...ids)).role, 'representative');
  const subscribers = await Promise.all(brokers.map((broker) => subscribe(t, broker, 'plant/#')));
  await untilReaching(t, brokers.at(-1), 'plant/island', subscribers);

  plant.heal();
  await untilFormed([a1, ...brokers]);
  await untilReaching(t, a1, 'plant/joined', subscribers);
});

for (const qos of [0, 1]) {
  test(`a 16 MB message at QoS ${qos} crosses a LAN with an MTU of 1500 and 5% loss intact`, async (t) => {
    const site = createLab(t).site('a');
    const network = await createNetwork(t);
    const brokers = await Promise.all(['a1', 'a2', 'a3'].map((name) => network.broker(name, { host: site.host() })));
    await untilFormed(brokers);
    const [origin, ...others] = brokers;
    const subscribers = await Promise.all(others.map((broker) => subscribe(t, broker, 'camera')));
    await untilReaching(t, origin, 'camera', subscribers);

    for (const { host } of brokers) host.losePackets(5);
    // The default packet limit, less room for the header.
    const payload = randomBytes(16 * 2 ** 20 - 64);
    const sentMs = performance.now();
    await (await connectClient(t, origin)).publishAsync('camera', payload, { qos });
    await until(() => subscribers.every(({ received }) => received.length > 0), 'the message', 60_000);
    t.log(`it took ${Math.round(performance.now() - sentMs)} ms`);

    for (const { received } of subscribers) {
      t.is(received.length, 1);
      t.true(received[0].payload.equals(payload));
    }
    for (const { host } of others) t.true(host.counter('lost').packets > 300, 'the loss was in force');
    t.is(origin.host.fragmentsMade(), 0);
  });
}
