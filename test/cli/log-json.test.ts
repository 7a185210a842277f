import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import test from 'ava';
import { createNetwork, run, skerry, toFlags } from '../support/processes.ts';
import { assertRefused } from './refusal.ts';

const MISCHIEF = `
if (process.argv[2] === 'video') throw new Error('a crash in a lane');
if (process.argv[2] === 'broker') {
  const timer = setInterval(() => {
    if (process.listenerCount('SIGTERM') === 0) return;
    process.emitWarning('a remark');
    clearInterval(timer);
  }, 10).unref();
}`;

test("a lane's crash and a warning of Node are lines of the log", async (t) => {
  const network = await createNetwork(t);
  const script = join(network.directory, 'mischief.mjs');
  writeFileSync(script, MISCHIEF);
  const env = {
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${pathToFileURL(script)}`,
    SKERRY_LANES: '{ video = { client_ids = ["camera-*"] } }',
  };
  const broker = skerry(t, ['broker', ...toFlags(network.settings('broker', { cluster: 'a' }))], { env });
  await broker.waitFor(/a process of lane video writes: .*a crash in a lane/);
  await broker.waitFor(/Node.js warns: a remark/);
  await broker.waitFor(/ready: broker/);
  const { stdout, stderr } = await broker.kill('SIGTERM');
  t.is(stderr, '');
  for (const line of stdout.trim().split('\n')) t.truthy(JSON.parse(line).msg);
});

test('a config file that is passed without --config, or not at all, is pointed out', async (t) => {
  const network = await createNetwork(t);
  const cwd = network.directory;
  writeFileSync(join(cwd, 'manager.toml'), '');
  const manager = skerry(t, ['manager', ...toFlags({ ...network.settings('manager'), keyFile: undefined })], { cwd });
  assertRefused(t, await run(t, ['broker', 'broker.toml']), /"broker.toml" is no option: .* --config/);
  await manager.waitFor(/manager.toml is not read.*--config manager.toml/);
});
