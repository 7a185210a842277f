import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { run } from '../support/processes.ts';
import { runBroker, sandbox } from '../support/running.ts';
import { assertRefused } from './refusal.ts';

test("a command finds the HTTP port in the broker's file, in its variable, or for a free one in its data", async (t) => {
  const { http, data } = await runBroker(t);
  const [moved, free] = [`http_port = ${http.port}`, `http_port = 0\ndata = '${data}'`].map((text, index) => {
    const file = join(sandbox(t).directory, `${index}.toml`);
    writeFileSync(file, text);
    return file;
  });
  const services = (args, env = {}) => run(t, ['services', '--json', ...args], { env });
  const [both, ...found] = await Promise.all([
    services(['--config', moved, '--port', http.port]),
    services(['--config', moved]),
    services([], { SKERRY_CONFIG: free }),
    services([], { SKERRY_HTTP_PORT: String(http.port) }),
  ]);
  assertRefused(t, both, /give one kind/);
  for (const result of found) t.like(result, { code: 0, stdout: '[]\n' });
});
