import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { ownerOf } from '../../cli/settings/owner.ts';
import { readSettings } from '../../cli/settings/read.ts';
import { SCHEMAS } from '../../cli/settings/schemas.ts';
import { formatConfig } from '../../cli/settings/write.ts';
import { run, temporaryDirectory } from '../support/processes.ts';
import { runBroker, runManager } from '../support/running.ts';
import { assertRefused } from './refusal.ts';

function fileOf(t, text) {
  const file = join(temporaryDirectory(t), 'settings.toml');
  writeFileSync(file, text);
  return file;
}

test("neither program takes the other's file", (t) => {
  const refusal = (program, text) =>
    t.throws(() => readSettings(SCHEMAS[program], { config: fileOf(t, text) }, {})).message;
  t.regex(refusal('broker', formatConfig('manager', {})), /settings of a manager.*calls broker.toml$/);
  t.regex(refusal('manager', formatConfig('broker', {})), /settings of a broker.*calls manager.toml$/);
  t.regex(refusal('manager', 'cluster = "a"'), /settings of a broker/);
  t.regex(refusal('broker', 'program = "skerry"'), /^program in .* must be "broker" or "manager"/);
});

test('a file that does not name its program is known by its keys, or not at all', (t) => {
  const owners = ['mqtt-port = 1', 'port = 1', 'data = "d"'].map((text) => ownerOf(fileOf(t, text)));
  t.deepEqual(owners, ['broker', 'manager', undefined]);
});

test('status and backup find the program whose file they are given', async (t) => {
  const [broker, manager] = await Promise.all([runBroker(t, { name: 'a1' }), runManager(t)]);
  const brokerFile = fileOf(t, formatConfig('broker', { httpPort: broker.http.port }));
  const managerFile = fileOf(t, formatConfig('manager', { data: manager.data }));
  const [status, backup] = await Promise.all([
    run(t, ['status', '--config', brokerFile]),
    run(t, ['backup', '--config', managerFile, `${managerFile}.db`]),
  ]);
  t.regex(status.stdout, /^broker +a1 /);
  t.regex(backup.stdout, /^copied .*manager\.db to /);
});

test("stop with the manager's file leaves the broker alone", async (t) => {
  const { data } = await runBroker(t);
  const [named, unnamed] = await Promise.all(
    [formatConfig('manager', { data }), `data = '${data}'`].map((text) =>
      run(t, ['stop', '--config', fileOf(t, text)]),
    ),
  );
  assertRefused(t, named, /no manager runs in/);
  assertRefused(t, unnamed, /does not show whose settings it has/);
});
