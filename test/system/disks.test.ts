import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { createNetwork, PACKAGE_ROOT, startServer, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { startSteadyTraffic } from './steady-traffic.ts';
import { connectClient, startStream, subscribe } from './traffic.ts';

test('a sync of 20 ms, or one that hangs, loses no peer and holds up only the acknowledgements', async (t) => {
  const network = await createNetwork(t);
  const env = { LD_PRELOAD: join(network.directory, 'slow-sync.so'), SYNC_GATE: join(network.directory, 'gate') };
  execFileSync('cc', ['-shared', '-fPIC', '-o', env.LD_PRELOAD, join(PACKAGE_ROOT, 'test/system/slow-sync.c')]);
  await network.manager();
  const brokers = [];
  for (const name of ['a1', 'a2', 'b1', 'b2']) {
    brokers.push(await startServer(t, 'broker', network.settings('broker', { name, cluster: name[0] }), { env }));
  }
  await untilFormed(brokers);
  const [, a2, , b2] = brokers;
  const subscriber = await subscribe(t, b2, 'plant/#');
  const fleeting = await startStream(t, a2, 'plant/level', 0);
  const traffic = await startSteadyTraffic(t, a2, [b2]);
  await traffic.flow(3000);

  writeFileSync(env.SYNC_GATE, '');
  let acknowledged = false;
  (await connectClient(t, a2)).publish('plant/alarm', 'stored first', { qos: 1 }, () => {
    acknowledged = true;
  });
  // Five seconds of messages, which outlasts the timeouts of both the LAN and the links.
  await fleeting.untilFlowing(subscriber, { count: 250 });
  t.false(acknowledged);
  rmSync(env.SYNC_GATE);
  await until(() => acknowledged, 'PUBACK');
  await traffic.verify();
  for (const { output } of brokers) t.notRegex(output, /is lost|is gone|out of reach/);
});

const PERSISTENT = { clientId: 'keeper', clean: false, protocolVersion: 4 };
const numbersOf = ({ received }) => received.map(({ payload }) => Number(payload));

/** A broker on a disk of 32 MiB, with an absent subscriber. */
async function startOnSmallDisk(t) {
  const network = await createNetwork(t);
  const data = join(network.directory, 'small');
  mkdirSync(data);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=32m', 'tmpfs', data]);
  t.teardown(() => execFileSync('umount', [data]));
  const broker = await network.broker('a1', { data });
  const absent = await connectClient(t, broker, PERSISTENT);
  await absent.subscribeAsync('x', { qos: 1 });
  await absent.endAsync();
  return { network, data, broker, publisher: await connectClient(t, broker) };
}

test('a backlog that would fill the disk is refused in time to be delivered, and then more is accepted', async (t) => {
  const { data, broker, publisher } = await startOnSmallDisk(t);
  const acknowledged = [];
  const accepts = (number) =>
    publisher.publishAsync('x', String(number).padEnd(100_000), { qos: 1 }).then(
      () => true,
      () => false,
    );
  for (let number = 0; number < 400; number++) if (await accepts(number)) acknowledged.push(number);
  // A session's share is a quarter to a third of the 24 MiB that are not kept in reserve.
  t.true(acknowledged.length > 55 && acknowledged.length < 90, `${acknowledged.length} were acknowledged`);
  await until(async () => !(await accepts(400)) || !acknowledged.push(400), 'a refusal');
  await broker.waitFor(new RegExp(`the disk of ${join(data, 'broker.db')} has no more room`));

  const subscriber = await connectClient(t, broker, PERSISTENT);
  await until(() => subscriber.received.length >= acknowledged.length, 'the backlog');
  t.deepEqual(numbersOf(subscriber), acknowledged);
  await until(() => accepts(401), 'room on the disk');
});

test('a disk that something else fills acknowledges nothing falsely, names the file, and recovers', async (t) => {
  const { network, data, broker, publisher } = await startOnSmallDisk(t);
  await publisher.publishAsync('x', '0', { qos: 1 });
  // Stopped, the broker cannot see it coming.
  broker.signal('SIGSTOP');
  t.throws(() => writeFileSync(join(data, 'ballast'), Buffer.alloc(32 * 2 ** 20)), { code: 'ENOSPC' });
  const outcomes = [];
  publisher.publish('x', '1'.padEnd(20_000), { qos: 1 }, (error) => outcomes.push(error?.code ?? 'acknowledged'));
  broker.signal('SIGCONT');
  await broker.waitFor(/broker\.db/);
  t.regex((await broker.status()).problems[0], /broker\.db/);
  t.false(outcomes.includes('acknowledged'));

  // What is on the disk now is all that a crash would leave.
  const copy = join(network.directory, 'copy');
  cpSync(data, copy, { recursive: true });
  const elsewhere = await createNetwork(t);
  const survivor = await connectClient(t, await elsewhere.broker('a1', { data: copy }), PERSISTENT);
  await until(() => survivor.received.length > 0, 'what was acknowledged');
  t.deepEqual(numbersOf(survivor), [0]);

  rmSync(join(data, 'ballast'));
  await until(async () => outcomes.length > 0 && (await broker.status()).problems.length === 0, 'the recovery');
  await publisher.publishAsync('x', '2', { qos: 1 });
  const subscriber = await connectClient(t, broker, PERSISTENT);
  await until(() => numbersOf(subscriber).includes(2), 'the backlog');
  t.deepEqual(numbersOf(subscriber), outcomes[0] === 'acknowledged' ? [0, 1, 2] : [0, 2]);
});

test('a host that is cloned with its data directory is refused, and the original goes on', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const a1 = await network.broker('a1', { host: site.host() });
  const stopped = await network.broker('a2', { host: site.host() });
  await stopped.kill('SIGTERM');
  const data = join(network.directory, 'clone');
  cpSync(stopped.settings.data, data, { recursive: true });
  const a2 = await stopped.restart();
  const traffic = await startSteadyTraffic(t, a2, [a1]);

  const twin = await network.broker('a2', { host: site.host(), data });
  await twin.waitFor(
    new RegExp(`copy of that of its twin a2 at ${a2.host.address}:7701: start it with an empty --data`),
  );
  await t.throwsAsync((await connectClient(t, twin)).publishAsync('steady/0', '0', { qos: 1 }), { code: 0x97 });
  await traffic.flow(500);
  await traffic.verify();
  await untilFormed([a1, a2]);
});
