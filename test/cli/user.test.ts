import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import test from 'ava';
import { MIGRATIONS } from '../../broker/storage/schema.ts';
import { formatTable } from '../../cli/output/table.ts';
import { passFile } from '../../wire/http/operator.ts';
import { openDataDirectory } from '../../wire/program/database.ts';
import { PBKDF2 } from '../broker/access/fixtures.ts';
import { createNetwork, run, skerry, temporaryDirectory } from '../support/processes.ts';
import { runBroker } from '../support/running.ts';
import { assertRefused } from './refusal.ts';

const names = async (t, where) =>
  JSON.parse((await run(t, ['user', 'list', '--json', ...where])).stdout).map(({ name }) => name);

test('users are changed before the first start, while the broker runs, and after it is killed', async (t) => {
  const network = await createNetwork(t);
  const directory = join(network.directory, 'new');
  const data = ['--data', directory];
  const first = skerry(t, ['user', 'add', 'root', '--admin', ...data]);
  first.stdin.write('pä ss\r\n');
  t.like(await first.ended(), { code: 0, stdout: 'added root, who may use all topics\n' });

  const broker = await network.broker('a1', { data: directory });
  const port = ['--port', broker.httpPort];
  const results = await Promise.all([
    run(t, ['user', 'add', 'alice', '--login', 'root', ...port], { input: 'pä ss\nsecret\n' }),
    run(t, ['user', 'add', 'crane', '--no-password', ...data]),
    run(t, ['status', ...port]),
  ]);
  for (const result of results) t.like(result, { code: 0, stderr: '' });
  assertRefused(t, await run(t, ['user', 'remove', 'root', '--login', 'alice:secret', ...port]), /an administrator/);
  assertRefused(t, await run(t, ['forget', 'b', '--host', '127.0.0.1', ...port]), /b is not away/);

  await broker.kill();
  t.like(await run(t, ['user', 'remove', 'root', ...data]), { code: 0, stdout: 'removed root\n' });
  t.deepEqual(await names(t, data), ['alice', 'crane']);
});

test("Mosquitto's files are imported together or not at all, and rules are then edited", async (t) => {
  const directory = temporaryDirectory(t);
  const [passwords, acl, data] = ['passwd', 'acl', 'data'].map((name) => join(directory, name));
  const command = (...args) => run(t, [...args, '--data', data]);
  const importing = ['user', 'import', '--password-file', passwords, '--acl-file', acl];
  writeFileSync(passwords, `alice:${PBKDF2}\n`);
  writeFileSync(acl, 'user alice\ntopic raed a/#\n');
  assertRefused(t, await command(...importing), /line 2 of .*acl has "raed"/);
  t.false(existsSync(data));

  writeFileSync(acl, 'user alice\ntopic read a/#\n');
  t.regex((await command(...importing)).stdout, /^imported 1 user\nimported 1 rule/);
  await command('rule', 'add', 'write', 'b/%c', '--user', 'alice');
  await command('rule', 'remove', 'read', 'a/#', '--user', 'alice');
  t.is(
    (await command('rule', 'list')).stdout,
    'FOR         RIGHT  FILTER\neverybody   none\nuser alice  write  b/%c\n',
  );
});

test('what cannot be done is refused in one line', async (t) => {
  const data = ['--data', temporaryDirectory(t)];
  const refused = async (args, cause) => assertRefused(t, await run(t, [...args, ...data]), cause);
  await refused(['user', 'add', 'alice'], /password is empty/);
  await refused(['user', 'remove', 'alice'], /no user "alice"/);
  await refused(['rule', 'add', 'read', 'a'], /--user NAME, --everybody/);
  await refused(['rule', 'add', 'read', '$share/g/a', '--everybody'], /leave out "\$share/);
  t.teardown(openDataDirectory(data[1], 'broker', MIGRATIONS).close);
  await refused(['user', 'list'], /is in use, but its broker does not answer/);
});

test('a list may be longer than a call has arguments', (t) => {
  t.true(formatTable(Array(200_000).fill(['a', 'b'])).endsWith('\na  b'));
});

test("whatever names a broker's token file from another port does not get the token", async (t) => {
  const { data } = await runBroker(t);
  const heard = [];
  const impostor = createServer((request, response) => {
    heard.push(request.headers.authorization);
    response.writeHead(401).end(JSON.stringify({ error: 'log in', tokenFile: passFile(data) }));
  }).listen(0, '127.0.0.1');
  t.teardown(() => impostor.close());
  await once(impostor, 'listening');
  assertRefused(t, await run(t, ['status', '--port', impostor.address().port]), /pass --login/);
  t.deepEqual(heard, [undefined]);
});
