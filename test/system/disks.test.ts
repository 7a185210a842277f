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

test('a full disk acknowledges nothing falsely, names the file, and recovers when there is room', async (t) => {
  const network = await createNetwork(t);
  const data = join(network.directory, 'small');
  mkdirSync(data);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', data]);
  t.teardown(() => execFileSync('umount', [data]));
  writeFileSync(join(data, 'ballast'), Buffer.alloc(6 * 2 ** 20));
  const broker = await network.broker('a1', { data });
  const persistent = { clientId: 'keeper', clean: false, protocolVersion: 4 };
  const absent = await connectClient(t, broker, persistent);
  await absent.subscribeAsync('x', { qos: 1 });
  await absent.endAsync();

  const publisher = await connectClient(t, broker);
  const acknowledged = [];
  const isFull = () => broker.output.includes(`cannot use ${join(data, 'broker.db')} (database or disk is full)`);
  for (let number = 0; number < 200 && !isFull(); number++) {
    publisher.publish('x', String(number).padEnd(50_000), { qos: 1 }, (error) => error || acknowledged.push(number));
    await until(() => acknowledged.includes(number) || isFull(), 'PUBACK, or the error');
  }
  t.regex((await broker.status()).problems[0], /broker\.db/);

  // What is on the disk now is all that a crash would leave.
  const copy = join(network.directory, 'copy');
  cpSync(data, copy, { recursive: true });
  const survivor = await connectClient(
    t,
    await network.broker('a1', { data: copy, group: '239.255.77.79:7702' }),
    persistent,
  );
  await until(() => survivor.received.length >= acknowledged.length, 'all that was acknowledged');
  t.deepEqual(
    survivor.received.map(({ payload }) => Number(payload)),
    acknowledged,
  );
  t.true(acknowledged.length > 10);

  const count = acknowledged.length;
  rmSync(join(data, 'ballast'));
  await until(() => acknowledged.length > count, 'the message that was caught');
  await publisher.publishAsync('x', 'accepted again', { qos: 1 });
  t.deepEqual((await broker.status()).problems, []);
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
