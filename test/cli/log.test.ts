import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import test from 'ava';
import { LogOutput, MOST_HELD_BYTES } from '../../cli/log-output.ts';
import { createNetwork, PACKAGE_ROOT, run, toFlags } from '../support/processes.ts';
import { until } from '../support/wait.ts';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await once(server.close(), 'close');
  return port;
}

async function assertServes(t, output) {
  const mqttPort = await freePort();
  const flags = toFlags((await createNetwork(t)).settings('broker', { cluster: 'a', mqttPort }));
  const broker = spawn(process.execPath, [join(PACKAGE_ROOT, 'dist/cli/main.js'), 'broker', ...flags], {
    stdio: ['ignore', output, 'inherit'],
  });
  t.teardown(() => broker.kill('SIGKILL'));
  broker.stdout?.destroy();
  await until(async () => (await run(t, ['pub', '-p', mqttPort, 't', 'on'])).code === 0, 'the broker to serve');
  broker.kill('SIGTERM');
  t.deepEqual(await once(broker, 'exit'), [0, null]);
}

(existsSync('/dev/full') ? test : test.skip)('a broker whose log is on a full disk serves and stops', async (t) => {
  const full = openSync('/dev/full', 'w');
  t.teardown(() => closeSync(full));
  await assertServes(t, full);
});

test('a broker whose log is a closed pipe serves and stops', (t) => assertServes(t, 'pipe'));

test('the log holds a bounded part of what cannot be written, then resumes and counts the rest', async (t) => {
  const line = `${'x'.repeat(1023)}\n`;
  let roomBytes = 10;
  let written = '';
  const output = new LogOutput(
    (lines, cause) => output.write(`${lines} ${cause}\n`),
    (bytes) => {
      if (roomBytes === 0) throw Object.assign(new Error('full'), { code: 'ENOSPC' });
      const taken = bytes.subarray(0, roomBytes);
      roomBytes -= taken.length;
      written += taken;
      return taken.length;
    },
  );
  const kept = MOST_HELD_BYTES / line.length + 1;
  for (let count = 0; count < kept + 500; count++) output.write(line);
  roomBytes = Infinity;
  await until(() => written.endsWith('ENOSPC\n'), 'the log to resume');
  output.write('after\n');
  t.true(written === `${line.repeat(kept)}500 ENOSPC\nafter\n`);
});
