// Real brokers and managers inside the test's process, on loopback. Each test has a network key of its own,
// so tests that run side by side never meet.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dashboardAssets } from '../../broker/admin/dashboard/assets.ts';
import { brokerSettings } from '../../broker/settings.ts';
import { startBroker } from '../../broker/start.ts';
import { managerSettings } from '../../manager/settings.ts';
import { startManager } from '../../manager/start.ts';
import { NetworkKey } from '../../wire/keys/key.ts';

const sandboxes = new WeakMap();

/** The directory, the key and the log that all programs of one test share. */
export function sandbox(t) {
  if (sandboxes.has(t)) return sandboxes.get(t);
  const directory = mkdtempSync(join(tmpdir(), 'skerry-test-'));
  const box = { directory, keyFile: join(directory, 'key'), running: [], lines: [] };
  writeFileSync(box.keyFile, NetworkKey.generate());
  sandboxes.set(t, box);
  t.teardown(async () => {
    if (!t.passed) t.log(box.lines.join('\n'));
    await Promise.all(box.running.map((program) => program.stop()));
    rmSync(directory, { recursive: true });
  });
  return box;
}

async function run(t, start, schema, settings) {
  const box = sandbox(t);
  const data = settings.data ?? mkdtempSync(join(box.directory, 'data-'));
  const lines = [];
  const log = (line) => {
    lines.push(line);
    box.lines.push(`${settings.name ?? settings.cluster ?? 'manager'}: ${line}`);
  };
  const defaults = { keyFile: box.keyFile, address: '127.0.0.1', httpPort: 0, data };
  const logger = { debug() {}, info: log, warn: log, error: log };
  const program = await start(schema.parse({ ...defaults, ...settings }), logger);
  box.running.push(program);
  return Object.assign(program, { data, lines });
}

export async function runBroker(t, settings = {}) {
  const broker = await run(t, startBroker, brokerSettings, { cluster: 'test', mqttPort: 0, linkPort: 0, ...settings });
  return Object.assign(broker, { url: `mqtt://${broker.mqtt.host}:${broker.mqtt.port}` });
}

/** Where a lane has a port of its own. */
export function laneEndpoint(broker, lane, scheme = 'mqtt') {
  const { urls } = broker.status().lanes.find(({ name }) => name === lane);
  const { hostname, port } = new URL(urls.find((url) => url.startsWith(`${scheme}:`)));
  return { host: hostname, port: Number(port) };
}

export function runManager(t, settings = {}) {
  const start = (parsed, logger) => startManager(parsed, logger, dashboardAssets);
  return run(t, start, managerSettings, { port: 0, ...settings });
}

/** A broker whose ordered topics wait, since it has yet to reach its manager. Its `settings` start it again. */
export async function strandedBroker(t) {
  const silent = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  t.teardown(() => silent.close());
  const settings = { manager: `127.0.0.1:${silent.address().port}` };
  return Object.assign(await runBroker(t, settings), { settings });
}
