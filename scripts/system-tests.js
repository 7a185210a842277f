// Runs the system tests. Much of their time is spent waiting out cuts and timeouts, so two lanes of files share the
// machine. All other files come after those, one at a time. With arguments, it only hands them to AVA.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';

/** These hold deadlines with room to spare, and still meet neither each other nor a file that keeps the cores busy. */
const TIMED = ['nothing-lost', 'recovery', 'services'];
/** These need little of a core, and hold no deadline. */
const LIGHT = [
  'addresses',
  'bridges',
  'disks',
  'exposure',
  'interfaces',
  'ipv6',
  'keyless',
  'nearest-broker',
  'real-clients-mosquitto',
  'real-clients-own',
  'real-clients-paho',
  'real-clients-services',
  'real-clients-zeep',
  'sites',
  'slow-links',
  'unicast',
];

const OTHERS = readdirSync('test/system', { recursive: true })
  .filter((file) => file.endsWith('.test.ts'))
  .map((file) => file.replace('.test.ts', ''))
  .filter((name) => !TIMED.includes(name) && !LIGHT.includes(name));

const fileOf = (name) => `build/test/system/${name}.test.js`;

/** Output that is `held` is shown at the end, so that the reports of two lanes do not mix. Gives that output. */
async function runAva(args, { held = false } = {}) {
  const stdio = held ? ['ignore', 'pipe', 'pipe'] : 'inherit';
  const ava = spawn('ava', ['--config', 'test/system/ava.config.js', ...args], { stdio });
  const output = [];
  for (const stream of [ava.stdout, ava.stderr]) stream?.on('data', (bytes) => output.push(bytes));
  const [code] = await once(ava, 'close');
  if (code !== 0) process.exitCode = 1;
  return Buffer.concat(output);
}

const args = process.argv.slice(2);
if (args.length > 0) await runAva(args);
else {
  const [report] = await Promise.all([runAva(LIGHT.map(fileOf), { held: true }), runAva(TIMED.map(fileOf))]);
  process.stdout.write(report);
  await runAva(OTHERS.map(fileOf));
}
if (process.exitCode) console.error('Some system tests failed: see the reports above.');
