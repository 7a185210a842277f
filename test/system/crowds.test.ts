import test from 'ava';
import { RawClient } from '../support/mqtt.ts';
import { numbers } from '../support/numbers.ts';
import { createNetwork, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const at = ({ mqttPort }) => ({ host: '127.0.0.1', port: mqttPort });

async function twoSites(t) {
  const network = await createNetwork(t);
  const { address: manager } = await network.manager();
  const brokers = [];
  for (const name of ['a1', 'a2', 'b1']) brokers.push(await network.broker(name, { manager }));
  await untilFormed(brokers);
  return brokers;
}

test('5,000 clients reconnect at once, at another broker: all get in, and nobody is declared lost', async (t) => {
  const brokers = await twoSites(t);
  const [a1, a2] = brokers;
  const logged = brokers.map(({ output }) => output.length);
  const connect = (broker, number) =>
    RawClient.open(t, at(broker), {
      clientId: `device-${number}`,
      clean: number % 2 === 1,
      properties: { sessionExpiryInterval: number % 2 ? 0 : 60 },
      will: { topic: `state/${number}`, payload: 'offline', qos: 1, retain: true },
    });
  const first = await Promise.all(numbers(5000).map((number) => connect(a2, number)));
  await Promise.all(first.map((client, number) => client.subscribe(`command/${number}`, 1)));
  for (const client of first) client.socket.destroy();
  const second = await Promise.all(numbers(5000).map((number) => connect(a1, number)));

  const answers = second.map(({ connack }) => [connack.reasonCode, connack.sessionPresent]);
  t.deepEqual(
    answers,
    numbers(5000).map((number) => [0, number % 2 === 0]),
  );
  const news = brokers.map(({ output }, index) => output.slice(logged[index])).join('');
  t.notRegex(news, /is lost|is gone|out of reach|founding/);
});

test('one of 100 subscribers stops reading: the others get each message before the next, and its backlog is bounded', async (t) => {
  const broker = await (await createNetwork(t)).broker('a1');
  const [publisher, stuck, ...others] = await Promise.all(numbers(101).map(() => RawClient.open(t, at(broker), {})));
  await Promise.all([stuck, ...others].map((client) => client.subscribe('all', 1)));
  await stuck.subscribe('bulk', 0);
  stuck.socket.pause();
  for (const number of numbers(30)) {
    publisher.send({ cmd: 'publish', topic: 'bulk', payload: Buffer.alloc(4 * 2 ** 20) });
    publisher.send({ cmd: 'publish', topic: 'all', payload: String(number), qos: 1, messageId: number + 1 });
    const got = await Promise.all(others.map((client) => client.next()));
    t.true(got.every(({ payload }) => String(payload) === String(number)));
  }
  t.true((await broker.status()).counters.dropped >= 18);
});

test('the will of a client of a killed broker reaches another site', async (t) => {
  const [, a2, b1] = await twoSites(t);
  const watcher = await RawClient.open(t, at(b1), {});
  await watcher.subscribe('state', 1);
  await RawClient.open(t, at(a2), { will: { topic: 'state', payload: 'offline', qos: 1, retain: true } });
  await a2.kill();
  await until(async () => (await b1.status()).counters.delivered > 0, 'the will', 14_000);
  t.is(String((await watcher.next()).payload), 'offline');
});
