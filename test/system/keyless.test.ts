import { existsSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { run, skerry, startServer, temporaryDirectory, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { DISCARD_PORT, startCapture } from './capture.ts';
import { createLab } from './lab.ts';
import { subscribe, untilReaching } from './traffic.ts';

/** Plain `skerry manager` and `skerry broker`, and two more brokers that differ only where they must. */
async function startKeyless(t, host) {
  const home = temporaryDirectory(t);
  const start = (kind, settings = {}) => startServer(t, kind, settings, { host, env: { HOME: home } });
  const beside = (name) => ({ name, data: join(home, name), mqttPort: 0, httpPort: 0, linkPort: 0 });
  const manager = await start('manager');
  const plain = await start('broker');
  await untilFormed([plain]);
  const others = await Promise.all([
    start('broker', beside('second')),
    start('broker', { ...beside('b1'), cluster: 'b' }),
  ]);
  const brokers = [plain, ...others];
  await untilFormed(brokers);
  return { home, manager, brokers };
}

test('without a key, brokers and a manager form a network over loopback, and send nothing on the LAN', async (t) => {
  const site = createLab(t).site('a');
  const [host, neighbour] = [site.host(), site.host()];
  const capture = await startCapture(t, site, 'bridge0');
  const { home, manager, brokers } = await startKeyless(t, host);
  const [plain, , b1] = brokers;

  t.like(manager, { address: '127.0.0.1:7700', httpPort: 7781 });
  t.like(plain, { cluster: 'local', mqttPort: 1883, httpPort: 7780 });
  t.like(await plain.status(), { address: '127.0.0.1:7701', manager: '127.0.0.1:7700' });
  for (const kind of ['broker', 'manager']) t.true(existsSync(join(home, '.skerry', kind, `${kind}.db`)));
  await untilReaching(t, b1, 'plant', await Promise.all(brokers.map((broker) => subscribe(t, broker, 'plant'))));

  const subscriber = skerry(t, ['sub', '-C', 1, 'office'], { host });
  await subscriber.waitFor(/^subscribed to office at 127\.0\.0\.1:1883$/m);
  t.is((await run(t, ['pub', 'office', 'hello'], { host })).code, 0);
  t.like(await subscriber.ended(), { code: 0, stdout: 'hello\n' });
  t.regex((await run(t, ['status'], { host })).stdout, /^broker .* of cluster local$/m);

  await Promise.all(brokers.map((broker) => broker.kill('SIGTERM')));
  t.regex((await run(t, ['status'], { host })).stdout, /^manager: /);
  await manager.kill('SIGTERM');
  await capture.stop(neighbour, site.gateway);
  t.deepEqual(capture.packets(`ip and not (host ${neighbour.address} and (icmp or udp port ${DISCARD_PORT}))`), []);
});

test('without a key, nothing is accepted from the LAN', async (t) => {
  const site = createLab(t).site('a');
  const [host, neighbour] = [site.host(), site.host()];
  // As if another program, such as a broker with a key, had joined the group on the LAN. The kernel then hands the
  // LAN's datagrams to every socket on the group's port.
  host.ip('address add 239.255.77.77/32 dev lan0 autojoin');
  const { brokers } = await startKeyless(t, host);
  const capture = await startCapture(t, site, 'bridge0');

  for (const port of [1883, 7700, 7701, 7780, 7781]) {
    await t.throwsAsync(neighbour.dial(port, host.address), { message: 'ECONNREFUSED' });
  }

  // A broker counts each such datagram that it looks at. The last one, over loopback, shows that it does.
  const junk = 'not a sealed datagram '.repeat(5);
  neighbour.sendDatagram('239.255.77.77', 7702, junk);
  for (const port of [7701, 7702]) neighbour.sendDatagram(host.address, port, junk);
  await capture.stop(neighbour, site.gateway);
  host.sendDatagram('127.0.0.1', 7701, junk);
  const rejected = () => Promise.all(brokers.map(async (broker) => (await broker.status()).counters.rejectedDatagrams));
  await until(async () => (await rejected())[0] > 0, 'the datagram over loopback to be counted');

  t.deepEqual(await rejected(), [1, 0, 0]);
  t.is(capture.packets(`src ${neighbour.address} and dst 239.255.77.77`).length, 1);
  t.deepEqual(capture.packets(`udp and src ${host.address}`), []);
});
