import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { examine } from '../../cli/doctor/examine.ts';
import { readPatients } from '../../cli/doctor/patients.ts';
import { runManager, sandbox } from '../support/running.ts';

test('the settings say whether a broker is examined, a manager, or whichever runs', (t) => {
  const config = join(sandbox(t).directory, 'settings.toml');
  const meant = (text, flags = {}) => {
    writeFileSync(config, text);
    return Object.keys(readPatients({ config, ...flags }, {})).join();
  };
  t.is(meant('program = "manager"'), 'manager');
  t.is(meant('port = 7710'), 'manager');
  t.is(meant('address = "::"'), 'manager');
  t.is(meant('key_file = "k"'), 'manager');
  t.is(meant('key_file = "k"', { cluster: 'a' }), 'broker');
  t.is(meant('mqtt_port = 1884'), 'broker');
  t.is(meant(''), 'broker,manager');
});

test("a manager that runs does not hide that its host's broker has ended", async (t) => {
  const { data } = await runManager(t);
  const { findings } = await examine(readPatients({ data, httpPort: 0 }, {}));
  t.like(findings[0], { check: 'broker', verdict: 'warning' });
  t.regex(findings[0].text, /^no broker answers .* so only the manager is checked$/);
  t.regex(findings.find(({ check }) => check === 'manager').text, /^it is running/);
});
