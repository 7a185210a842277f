import test from 'ava';
import { untilFormed } from '../support/processes.ts';
import { startThreeSites } from './three-sites.ts';
import { startStream, subscribe, untilReaching } from './traffic.ts';

const FAILOVER_LIMIT_MS = 3000;
const ROOT_LOSS_LIMIT_MS = 10_000;

function startStreams(t, broker, prefix) {
  return Promise.all([0, 1].map((qos) => startStream(t, broker, `${prefix}/${qos}`, qos)));
}

/** Asserts that the streams of both QoS levels flow to `subscriber` within `limitMs` of `sinceMs`. */
async function assertFlowing(t, streams, subscriber, sinceMs, limitMs) {
  for (const [qos, stream] of streams.entries()) {
    const tookMs = await stream.untilFlowing(subscriber, { sinceMs, count: 100 });
    t.log(`QoS ${qos} flowed after ${tookMs} ms`);
    t.true(tookMs <= limitMs, `QoS ${qos} flowed after ${tookMs} ms, and the limit is ${limitMs} ms`);
  }
}

for (const [role, publisher, subscriber, victim] of [
  ["the publisher's representative", 'b2', 'c2', 'b1'],
  ["the subscriber's representative", 'b2', 'c2', 'c1'],
  ["the publisher's representative, at the root", 'a2', 'c2', 'a1'],
  ["the subscriber's representative, at the root", 'b2', 'a2', 'a1'],
]) {
  test(`new messages flow within 3 s of SIGKILL of ${role}`, async (t) => {
    const started = await startThreeSites(t);
    const client = await subscribe(t, started[subscriber], 'plant/#');
    const streams = await startStreams(t, started[publisher], 'plant');
    await Promise.all(streams.map((stream) => stream.untilFlowing(client)));

    const killedMs = performance.now();
    await started[victim].kill();
    await assertFlowing(t, streams, client, killedMs, FAILOVER_LIMIT_MS);
    await untilFormed(started.brokers.filter((broker) => broker.name !== victim));
  });
}

for (const [how, lose] of [
  ['killed', ({ a1, a2 }) => Promise.all([a1.kill(), a2.kill()])],
  ['silently cut off', ({ sites }) => sites.a.cut()],
]) {
  test(`a new subscription receives within 10 s of the root cluster being ${how}`, async (t) => {
    const started = await startThreeSites(t, { managerSite: 'b' });
    const { b1, b2, c1, c2 } = started;
    const streams = await startStreams(t, b2, 'plant');

    const lostMs = performance.now();
    await lose(started);
    const client = await subscribe(t, c2, 'plant/#');
    await assertFlowing(t, streams, client, lostMs, ROOT_LOSS_LIMIT_MS);
    await untilFormed([b1, b2, c1, c2]);
  });
}

test('with the manager stopped, publishing and subscribing go on', async (t) => {
  const { manager, brokers, a2, b2, c2 } = await startThreeSites(t);
  const earlier = await subscribe(t, c2, 'plant/#');
  const stream = await startStream(t, b2, 'plant/level', 1);
  await stream.untilFlowing(earlier);
  const [{ number: first }] = stream.arrivals(earlier);

  t.is((await manager.kill('SIGTERM')).code, 0);
  // Ten seconds of messages, which outlasts the time in which a silent peer is given up.
  await stream.untilFlowing(earlier, { count: 500 });
  const later = await Promise.all([a2, b2].map((broker) => subscribe(t, broker, 'office/+')));
  await untilReaching(t, c2, 'office/door', later);

  const numbers = stream.arrivals(earlier).map(({ number }) => number - first);
  t.deepEqual(numbers, [...numbers.keys()]);
  await untilFormed(brokers);
});
