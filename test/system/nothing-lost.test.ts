import test from 'ava';
import { untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { startSteadyTraffic } from './steady-traffic.ts';
import { startThreeSites } from './three-sites.ts';

const RESUME_LIMIT_MS = 3000;

/** Traffic goes from the member b2 to the members of the two other sites. */
async function start(t, settings) {
  const started = await startThreeSites(t, { settings });
  return { ...started, traffic: await startSteadyTraffic(t, started.b2, [started.a2, started.c2]) };
}

async function assertResumes(t, traffic) {
  const tookMs = await traffic.resumption();
  t.log(`delivery resumed after ${tookMs} ms`);
  t.true(tookMs <= RESUME_LIMIT_MS, `delivery resumed after ${tookMs} ms`);
}

async function finish(traffic, origin) {
  await traffic.flow(1000);
  await traffic.verify();
  await until(async () => Object.keys((await origin.status()).backlog).length === 0, 'the log to be freed');
}

test('a WAN cut of 20 s', async (t) => {
  const { sites, traffic, brokers, b2 } = await start(t);
  sites.b.cut();
  await traffic.publishFor(20_000);
  sites.b.heal();
  await assertResumes(t, traffic);
  await finish(traffic, b2);
  await untilFormed(brokers);
});

test('SIGKILL of the origin during a WAN cut', async (t) => {
  const { sites, traffic, b2 } = await start(t);
  sites.b.cut();
  await traffic.publishFor(5000);
  await b2.kill();
  const origin = await b2.restart();
  await traffic.publishFor(10_000);
  sites.b.heal();
  await assertResumes(t, traffic);
  await finish(traffic, origin);
});

for (const [role, name, settings] of [
  ['the origin', 'b2'],
  ["the origin's representative", 'b1'],
  ["a subscriber's representative", 'c1'],
  // With a fan-out of 1, each of the two other sites relays some topics to the other.
  ['a relay', 'a1', { fanOut: 1 }],
  ["a subscriber's broker", 'c2'],
  ['the manager', 'manager'],
]) {
  test(`SIGKILL of ${role}`, async (t) => {
    const started = await start(t, settings);
    const { traffic } = started;
    if (settings) t.true((await started[name].status()).counters.copiesRelayed > 0);
    await started[name].kill();
    await traffic.publishFor(3000);
    started[name] = await started[name].restart();
    await assertResumes(t, traffic);
    await finish(traffic, started.b2);
  });
}

test('10% loss on every LAN', async (t) => {
  const { traffic, brokers, b2 } = await start(t);
  const idsOf = () => Promise.all(brokers.map(async (broker) => (await broker.status()).id));
  const ids = await idsOf();
  for (const { host } of brokers) host.losePackets(10);
  await traffic.flow(10_000);
  await traffic.verify();
  t.true(b2.host.counter('lost').packets > 50);
  t.deepEqual(await idsOf(), ids);
});

test('a rolling restart of every broker, which pauses the traffic of others for under 1 s', async (t) => {
  const started = await start(t);
  const { traffic } = started;
  for (const [names, others] of [
    [
      ['a1', 'b1', 'c1'],
      ['a2', 'c2'],
    ],
    [['a2'], ['c2']],
    [['c2'], ['a2']],
    [['b2'], []],
  ]) {
    const sinceMs = performance.now();
    for (const name of names) {
      t.is((await started[name].kill('SIGTERM')).code, 0);
      started[name] = await started[name].restart();
      await traffic.flow(500);
    }
    for (const other of others) {
      const pauseMs = traffic.longestPauseMs(other, sinceMs);
      t.log(`restarting ${names} paused ${other} for ${pauseMs} ms`);
      t.true(pauseMs < 1000, `restarting ${names} paused ${other} for ${pauseMs} ms`);
    }
  }
  await finish(traffic, started.b2);
});
