import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { assertRefused } from '../cli/refusal.ts';
import { createNetwork, run, skerry } from '../support/processes.ts';
import { createLab } from './lab.ts';
import { mosquitto, mosquittoPub, mosquittoSub } from './real-clients.ts';
import { connectClient } from './traffic.ts';

const CONFIG = `
[[services]]
name = "tickets"

[[services]]
name = "interlock"
cluster = "a"
exclusive = true
`;

/** A broker with the standard ports, on a host that has loopback and nothing else. */
async function start(t, content = '') {
  const host = createLab(t).site('a').host({ connected: false });
  const network = await createNetwork(t);
  const config = join(network.directory, 'skerry.toml');
  writeFileSync(config, content);
  const broker = await network.broker('a1', { host, address: '127.0.0.1', config });
  async function sub(...args) {
    const subscriber = skerry(t, ['sub', ...args], { host });
    await subscriber.waitFor(/^subscribed to /m);
    return subscriber;
  }
  return { host, network, broker, sub, command: (...args) => run(t, args, { host }) };
}

test('sub is an instance that pub reaches and services lists, and each says what is wrong', async (t) => {
  const { host, network, broker, sub, command } = await start(t);
  const manager = await network.manager({ host, address: '127.0.0.1' });
  const [none, atManager, malformed, wildcard, shared, ...unheard] = await Promise.all([
    command('services'),
    command('services', '-p', manager.httpPort),
    command('pub', '$service/tickets/*/t1', 'one'),
    command('sub', '$service/+'),
    command('sub', '$share/crew/$service/tickets'),
    ...[0, 1, 2].map((qos) => command('pub', '-q', qos, '$service/tickets', 'one')),
  ]);
  t.regex(none.stdout, /^no service is online/);
  t.like(atManager, { code: 0, stdout: none.stdout });
  assertRefused(t, malformed, /not the address of a service/);
  assertRefused(t, wildcard, /a login names one service/);
  assertRefused(t, shared, /share the load anyway: subscribe to \$service\/tickets/);
  for (const result of unheard) assertRefused(t, result, /nobody is online at \$service\/tickets/);

  const instance = await sub('--sender', '-i', 't1', '$service/tickets', 'plain');
  const [json, mistyped, sent] = await Promise.all([
    command('services', 'tickets', '--json'),
    command('services', 'tikets'),
    command('pub', '-q', 0, '-i', 'kiosk\x1b', '$service/tickets', 'one, please'),
  ]);
  t.like(JSON.parse(json.stdout), [{ name: 'tickets', instances: [{ address: '$service/tickets/a/t1' }] }]);
  assertRefused(t, mistyped, /no service "tikets" .*did you mean tickets\?/);
  t.like(sent, { code: 0, stderr: '' });
  const claim = ['-D', 'publish', 'user-property', 'skerry-sender', '$service/tickets/a/t2'];
  await mosquittoPub(t, broker, '-V', 5, '-t', 'plain', '-m', 'claimed', ...claim);
  await instance.waitFor(/claimed\n/);
  t.regex(instance.stdout, /^\$service\/-\/a\/\S+:kiosk\\u001b one, please\n- claimed\n$/);
});

test('the list and the rules decide who logs in and what services shows, and sub says why it is out', async (t) => {
  const { sub, command } = await start(t, CONFIG);
  await command('user', 'add', 'ann', '--password', 'hush');
  const ann = ['-u', 'ann', '-P', 'hush'];
  const first = await sub(...ann, '-i', 'first', '$service/interlock');
  const [second, unlisted] = await Promise.all(
    ['interlock', 'signs'].map((name) => command('sub', ...ann, `$service/${name}`)),
  );
  assertRefused(t, second, /interlock is exclusive, and first in cluster a has it/);
  assertRefused(t, unlisted, /signs is not in the list of services/);

  await command('rule', 'add', 'read', '#', '--user', 'ann');
  t.like(await first.ended(), { code: 1, stdout: '' });
  t.regex(first.stderr, /^error: .* has logged this client out: the rules do not let it read \$service\/interlock$/m);
  assertRefused(t, await command('services', '--login', 'ann:hush'), /may read some of \$presence\/\+/);

  await command('rule', 'add', 'read', '$presence/tickets', '--user', 'ann');
  const [operator, user] = await Promise.all([command('services'), command('services', '--login', 'ann:hush')]);
  t.regex(operator.stdout, /^SERVICE .*\ninterlock +a +- +- +offline +exclusive\ntickets +- +- +- +offline +yes\n$/);
  t.regex(user.stdout, /^SERVICE .*\ntickets .*\n$/);
});

test("Mosquitto's clients log in, send and get replies, in MQTT 3.1.1 and 5", async (t) => {
  const { broker } = await start(t);
  const echo = await connectClient(t, broker);
  echo.on('message', (_topic, payload, { properties }) => echo.publish(properties.responseTopic, `re: ${payload}`));
  await echo.subscribeAsync('$service/echo');

  for (const version of ['311', '5']) {
    const name = `signs-${version}`;
    const instance = await mosquittoSub(t, broker, '%t %p', '-V', version, '-t', `$service/${name}`, '-t', '$inbox/#');
    await mosquittoPub(t, broker, '-V', version, '-q', 1, '-i', 'desk', '-t', `$service/${name}`, '-m', 'on');
    t.regex((await instance.take(1))[0], new RegExp(`^\\$inbox/${name}/-/a/\\S+:desk on$`));

    const asking = mosquitto(t, 'rr', broker, '-V', version, '-t', '$service/echo', '-e', '$service/-', '-m', 'hello');
    t.like(await asking.ended(), { code: 0, stdout: 're: hello\n' });
  }
});
