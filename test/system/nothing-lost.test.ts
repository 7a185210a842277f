import test from 'ava';
import { untilFormed } from '../support/processes.ts';
import { finish, start } from './busy-sites.ts';

const RESUME_LIMIT_MS = 3000;

async function assertResumes(t, traffic) {
  const tookMs = await traffic.resumption();
  t.log(`delivery resumed after ${tookMs} ms`);
  t.true(tookMs <= RESUME_LIMIT_MS, `delivery resumed after ${tookMs} ms`);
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
