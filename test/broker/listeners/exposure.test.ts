import test from 'ava';
import { requireUsers } from '../../../broker/listeners/exposure.ts';
import { brokerSettings } from '../../../broker/settings.ts';
import { until } from '../../support/wait.ts';

// Nothing here binds a port. test/system/exposure.test.ts has real brokers beyond loopback.

function check(settings, { hasUsers = false, members = ['a1'], clusters = ['a'] } = {}) {
  const broker = { access: { hasUsers }, router: { ready: true }, status: () => ({ members, clusters }) };
  const lines = [];
  const outcome = requireUsers(brokerSettings.parse(settings), broker, { info: (line) => lines.push(line) });
  return Object.assign(outcome, { broker, lines });
}

test('loopback needs no users, and other addresses need them or --allow-anonymous', async (t) => {
  await check({});
  for (const [setting, flag] of Object.entries({ mqttAddress: '--mqtt-address', httpAddress: '--http-address' })) {
    const exposed = { [setting]: '192.0.2.1' };
    await check({ ...exposed, allowAnonymous: true });
    await check(exposed, { hasUsers: true });
    const message = new RegExp(`^${flag} 192.0.2.1 .*"skerry user add.*--allow-anonymous`);
    await t.throwsAsync(check(exposed), { name: 'SetupError', message });
  }
});

test('a broker that has others to hear from waits for their users', async (t) => {
  for (const company of [{ members: ['a1', 'a2'] }, { clusters: ['a', 'b'] }]) {
    const outcome = check({ mqttAddress: '192.0.2.1' }, company);
    await until(() => outcome.lines.length > 0, 'the wait to begin');
    outcome.broker.access.hasUsers = true;
    await t.notThrowsAsync(outcome);
  }
});
