import test from 'ava';
import { until } from '../support/wait.ts';
import { PUBLIC, startStations } from './stations.ts';
import { connectClient, subscribe, untilReaching } from './traffic.ts';

const BEAT_MS = 50;
const MAX_BEATS = 3000;

/** Each source publishes "0", "1", "2" and so on at QoS 1. Each sink keeps the numbers that it gets, by source. */
async function startTraffic(t, sources, sinks) {
  const publishers = await Promise.all(sources.map((source) => connectClient(t, source)));
  const got = {};
  for (const sink of sinks) {
    const numbers = Object.fromEntries(sources.map(({ name }) => [name, []]));
    const subscriber = await subscribe(t, sink, `${sink.prefix ?? ''}numbers/#`);
    subscriber.on('message', (topic, payload) => numbers[topic.split('/').at(-1)].push(Number(payload)));
    got[sink.name] = numbers;
  }
  const traffic = { got, sent: 0, stop: () => clearInterval(timer) };
  const timer = setInterval(() => {
    for (const [at, { name }] of sources.entries())
      publishers[at].publish(`numbers/${name}`, `${traffic.sent}`, { qos: 1 });
    if (++traffic.sent === MAX_BEATS) traffic.stop();
  }, BEAT_MS);
  t.teardown(traffic.stop);
  /** Gives how long it takes until these sinks have the number that is `ahead` of the last. */
  traffic.catchUp = async (awaited = sinks, ahead = 10) => {
    const [startMs, goal] = [performance.now(), traffic.sent - 1 + ahead];
    const lagging = () =>
      awaited.flatMap(({ name: sink }) =>
        sources.filter(({ name }) => !got[sink][name].includes(goal)).map(({ name }) => `${name} at ${sink}`),
      );
    await until(() => lagging().length === 0, 'the numbers', 40_000).catch(() => {
      throw new Error(`number ${goal} has not come from ${lagging().join(', ')}`);
    });
    return Math.round(performance.now() - startMs);
  };
  return traffic;
}

test('twelve stations of every kind lose and double nothing when a VPN fails over and the relay dies', async (t) => {
  const { sites, brokers, named, old, service } = await startStations(t);
  const { centre1, centre2, lte, dual, cloud, cloud2, 'station-1': spoke } = named;
  await untilReaching(t, old, 'probe', [await subscribe(t, centre2, 'probe')]);
  await untilReaching(t, centre2, 'probe', [await subscribe(t, old, 'probe')]);
  const sources = [centre2, spoke, lte, dual, cloud2, old];
  const sinks = [...brokers.filter((broker) => broker !== centre1), old];
  const traffic = await startTraffic(t, sources, [...sinks, { ...service, prefix: 'plant/' }]);
  const dialledBy = async (broker) => (await broker.status()).links.find((link) => link.cluster === 'centre')?.dialled;

  await traffic.catchUp();
  t.deepEqual((await spoke.status()).relays.lte, ['centre']);
  t.like(await cloud.status(), { members: ['cloud', 'cloud2'], problems: [] });
  t.is(await dialledBy(lte), `${PUBLIC}:17701`);

  sites.dual.cut();
  t.log(`without the VPN, traffic had caught up after ${await traffic.catchUp()} ms`);
  t.is(await dialledBy(dual), `${PUBLIC}:17701`);
  sites.dual.heal();
  await until(async () => (await dialledBy(dual)) === `${centre1.host.address}:7701`, 'the way back to the VPN');
  await traffic.catchUp();

  centre1.host.ip('link set lan0 down');
  await centre1.kill();
  t.log(`without the relay, traffic had caught up after ${await traffic.catchUp(sinks)} ms`);
  traffic.stop();
  await traffic.catchUp(sinks, 0);
  const all = Array.from({ length: traffic.sent }, (_, number) => number);
  const whole = Object.fromEntries(sources.map(({ name }) => [name, all]));
  for (const { name } of sinks) t.deepEqual(traffic.got[name], whole, `at ${name}`);
  t.log(`${traffic.sent} messages went from each of ${sources.length} sources to ${sinks.length} subscribers`);

  // The bridge has moved. What was meant for the dead host goes out when it is back.
  await traffic.catchUp([service], 0);
  centre1.host.connect();
  await centre1.restart();
  const isWhole = (numbers) => new Set(numbers).size === traffic.sent;
  await until(() => Object.values(traffic.got.service).every(isWhole), 'all numbers at the service');

  const [near, far] = await Promise.all([spoke, centre2].map((broker) => subscribe(t, broker, '+/state')));
  const plc = await connectClient(t, spoke);
  for (const topic of ['plc/state', 'pump/state']) await plc.publishAsync(topic, 'on', { qos: 1 });
  await until(() => near.received.length === 2 && far.received.length > 0, 'the states');
  t.is(far.received[0].topic, 'pump/state');
});
