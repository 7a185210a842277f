import test from 'ava';
import { createNetwork, run, toFlags, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { ownNames } from './addressing.ts';
import { createLab } from './lab.ts';
import { startSteadyTraffic } from './steady-traffic.ts';

const statusesOf = (brokers) => Promise.all(brokers.map((broker) => broker.status()));

/** The hosts stay in the group, and get nothing for it. Gives the function that heals it. */
function dropMulticast(hosts) {
  for (const host of hosts) {
    host.nft(`table ip snooping {
      chain deaf {
        type filter hook prerouting priority -500
        ip daddr 224.0.0.0/4 drop
      }
    }`);
  }
  return () => {
    for (const host of hosts) host.nft('delete table ip snooping');
  };
}

test('when multicast stops, the cluster carries on by unicast, says so, and goes back', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const brokers = await Promise.all(['a1', 'a2', 'a3'].map((name) => network.broker(name, { host: site.host() })));
  await untilFormed(brokers);
  const before = await statusesOf(brokers);
  const [origin, other] = brokers.filter((_, index) => before[index].role === 'member');
  const traffic = await startSteadyTraffic(t, origin, [other]);
  const untilServing = (count, awaited) =>
    until(async () => (await statusesOf(brokers)).every(({ unicast }) => unicast.length === count), awaited, 20_000);

  const droppedMs = performance.now();
  const heal = dropMulticast(brokers.map(({ host }) => host));
  await untilServing(2, 'the fallback');
  await traffic.flow(500);
  t.log(`delivery paused for at most ${traffic.longestPauseMs(other.name, droppedMs)} ms`);
  const { stdout } = await run(t, ['status'], { host: origin.host });
  t.regex(stdout, /^by unicast +a\d, a\d$/m);
  t.regex(stdout, /^problem: multicast from this broker does not reach a\d, a\d/m);
  const places = (statuses) => statuses.map(({ id, role }) => [id, role]);
  t.deepEqual(places(await statusesOf(brokers)), places(before));

  await other.kill();
  brokers[brokers.indexOf(other)] = await other.restart();
  await untilFormed(brokers);
  await traffic.flow(500);

  heal();
  await untilServing(0, 'the return to multicast');
  await traffic.verify();
  await until(async () => (await statusesOf(brokers)).every(({ problems }) => problems.length === 0), 'no problems');
});

test('a subnet without multicast forms a cluster from one address, and outlives the broker there', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const hosts = [site.host(), site.host(), site.host()];
  dropMulticast(hosts);
  const a1 = await network.broker('a1', { host: hosts[0] });
  const peer = `${hosts[0].address}:7701`;
  const [a2, a3] = await Promise.all([
    network.broker('a2', { host: hosts[1], peer, noRepresentative: true }),
    network.broker('a3', { host: hosts[2], peer }),
  ]);
  await untilFormed([a1, a2, a3]);
  const traffic = await startSteadyTraffic(t, a2, [a1]);

  await a1.kill();
  await untilFormed([a2, a3]);
  const back = await a1.restart();
  await untilFormed([back, a2, a3]);
  await traffic.flow(1500);
  await traffic.verify();
  for (const status of await statusesOf([back, a2, a3])) t.like(status, { representative: 'a3', problems: [] });
  t.is((await a2.status()).unicast.length, 2);
});

test('a peer beyond loopback is refused without a key', async (t) => {
  const site = createLab(t).site('a');
  const { data } = (await createNetwork(t)).settings('broker');
  const peer = site.unusedAddress();
  const { code, stderr } = await run(t, ['broker', ...toFlags({ data, peer: `${peer}:7701` })], { host: site.host() });
  t.not(code, 0);
  t.true(stderr.includes(`--peer ${peer} is beyond loopback, which needs a network key`), stderr);
});

test('brokers on one machine find each other by one list of peers, with no key and no common group', async (t) => {
  const host = createLab(t).site('a').host();
  const network = await createNetwork(t);
  const peer = ['localhost:7711', 'localhost:7712', '127.0.0.1:7713', '[::1]:7711'];
  const common = { host, keyFile: undefined, peer, mqttPort: 0, httpPort: 0 };
  const brokers = await Promise.all(
    [1, 2, 3].map((n) => network.broker(`a${n}`, { ...common, linkPort: 7710 + n, group: `239.255.77.${n}:772${n}` })),
  );
  await untilFormed(brokers);
  const traffic = await startSteadyTraffic(t, brokers[0], [brokers[1]]);
  await traffic.flow(500);
  await traffic.verify();
  for (const broker of brokers) {
    t.deepEqual((await broker.status()).problems, []);
    t.is(broker.output.match(/cannot send to \[::1\]:7711 \(this broker is on 127.0.0.1/g).length, 1);
  }
});

test('hosts that share one list of names form a cluster, and a name that leads nowhere holds up none', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const hosts = [site.host(), site.host(), site.host()];
  dropMulticast(hosts);
  // As on Debian, a host's own name is on loopback.
  for (const own of hosts)
    ownNames(t, own, ...hosts.map((host, n) => `${host === own ? '127.0.1.1' : host.address} h${n}`));
  const peer = ['dead1:7701', 'dead2:7701', 'h0:7701', 'h1:7701', 'h2:7701'];
  const first = await network.broker('a1', { host: hosts[0], peer });
  const others = await Promise.all([1, 2].map((n) => network.broker(`a${n + 1}`, { host: hosts[n], peer })));
  await untilFormed([first, ...others]);
  for (const status of await statusesOf(others)) t.like(status, { representative: 'a1', problems: [] });
});
