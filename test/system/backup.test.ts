import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { assertRefused } from '../cli/refusal.ts';
import { createNetwork, run } from '../support/processes.ts';
import { connectClient } from './traffic.ts';

/** A broker with 2 MB of retained messages, and an empty disk of 4 MiB. */
async function start(t) {
  const network = await createNetwork(t);
  const small = join(network.directory, 'small');
  mkdirSync(small);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', small]);
  t.teardown(() => execFileSync('umount', [small]));
  const broker = await network.broker('a1');
  const client = await connectClient(t, broker);
  await client.publishAsync('x', Buffer.alloc(2e6), { qos: 1, retain: true });
  return { network, small, client, backup: (file) => run(t, ['backup', '--data', broker.settings.data, file]) };
}

test('a backup onto a full disk is refused, leaves nothing, and does not disturb the broker', async (t) => {
  const { small, client, backup } = await start(t);
  writeFileSync(join(small, 'ballast'), Buffer.alloc(3 * 2 ** 20));
  assertRefused(t, await backup(join(small, 'copy.db')), /needs \d+ bytes free in .*small, which has 1048576: /);
  t.deepEqual(readdirSync(small), ['ballast']);
  await client.publishAsync('y', 'stored', { qos: 1, retain: true });
  rmSync(join(small, 'ballast'));
  t.like(await backup(join(small, 'copy.db')), { code: 0 });
});

test('a restore onto a full disk leaves the data that is there', async (t) => {
  const { network, small, backup } = await start(t);
  const [file, former] = [join(network.directory, 'copy.db'), Buffer.alloc(3 * 2 ** 20, 1)];
  t.like(await backup(file), { code: 0 });
  writeFileSync(join(small, 'broker.db'), former);
  assertRefused(t, await run(t, ['restore', '--data', small, file]), /\(ENOSPC\): check the free space/);
  t.deepEqual(readdirSync(small).sort(), ['broker.db', 'broker.lock']);
  t.true(readFileSync(join(small, 'broker.db')).equals(former));
});
