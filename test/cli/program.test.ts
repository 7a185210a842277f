import { spawnSync } from 'node:child_process';
import { closeSync, fchmodSync, openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { NetworkKey } from '../../wire/keys/key.ts';
import { PACKAGE_ROOT, run, temporaryDirectory } from '../support/processes.ts';
import { assertRefused } from './refusal.ts';

test("--version prints the package's version", async (t) => {
  const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'));
  t.like(await run(t, ['--version']), { code: 0, stdout: `${version}\n` });
});

test('the help lists the commands, and that of a command its settings with their defaults', async (t) => {
  const { stdout } = await run(t, ['--help']);
  for (const name of ['broker', 'manager', 'keygen', 'pub', 'sub', 'status', 'services', 'demo']) {
    t.regex(stdout, new RegExp(`^  ${name} `, 'm'));
  }
  t.regex((await run(t, ['help', 'broker'])).stdout, /--mqtt-port <PORT> .*\(default: 1883\)/);
});

test('an unknown command or flag is named, with the nearest known one', async (t) => {
  assertRefused(t, await run(t, ['brokr']), /'brokr'.*Did you mean broker\?/);
  assertRefused(t, await run(t, ['broker', '--mqtt-prot', '1']), /'--mqtt-prot'.*Did you mean --mqtt-port\?/);
});

test('keygen prints a different key each time, in the form that --key-file reads', async (t) => {
  const file = join(temporaryDirectory(t), 'skerry.key');
  async function newFingerprint() {
    writeFileSync(file, (await run(t, ['keygen'])).stdout);
    return NetworkKey.read(file).fingerprint;
  }
  t.not(await newFingerprint(), await newFingerprint());
});

(process.platform === 'win32' ? test.skip : test)('keygen restricts the file that it writes to its owner', (t) => {
  const file = join(temporaryDirectory(t), 'skerry.key');
  const fd = openSync(file, 'w');
  fchmodSync(fd, 0o644);
  spawnSync(process.execPath, [join(PACKAGE_ROOT, 'dist/cli/main.js'), 'keygen'], { stdio: ['ignore', fd, 'inherit'] });
  closeSync(fd);
  t.is(statSync(file).mode & 0o777, 0o600);
  t.truthy(NetworkKey.read(file));
});
