// Runs the system tests. Much of their time is spent waiting out cuts and timeouts, so two rows of files share the
// machine. All other files come after those, one at a time. With arguments, it only hands them to AVA.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';

/** These need little of a core. Only the first row has deadlines, and none that is tight. Both take about as long. */
const SIDE_BY_SIDE = [
  [
    'deployment',
    'doctor',
    'ipv6',
    'keyless',
    'local-topics',
    'metrics',
    'nearest-broker',
    'nothing-lost',
    'python',
    'services',
    'sites',
  ],
  [
    'addresses',
    'backup',
    'bridges',
    'disks',
    'exposure',
    'interfaces',
    'real-clients-mosquitto',
    'real-clients-own',
    'real-clients-paho',
    'real-clients-services',
    'real-clients-zeep',
    'slow-links',
    'unicast',
  ],
];

/** A file that keeps the cores busy, or holds a tight deadline, belongs here. */
const OTHERS = readdirSync('test/system', { recursive: true })
  .filter((file) => file.endsWith('.test.ts'))
  .map((file) => file.replace('.test.ts', ''))
  .filter((name) => !SIDE_BY_SIDE.flat().includes(name));

const AVA = 'node_modules/ava/entrypoints/cli.mjs';

const fileOf = (name) => `build/test/system/${name}.test.js`;

/** Gives the output if it is `held`, so that the reports of two rows do not mix. */
async function runAva(args, { held = false } = {}) {
  const stdio = held ? ['ignore', 'pipe', 'pipe'] : 'inherit';
  const ava = spawn(process.execPath, [AVA, '--config', 'test/system/ava.config.js', ...args], { stdio });
  const output = [];
  for (const stream of [ava.stdout, ava.stderr]) stream?.on('data', (bytes) => output.push(bytes));
  const [code] = await once(ava, 'close');
  if (code !== 0) process.exitCode = 1;
  return Buffer.concat(output);
}

const args = process.argv.slice(2);
if (args.length > 0) await runAva(args);
else {
  const reports = await Promise.all(SIDE_BY_SIDE.map((names, index) => runAva(names.map(fileOf), { held: index > 0 })));
  process.stdout.write(Buffer.concat(reports));
  await runAva(OTHERS.map(fileOf));
}
if (process.exitCode) console.error('Some system tests failed: see the reports above.');
