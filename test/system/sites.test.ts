import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { launch } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { startCapture } from './capture.ts';
import { startThreeSites } from './three-sites.ts';
import { connectClient, subscribe, untilReaching } from './traffic.ts';

const QUIET_WATCH_MS = 3000;

test('mosquitto_pub and mosquitto_sub exchange messages across three LANs, and nothing travels in clear', async (t) => {
  const captures = {};
  const { manager, brokers, a2, b1, b2, c2 } = await startThreeSites(t, {
    async beforeStart({ lab, sites }) {
      captures.lan = await startCapture(t, sites.b, 'bridge0');
      captures.wan = await startCapture(t, lab.router, 'any');
    },
  });
  const { lan, wan } = captures;
  for (const broker of brokers) {
    t.like(await broker.status(), { address: `${broker.host.address}:7701`, manager: manager.address });
  }

  const topic = 'confidential-topic';
  const payload = 'confidential-payload';
  const version = (index) => ['-V', index % 2 === 0 ? '311' : '5'];
  const subscribers = brokers.map(({ host }, index) =>
    launch(t, ['mosquitto_sub', ...version(index), '-q', '1', '-v', '-t', `${topic}/#`], { host }),
  );
  async function publish({ host }, ...args) {
    t.like(await launch(t, ['mosquitto_pub', ...args], { host }).ended(), { code: 0, stderr: '' });
  }

  const publishers = [a2, b1, c2];
  for (const publisher of publishers) {
    const probe = `${topic}/probe/${publisher.name}`;
    await until(async () => {
      await publish(publisher, '-t', probe, '-m', 'probe');
      return subscribers.every(({ stdout }) => stdout.includes(probe));
    }, `the subscriptions to reach ${publisher.name}`);
  }

  const expected = [];
  for (const [index, publisher] of publishers.entries()) {
    for (const qos of ['0', '1']) {
      await publish(publisher, ...version(index), '-q', qos, '-t', `${topic}/${publisher.name}`, '-m', payload + qos);
      expected.push(`${topic}/${publisher.name} ${payload}${qos}`);
    }
  }
  const messages = ({ stdout }) => stdout.split('\n').filter((line) => line.includes(payload));
  await until(() => subscribers.every((subscriber) => messages(subscriber).length >= expected.length), 'all messages');

  await lan.stop(b1.host, b2.host.address);
  await wan.stop(a2.host, c2.host.address);
  for (const subscriber of subscribers) t.deepEqual(messages(subscriber).sort(), expected);
  for (const { host } of [b1, b2]) t.not(lan.packets(`udp and src ${host.address} and dst 239.255.77.77`).length, 0);
  t.deepEqual(lan.packets('ip multicast and not igmp and not src net 10.77.2.0/24'), []);
  t.not(wan.packets('tcp port 7701').length, 0);
  for (const capture of [lan, wan]) {
    t.false(capture.includes(topic));
    t.false(capture.includes(payload));
  }
});

test('when three sites all subscribe to #, one publish arrives once at each, and then the links are quiet', async (t) => {
  const { lab, brokers, b2 } = await startThreeSites(t);
  const subscribers = await Promise.all(brokers.map((broker) => subscribe(t, broker, '#')));
  await untilReaching(t, b2, 'plant/report', subscribers);
  async function copiesSent() {
    const statuses = await Promise.all(brokers.map((broker) => broker.status()));
    return statuses.reduce((sum, { counters }) => sum + counters.copiesSent, 0);
  }

  const payload = randomBytes(200_000);
  const before = { copies: await copiesSent(), wanBytes: lab.wanBytes() };
  await (await connectClient(t, b2)).publishAsync('plant/report', payload, { qos: 1 });
  await until(() => subscribers.every(({ received }) => received.length > 0), 'the message at every broker');
  const deliveredWanBytes = lab.wanBytes();
  // That nothing more happens can only be seen by watching for a while.
  await sleep(QUIET_WATCH_MS);

  for (const { received } of subscribers) {
    t.is(received.length, 1);
    t.true(received[0].payload.equals(payload));
  }
  t.is((await copiesSent()) - before.copies, 2);
  t.is(Math.round((deliveredWanBytes - before.wanBytes) / payload.length), 2);
  const idleBytes = lab.wanBytes() - deliveredWanBytes;
  t.true(idleBytes < payload.length / 4, `${idleBytes} bytes crossed the WAN after the delivery`);
});
