import { spawnSync } from 'node:child_process';
import { closeSync, fsyncSync, openSync, readFileSync, writeSync } from 'node:fs';
import { arch, cpus, release, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { PACKAGE_ROOT, temporaryDirectory } from '../../test/support/processes.ts';
import { VERSION } from '../../wire/version.ts';
import { median, rounded } from '../figures.ts';
import { withScope } from '../scope.ts';
import { PEER_ENVIRONMENT } from './contenders.ts';

const SYNCS = 200;

/** The rows of a table. It throws if a peer is not installed. */
export async function describeMachine() {
  const aedes = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'node_modules/aedes/package.json'), 'utf8'));
  const model = /Model name:\s+(.*)/.exec(outputOf('lscpu'))?.[1] ?? cpus()[0].model;
  const facts = {
    Hardware: `${cpus().length} cores of ${model} (${arch()}), ${Math.round(totalmem() / 2 ** 30)} GiB`,
    System: `${type()} ${release().split('-')[0]}, Node.js ${process.versions.node}`,
    'A sync of 4 kB': `${rounded(await withScope(syncMs))} ms`,
    Brokers: `Skerry ${VERSION}, Mosquitto ${versionOf('mosquitto', '-h')}, NATS ${versionOf('nats-server', '-v')}, aedes ${aedes.version}`,
  };
  return Object.entries(facts).map(([What, Is]) => ({ What, Is }));
}

function outputOf(program, ...args) {
  return spawnSync(program, args, { env: PEER_ENVIRONMENT, encoding: 'utf8' }).stdout ?? '';
}

function versionOf(program, flag) {
  const [version] = /\d+\.\d+\.\d+/.exec(outputOf(program, flag)) ?? [];
  if (!version) throw new Error(`${program} is missing: install it, on Debian with "apt install ${program}"`);
  return version;
}

/** On the disk that the brokers' data goes to. */
function syncMs(scope) {
  const file = openSync(join(temporaryDirectory(scope), 'synced'), 'a');
  scope.teardown(() => closeSync(file));
  const timesMs = Array.from({ length: SYNCS }, () => {
    writeSync(file, Buffer.alloc(4096));
    const beganAtMs = performance.now();
    fsyncSync(file);
    return performance.now() - beganAtMs;
  });
  return median(timesMs);
}
