import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { createNetwork, run, startServer, toFlags, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { assertRefused } from './refusal.ts';

// From the range for documentation, so no host has it.
const FOREIGN_ADDRESS = '192.0.2.1';

function attempt(t, network, kind, settings) {
  const cluster = kind === 'broker' ? 'a' : undefined;
  return run(t, [kind, ...toFlags(network.settings(kind, { cluster, ...settings }))]);
}

test.serial('a broker starts from a file, variables and flags together, and logs JSON', async (t) => {
  const network = await createNetwork(t);
  const config = join(network.directory, 'skerry.toml');
  writeFileSync(config, '\ufeffcluster = "file"\r\nname = "file"\r\ndata = "state"\r\n');
  const env = { SKERRY_CONFIG: config, SKERRY_NAME: 'variable', SKERRY_FANOUT: '2' };
  const broker = await startServer(t, 'broker', network.settings('broker', { data: undefined }), { env });

  t.like(await broker.status(), { cluster: 'file', name: 'variable' });
  t.true(existsSync(join(network.directory, 'state', 'broker.db')));
  const first = JSON.parse(broker.stdout.split('\n')[0]);
  t.is(first.level, 'warn');
  t.regex(first.msg, /SKERRY_FANOUT .* did you mean SKERRY_FAN_OUT\?/);
});

for (const signal of ['SIGINT', 'SIGTERM']) {
  test.serial(`${signal} stops a broker and a manager cleanly`, async (t) => {
    const network = await createNetwork(t);
    const manager = await network.manager();
    const broker = await network.broker('a1', { manager: manager.address });
    await until(async () => (await manager.status()).root === 'a', 'the cluster to register');
    t.like(await broker.kill(signal), { code: 0, stderr: '' });
    t.like(await manager.kill(signal), { code: 0, stderr: '' });
  });
}

test.serial("a broker's port or data directory in use is named with the cure", async (t) => {
  const network = await createNetwork(t);
  const first = await network.broker('a1');
  const linkPort = (await first.status()).address.split(':')[1];
  const [mqtt, http, link, data] = await Promise.all([
    attempt(t, network, 'broker', { mqttPort: first.mqttPort }),
    attempt(t, network, 'broker', { httpPort: first.httpPort }),
    attempt(t, network, 'broker', { linkPort }),
    attempt(t, network, 'broker', { data: first.settings.data }),
  ]);
  assertRefused(t, mqtt, new RegExp(`${first.mqttPort}.* in use`), /--mqtt-port/);
  assertRefused(t, http, new RegExp(`${first.httpPort}.* in use`), /--http-port/);
  assertRefused(t, link, new RegExp(`${linkPort}.* in use`), /--link-port/);
  assertRefused(t, data, /in use/, /--data/);
  t.true(data.stderr.includes(first.settings.data));
});

test.serial("a manager's port or data directory in use is named with the cure", async (t) => {
  const network = await createNetwork(t);
  const first = await network.manager();
  const port = first.address.split(':')[1];
  const [taken, data] = await Promise.all([
    attempt(t, network, 'manager', { port }),
    attempt(t, network, 'manager', { data: first.settings.data }),
  ]);
  assertRefused(t, taken, new RegExp(`${port}.* in use`), /--port/);
  assertRefused(t, data, /in use/, /--data/);
});

test.serial('a taken cluster name is logged with the cure, and the first holder keeps it', async (t) => {
  const network = await createNetwork(t);
  const manager = await network.manager();
  const holder = await network.broker('a1', { manager: manager.address });
  await until(async () => (await manager.status()).root === 'a', 'the first cluster to register');

  // Another multicast group stands for another LAN.
  const { group } = (await createNetwork(t)).settings('broker');
  const claimant = await network.broker('a2', { manager: manager.address, group });
  const [line] = await claimant.waitFor(/^.*taken.*$/m);
  t.regex(line, /--cluster/);
  t.regex((await run(t, ['status', '-p', claimant.httpPort])).stdout, /^problem: .*taken/m);
  t.like(await manager.status(), { clusters: [{ name: 'a', representative: 'a1' }] });
  await untilFormed([holder]);
});

test.serial('an address beyond loopback without a key is refused with the command that makes one', async (t) => {
  const network = await createNetwork(t);
  const open = { keyFile: undefined, address: FOREIGN_ADDRESS };
  for (const result of await Promise.all(['broker', 'manager'].map((kind) => attempt(t, network, kind, open)))) {
    assertRefused(t, result, /192\.0\.2\.1/, /skerry keygen/);
  }
});

test.serial('settings that are wrong, or unsafe together, are refused in one line', async (t) => {
  const network = await createNetwork(t);
  const keyFile = join(network.directory, 'wrong.key');
  writeFileSync(keyFile, 'secret');
  const [value, key, cluster, tls] = await Promise.all([
    attempt(t, network, 'broker', { fanOut: 0 }),
    attempt(t, network, 'broker', { keyFile }),
    attempt(t, network, 'broker', { cluster: undefined }),
    attempt(t, network, 'broker', { wssPort: 0 }),
  ]);
  assertRefused(t, value, /--fan-out is "0", but must be a whole number from 1/);
  assertRefused(t, key, /wrong\.key/, /skerry keygen/);
  assertRefused(t, cluster, /--cluster/);
  assertRefused(t, tls, /--wss-port/, /--tls-cert and --tls-key/);
});
