import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { createNetwork, run, toFlags, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { ownNames } from './addressing.ts';
import { createLab } from './lab.ts';

const registered = (manager) => until(async () => (await manager.status()).clusters.length > 0, 'a cluster', 15_000);

function listening(host) {
  const lines = host.exec(['ss', '--listening', '--tcp', '--numeric', '--no-header']).trim().split('\n');
  return lines.map((line) => line.split(/\s+/)[3]).filter((address) => !address.startsWith('127.'));
}

test('a name is resolved anew on each dial, past a dead address, dead names and a dead name server', async (t) => {
  const lab = createLab(t);
  const [a, b] = [lab.site('a'), lab.site('b')];
  const network = await createNetwork(t);
  const [host, first, second] = [a.host(), b.host(), b.host()];
  const dead = `${b.unusedAddress()} manager.test`;
  const rename = ownNames(t, host, dead, `${first.address} manager.test`);
  // Each of these holds a look-up for longer than this test waits.
  const advertise = ['one', 'two', 'three', 'four', 'five'].map((name) => `${name}.test:7701`);
  const config = join(network.directory, 'bridge.toml');
  writeFileSync(config, '[[bridges]]\nname = "cloud"\nurl = "mqtt://six.test"\nout = ["#"]\n');
  const [old, fresh] = await Promise.all([first, second].map((host) => network.manager({ host })));
  const broker = await network.broker('a1', { host, manager: 'manager.test:7700', advertise, config });
  await registered(old);

  rename(dead, `${second.address} manager.test`);
  await old.kill();
  await registered(fresh);
  t.like(await broker.kill('SIGTERM'), { code: 0 });
});

test('a broker that is killed while a look-up hangs leaves no process behind', async (t) => {
  const host = createLab(t).site('a').host();
  ownNames(t, host);
  const broker = await (await createNetwork(t)).broker('a1', { host, manager: 'manager.test:7700' });
  await until(() => host.exec(['ss', '--udp', '--numeric']).includes(':53'), 'the look-up');
  await broker.kill();
  await t.notThrowsAsync(until(() => !host.exec(['ss', '--udp', '--numeric']).includes(':53'), 'its end'));
});

test('a second card that may be the LAN is never passed over in silence, whatever is advertised', async (t) => {
  const host = createLab(t).site('a').host({ connected: false });
  const network = await createNetwork(t);
  host.addInterface('usb0', '192.168.8.100');
  const broker = await network.broker('a1', { host, advertise: [`${host.address}:7701`] });
  const untilProblems = (count) => until(async () => (await broker.status()).problems.length === count, 'problems');
  host.connect();
  await untilProblems(1);
  const choices = /several networks: pass --address with one of .*\(lan0\), 192.168.8.100 \(usb0\)/;
  t.regex((await broker.status()).problems[0], choices);
  t.regex((await run(t, ['broker', ...toFlags(broker.settings)], { host })).stderr, choices);
  host.ip('link set lan0 down');
  await untilProblems(0);
});

test('a broker that starts on its modem and its tunnel moves to the LAN, and unseats nobody there', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const first = await network.broker('a1', { host: site.host() });
  const a2 = await network.broker('a2', { host: site.host() });
  const a3 = await network.broker('a3', { host: site.host() });
  await first.kill('SIGTERM');
  const host = site.host({ connected: false });
  const a4 = await network.broker('a4', { host, advertise: ['10.78.1.5:7701', '10.78.2.5:7701'] });
  host.addInterface('wwan0', '10.78.2.5');
  await a4.waitFor(/founding/);
  host.addInterface('tun0', '10.78.1.5');
  host.connect();
  await untilFormed([a2, a3, a4]);
  t.like(await a4.status(), { address: `${host.address}:7701`, representative: 'a2', problems: [] });
  await until(() => listening(host).length === 3, 'links on all three');
});

test('each address of a name has time for a round trip of 1.5 s', async (t) => {
  const lab = createLab(t);
  const [a, b] = [lab.site('a'), lab.site('b')];
  const network = await createNetwork(t);
  const [host, far] = [a.host(), b.host()];
  ownNames(t, host, `${far.address} manager.test`, `${b.unusedAddress()} manager.test`);
  b.delay(750);
  const [manager] = await Promise.all([
    network.manager({ host: far }),
    network.broker('a1', { host, manager: 'manager.test:7700' }),
  ]);
  await t.notThrowsAsync(registered(manager));
});

test('advertised addresses take links while they are up, and their coming and going disturbs nothing', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const host = site.host();
  const rename = ownNames(t, host, '10.78.2.5 lte.test');
  host.addInterface('wwan0', '10.78.2.5');
  const advertise = ['10.78.1.5:7701', 'lte.test:17701'];
  const a1 = await network.broker('a1', { host, advertise });
  const a2 = await network.broker('a2', { host: site.host() });
  await untilFormed([a1, a2]);
  const untilAt = (...others) =>
    until(() => String(listening(host).sort()) === String([`${host.address}:7701`, ...others]), `links at ${others}`);
  await untilAt('10.78.2.5:17701');
  const logged = a2.output;

  host.addInterface('tun0', '10.78.1.5');
  await untilAt('10.78.1.5:7701', '10.78.2.5:17701');
  host.ip('link delete tun0', 'address flush dev wwan0', 'address add 10.78.2.6/24 dev wwan0');
  await untilAt();
  rename('10.78.2.6 lte.test');
  await untilAt('10.78.2.6:17701');
  t.like(await a1.status(), { id: 1, address: `${host.address}:7701`, members: ['a1', 'a2'] });
  t.is(a2.output, logged);

  // Without its LAN it cannot know who represents the cluster, so it must not answer for it.
  host.ip('link set lan0 down');
  await until(() => listening(host).length === 0, 'no links to be taken');
  t.like(await a1.status(), {
    role: 'offline',
    problems: ['lan0 is not up on this host: other hosts are out of reach until it is back'],
  });
  host.connect();
  await untilAt('10.78.2.6:17701');
});

test('brokers that cannot join or send to the group start all the same, and warn once', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const [deaf, mute] = [site.host(), site.host()];
  deaf.setKernel('ipv4/igmp_max_memberships', 0);
  mute.nft('table ip mute { chain out { type filter hook output priority 0; ip daddr 224.0.0.0/4 drop; }; }');
  const manager = await network.manager({ host: deaf });
  const brokers = await Promise.all([
    network.broker('a1', { host: deaf, manager: manager.address }),
    network.broker('b1', { host: mute, manager: manager.address }),
  ]);
  await untilFormed(brokers);
  for (const { output } of brokers) t.is(output.match(/multicast does not work on .*--peer/g).length, 1);
  for (const { output } of [manager, ...brokers]) t.is(output.match(/cannot use mDNS/g).length, 1);
});
