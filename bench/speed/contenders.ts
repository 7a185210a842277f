// How each broker is started, on loopback. Each function gives the ports to publish and subscribe at, and the processes.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  createNetwork,
  launch,
  PACKAGE_ROOT,
  startServer,
  temporaryDirectory,
  untilFormed,
} from '../../test/support/processes.ts';

/** Debian puts both outside a user's path. */
export const PEER_ENVIRONMENT = { PATH: `${process.env.PATH}:/usr/sbin` };

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function start(scope, argv, ready) {
  const server = launch(scope, argv, { env: PEER_ENVIRONMENT });
  await server.waitFor(ready);
  return server;
}

function configure(scope, lines) {
  const directory = temporaryDirectory(scope);
  const file = join(directory, 'config');
  writeFileSync(file, `${lines(directory).join('\n')}\n`);
  return file;
}

function peer(first, last = first) {
  return { from: first.mqttPort, to: last.mqttPort, servers: [...new Set([first, last])], peer: true };
}

/** Publishers are at the last broker of the list's first half, and subscribers at the last of all. `lanes` is TOML. */
export async function skerry(scope, names, { slowSync = false, address = '127.0.0.1', lanes, linkPorts } = {}) {
  const network = await createNetwork(scope);
  const env = { SKERRY_LANES: lanes, ...(slowSync && slowSyncEnvironment(network.directory)) };
  if (names.length > 1) await network.manager({ address });
  const brokers = [];
  for (const [index, name] of names.entries()) {
    const settings = network.settings('broker', { name, cluster: name[0], address, linkPort: linkPorts?.[index] ?? 0 });
    brokers.push(await startServer(scope, 'broker', settings, { env }));
  }
  if (names.length > 1) await untilFormed(brokers);
  return { from: brokers[Math.ceil(names.length / 2) - 1].mqttPort, to: brokers.at(-1).mqttPort, servers: brokers };
}

function slowSyncEnvironment(directory) {
  const library = join(directory, 'slow-sync.so');
  execFileSync('cc', ['-shared', '-fPIC', '-o', library, join(PACKAGE_ROOT, 'test/system/slow-sync.c')]);
  return { LD_PRELOAD: library, SYNC_GATE: join(directory, 'no-gate') };
}

async function startMosquitto(scope, lines = []) {
  const mqttPort = await freePort();
  const file = configure(scope, () => [
    `listener ${mqttPort} 127.0.0.1`,
    'allow_anonymous true',
    'set_tcp_nodelay true',
    'max_inflight_messages 0',
    'max_queued_messages 0',
    ...lines,
  ]);
  return Object.assign(await start(scope, ['mosquitto', '-c', file], /version \S+ running/), { mqttPort });
}

export async function mosquitto(scope) {
  return peer(await startMosquitto(scope));
}

export async function mosquittoBridge(scope) {
  const far = await startMosquitto(scope);
  const bridge = ['connection far', `address 127.0.0.1:${far.mqttPort}`, 'topic # out 1', 'notifications false'];
  const near = await startMosquitto(scope, bridge);
  await far.waitFor(/New bridge connected/);
  return peer(near, far);
}

async function startNats(scope, name, lines = []) {
  const mqttPort = await freePort();
  const file = configure(scope, (directory) => [
    `server_name: ${name}`,
    'listen: "127.0.0.1:-1"',
    `jetstream { store_dir: "${directory}", domain: ${name} }`,
    `mqtt { listen: "127.0.0.1:${mqttPort}", max_ack_pending: 1024 }`,
    ...lines,
  ]);
  return Object.assign(await start(scope, ['nats-server', '-c', file], /Server is ready/), { mqttPort });
}

export async function nats(scope) {
  return peer(await startNats(scope, 'only'));
}

export async function natsLeafNodes(scope) {
  const port = await freePort();
  const hub = await startNats(scope, 'hub', [`leafnodes { listen: "127.0.0.1:${port}" }`]);
  const leaf = await startNats(scope, 'leaf', [`leafnodes { remotes: [{ url: "nats://127.0.0.1:${port}" }] }`]);
  await hub.waitFor(/Leafnode connection created/);
  return peer(leaf, hub);
}

async function startScript(scope, name) {
  const mqttPort = await freePort();
  const script = fileURLToPath(new URL(`./${name}.js`, import.meta.url));
  const server = Object.assign(await start(scope, [process.execPath, script, `${mqttPort}`], /ready/), { mqttPort });
  return peer(server);
}

export const aedes = (scope) => startScript(scope, 'aedes');
export const ceiling = (scope) => startScript(scope, 'ceiling');
