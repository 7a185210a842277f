import test from 'ava';
import { createNetwork, run, toFlags, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { startThreeSites } from './three-sites.ts';
import { subscribe, untilReaching } from './traffic.ts';

async function assertExchange(t, one, other) {
  await untilReaching(t, one, 'there', [await subscribe(t, other, 'there')]);
  await untilReaching(t, other, 'back', [await subscribe(t, one, 'back')]);
  t.pass();
}

function containerHost(site) {
  const host = site.host();
  host.addInterface('docker0', '10.78.1.1');
  host.addInterface('br-0123456789ab', '10.78.2.1');
  return host;
}

test('a broker takes the network card and leaves container bridges alone', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const a1 = await network.broker('a1', { host: containerHost(site) });
  const a2 = await network.broker('a2', { host: site.host() });
  await untilFormed([a1, a2]);
  t.is((await a1.status()).address, `${a1.host.address}:7701`);
  await assertExchange(t, a1, a2);
});

test('with two network cards a broker names the choices and stops, and --address settles it', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const host = containerHost(site);
  host.addInterface('lan1', '10.78.3.1');
  // Multicast follows the default route unless it is told otherwise.
  host.ip('route replace default dev lan1');

  const { code, stderr } = await run(t, ['broker', ...toFlags(network.settings('broker', { cluster: 'a' }, host))], {
    host,
  });
  t.is(code, 1);
  t.regex(stderr, /^error: [^\n]+\n$/);
  for (const part of ['lan0', host.address, 'lan1', '10.78.3.1', '--address']) t.true(stderr.includes(part), part);
  t.notRegex(stderr, /docker0|br-/);

  const a1 = await network.broker('a1', { host, address: host.address });
  const a2 = await network.broker('a2', { host: site.host() });
  await untilFormed([a1, a2]);
  await assertExchange(t, a1, a2);
});

test('a broker that boots before its network is up serves local clients, and joins later', async (t) => {
  const { sites, network, brokers, c2 } = await startThreeSites(t);
  const host = sites.b.host({ connected: false });
  const late = await network.broker('b3', { host });
  t.is((await late.status()).address, null);
  const local = await subscribe(t, late, 'plant/#');
  await untilReaching(t, late, 'plant/local', [local]);

  host.connect();
  await untilFormed([...brokers, late]);
  t.is((await late.status()).address, `${host.address}:7701`);
  await untilReaching(t, c2, 'plant/remote', [local]);
  await assertExchange(t, late, c2);
});

for (const [role, name] of [
  ['member', 'b2'],
  ['representative', 'b1'],
]) {
  test(`a ${role} whose address changes keeps its clients, and joins again`, async (t) => {
    const { sites, brokers, c2, [name]: moved } = await startThreeSites(t);
    const local = await subscribe(t, moved, 'plant/#');
    const remote = await subscribe(t, c2, 'office/#');
    await untilReaching(t, c2, 'plant/before', [local]);
    await untilReaching(t, moved, 'office/before', [remote]);

    moved.host.connect(sites.b.unusedAddress());
    await untilReaching(t, moved, 'plant/local', [local]);
    await until(async () => (await moved.status()).address === `${moved.host.address}:7701`, 'the new address');
    await untilFormed(brokers);
    await untilReaching(t, c2, 'plant/after', [local]);
    await untilReaching(t, moved, 'office/after', [remote]);
  });
}
