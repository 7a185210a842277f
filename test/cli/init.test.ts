import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { catalogue } from '../../cli/settings/catalogue.ts';
import { readSettings } from '../../cli/settings/read.ts';
import { brokerSchema, managerSchema, SCHEMAS } from '../../cli/settings/schemas.ts';
import { formatConfig } from '../../cli/settings/write.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { run, temporaryDirectory } from '../support/processes.ts';
import { assertRefused } from './refusal.ts';

function readText(t, schema, text) {
  const config = join(temporaryDirectory(t), 'settings.toml');
  writeFileSync(config, text);
  return readSettings(schema, { config }, {});
}

test('init writes a private key and configs that name it, and says what to run', async (t) => {
  const cwd = temporaryDirectory(t);
  const { code, stdout } = await run(t, ['init', '--data', 'state', '--local', 'plc/#'], { cwd });
  t.is(code, 0);
  t.regex(stdout, /skerry manager --config manager.toml\n +skerry broker --config broker.toml\n/);
  const keyFile = join(cwd, 'skerry.key');
  t.false(stdout.includes(readFileSync(keyFile, 'utf8').trim()));
  t.not(NetworkKey.read(keyFile).fingerprint, NetworkKey.none.fingerprint);
  const read = (schema, name) => readSettings(schema, { config: join(cwd, name) }, {});
  t.like(read(brokerSchema, 'broker.toml'), {
    keyFile,
    cluster: 'main',
    local: ['plc/#'],
    data: join(cwd, 'state/broker'),
  });
  t.like(read(managerSchema, 'manager.toml'), { keyFile, data: join(cwd, 'state/manager') });
  if (process.platform !== 'win32')
    for (const name of readdirSync(cwd)) t.is(statSync(join(cwd, name)).mode & 0o777, 0o600);
});

test('a host that joins gets the same key and no manager, wherever the key is', async (t) => {
  const cwd = temporaryDirectory(t);
  const key = `${NetworkKey.generate()}\n`;
  writeFileSync(join(cwd, 'skerry.key'), key);
  for (const directory of ['etc', '.']) {
    const flags = ['--key-file', 'skerry.key', '--cluster', 'harbour', '--manager', 'centre.example:7700'];
    t.like(await run(t, ['init', directory, ...flags], { cwd }), { code: 0 });
    t.false(readdirSync(join(cwd, directory)).includes('manager.toml'));
    const settings = readSettings(brokerSchema, { config: join(cwd, directory, 'broker.toml') }, {});
    t.like(settings, {
      cluster: 'harbour',
      manager: 'centre.example:7700',
      keyFile: join(cwd, directory, 'skerry.key'),
    });
    t.is(readFileSync(settings.keyFile, 'utf8'), key);
  }
});

test('init writes nothing if a file exists, or if its result could not work', async (t) => {
  const cwd = temporaryDirectory(t);
  writeFileSync(join(cwd, 'broker.toml'), '# mine');
  const [exists, keyless, nameless] = await Promise.all(
    [[], ['new', '--manager', 'centre.example:7700'], ['new', '--key-file', 'k']].map((args) =>
      run(t, ['init', ...args], { cwd }),
    ),
  );
  assertRefused(t, exists, /broker.toml exists already, so nothing was written/);
  assertRefused(t, keyless, /--key-file/);
  assertRefused(t, nameless, /--cluster/);
  t.deepEqual(readdirSync(cwd), ['broker.toml']);
  t.is(readFileSync(join(cwd, 'broker.toml'), 'utf8'), '# mine');
});

test('a config has every setting, and taking the mark from a default changes nothing', (t) => {
  for (const [program, schema] of Object.entries(SCHEMAS)) {
    let text = formatConfig(program, {});
    for (const { key, kind, header, standard } of catalogue(schema)) {
      t.true(text.includes(kind === 'tables' ? `\n#${header}\n` : `\n#${key} = `), key);
      if (standard !== undefined) text = text.replace(`\n#${key} = `, `\n${key} = `);
    }
    t.deepEqual(readText(t, schema, text), schema.parse({}));
  }
});

test('values stay text in a config', (t) => {
  const values = { data: join(temporaryDirectory(t), 'C:\\new\\"Å" \'#1\''), local: ['a"]\nleaf = true'] };
  t.like(readText(t, brokerSchema, formatConfig('broker', values)), { ...values, leaf: false });
});
