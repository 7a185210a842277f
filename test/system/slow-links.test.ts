import test from 'ava';
import { numerals } from '../support/numbers.ts';
import { createNetwork, untilFormed } from '../support/processes.ts';
import { telemetry } from '../support/telemetry.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { connectClient, startStream, subscribe } from './traffic.ts';

const LINK_TROUBLE = /is down|is lost|out of reach/;

/** Two sites with default settings, but for the log. `shape` is given the second before its broker starts. */
async function startTwoSites(t, shape) {
  const lab = createLab(t);
  const [a, b] = [lab.site('a'), lab.site('b')];
  shape(b);
  const network = await createNetwork(t);
  const manager = await network.manager({ host: a.host() });
  const settings = { manager: manager.address, logLevel: 'debug' };
  const a1 = await network.broker('a1', { host: a.host(), ...settings });
  await until(async () => (await manager.status()).root === 'a', 'the cluster a to register');
  const startMs = performance.now();
  const b1 = await network.broker('b1', { host: b.host(), ...settings });
  await untilFormed([a1, b1], 40_000);
  return { lab, b, a1, b1, joinMs: performance.now() - startMs };
}

test('a backlog of 500 kB crosses a link of 50 kbit/s, which is never declared dead', async (t) => {
  const { lab, b, a1, b1 } = await startTwoSites(t, (site) => site.throttle(50));
  const subscriber = await subscribe(t, a1, 'plant/#');
  const publisher = await connectClient(t, b1);
  const payloads = telemetry(2700);
  const bytes = payloads.join('').length;
  t.true(bytes >= 500_000);

  b.cut();
  await until(async () => (await b1.status()).clusters.length === 1, 'the cut to be noticed', 30_000);
  await Promise.all(payloads.map((payload) => publisher.publishAsync('plant/pumps', payload, { qos: 1 })));
  await until(async () => (await a1.status()).clusters.length === 1, 'the cut to be noticed', 30_000);
  b.heal();
  await untilFormed([a1, b1]);
  const before = {
    atMs: performance.now(),
    wanBytes: lab.wanBytes(),
    logs: [a1, b1].map(({ output }) => output.length),
  };
  await until(() => subscriber.received.length >= payloads.length, 'the backlog', 120_000);

  const wanBytes = lab.wanBytes() - before.wanBytes;
  t.log(`${bytes} bytes took ${Math.round(performance.now() - before.atMs)} ms, and ${wanBytes} bytes on the WAN`);
  t.deepEqual(
    subscriber.received.map(({ payload }) => String(payload)),
    payloads,
  );
  for (const [index, { output }] of [a1, b1].entries()) t.notRegex(output.slice(before.logs[index]), LINK_TROUBLE);
  t.true(wanBytes < bytes / 2);
});

test('a site joins over a round trip of 1.5 s, and QoS 1 traffic flows both ways', async (t) => {
  const { a1, b1, joinMs } = await startTwoSites(t, (site) => site.delay(750));
  t.log(`the site joined in ${Math.round(joinMs)} ms`);

  async function exchange(from, to) {
    const topic = `from/${from.name}`;
    const subscriber = await subscribe(t, to, topic);
    const stream = await startStream(t, from, topic, 1);
    await until(() => subscriber.received.length >= 300, `traffic from ${from.name}`, 30_000);
    stream.stop();
    await until(() => subscriber.received.length >= stream.sentAtMs.length, `the last from ${from.name}`, 30_000);
    t.deepEqual(
      subscriber.received.map(({ payload }) => String(payload)),
      numerals(stream.sentAtMs.length),
    );
    t.true(stream.arrivals(subscriber).every(({ number, atMs }) => atMs - stream.sentAtMs[number] >= 740));
  }
  await Promise.all([exchange(a1, b1), exchange(b1, a1)]);
  for (const { output } of [a1, b1]) t.notRegex(output, LINK_TROUBLE);
});
