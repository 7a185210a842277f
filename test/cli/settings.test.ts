import { readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import test from 'ava';
import { Command } from 'commander';
import { catalogue } from '../../cli/settings/catalogue.ts';
import { addFlags } from '../../cli/settings/flags.ts';
import { readSettings } from '../../cli/settings/read.ts';
import { brokerSchema, managerSchema } from '../../cli/settings/schemas.ts';
import { describeStrayVariables } from '../../cli/settings/stray-variables.ts';
import { PACKAGE_ROOT, temporaryDirectory } from '../support/processes.ts';

function read(args, environment = {}, schema = brokerSchema) {
  const command = new Command().exitOverride();
  addFlags(command, schema);
  return readSettings(schema, command.parse(args, { from: 'user' }).opts(), environment);
}

function configFile(t, content) {
  const file = join(temporaryDirectory(t), 'skerry.toml');
  writeFileSync(file, content);
  return file;
}

function refusal(t, ...sources) {
  const { message } = t.throws(() => read(...sources), { name: 'SetupError' });
  t.notRegex(message, /\n/);
  return message;
}

test('with nothing given, every setting has its default', (t) => {
  t.deepEqual(read([]), brokerSchema.parse({}));
  t.deepEqual(read([], {}, managerSchema), managerSchema.parse({}));
});

test('a flag beats a variable, which beats the file, which beats the default', (t) => {
  const file = configFile(t, 'mqtt_port = 1\nhttp_port = 1\nlink_port = 1');
  const settings = read(['--config', file, '--mqtt-port', '3'], { SKERRY_MQTT_PORT: '2', SKERRY_HTTP_PORT: '2' });
  t.like(settings, { mqttPort: 3, httpPort: 2, linkPort: 1, fanOut: 3 });
});

test('SKERRY_CONFIG names the file unless --config does, for the manager too', (t) => {
  const environment = { SKERRY_CONFIG: configFile(t, 'port = 1') };
  t.is(read([], environment, managerSchema).port, 1);
  t.is(read(['--config', configFile(t, 'port = 2')], environment, managerSchema).port, 2);
});

test('an empty variable counts as unset', (t) => {
  t.deepEqual(read([], { SKERRY_CONFIG: '', SKERRY_MQTT_PORT: '', SKERRY_KEY_FILE: '' }), read([]));
});

test('a switch is turned on and off by each source', (t) => {
  const on = ['--config', configFile(t, 'allow_anonymous = true')];
  t.true(read(on).allowAnonymous);
  t.true(read(['--allow-anonymous']).allowAnonymous);
  t.true(read([], { SKERRY_ALLOW_ANONYMOUS: '1' }).allowAnonymous);
  t.false(read(on, { SKERRY_ALLOW_ANONYMOUS: 'false' }).allowAnonymous);
  t.false(read([...on, '--no-allow-anonymous']).allowAnonymous);
});

test('a list is a repeated flag, a variable with commas, or an array', (t) => {
  const allowOrigin = ['https://a.example', 'http://b.example:3000'];
  t.like(read(allowOrigin.flatMap((origin) => ['--allow-origin', origin])), { allowOrigin });
  t.like(read([], { SKERRY_ALLOW_ORIGIN: allowOrigin.join(', ') }), { allowOrigin });
  t.like(read(['--config', configFile(t, `allow_origin = ${JSON.stringify(allowOrigin)}`)]), { allowOrigin });
  for (const wrong of ['a.example', 'https://a.example/page', '*', 'null']) {
    t.regex(refusal(t, ['--allow-origin', wrong]), /must be an origin without a path/);
  }
});

test('a name made of digits stays text', (t) => {
  t.like(read(['--name', '007'], { SKERRY_CLUSTER: '12' }), { name: '007', cluster: '12' });
});

test('a key may be spelled like its flag, but not both ways at once', (t) => {
  t.is(read(['--config', configFile(t, 'mqtt-port = 1')]).mqttPort, 1);
  t.regex(refusal(t, ['--config', configFile(t, 'mqtt-port = 1\nmqtt_port = 2')]), /both mqtt-port and mqtt_port/);
});

test('a relative path starts at the file that holds it, or else at the working directory', (t) => {
  const file = configFile(t, 'data = "state"\nkey_file = "../skerry.key"');
  t.like(read(['--config', file]), { data: join(dirname(file), 'state'), keyFile: resolve(file, '../../skerry.key') });
  t.is(read(['--config', file, '--data', 'state']).data, resolve('state'));
});

test('a leading tilde is the home directory', (t) => {
  t.is(read(['--config', configFile(t, 'data = "~/state"')]).data, join(homedir(), 'state'));
});

test('a file with a BOM or CRLF reads the same as a clean one', (t) => {
  const clean = 'cluster = "harbour"\n# for clients\nmqtt_port = 1884\n';
  const crlf = clean.replaceAll('\n', '\r\n');
  for (const content of [clean, crlf, `\ufeff${clean}`, `\ufeff${crlf}`]) {
    t.deepEqual(read(['--config', configFile(t, content)]), { ...read([]), cluster: 'harbour', mqttPort: 1884 });
  }
});

test('an unknown key is named, with the nearest known one', (t) => {
  const refuse = (content) => refusal(t, ['--config', configFile(t, content)]);
  t.regex(refuse('mqtt_prot = 1'), /unknown key "mqtt_prot" in .*skerry\.toml: did you mean mqtt_port\?/);
  t.regex(refuse('keyFile = "k"'), /"keyFile".*did you mean key_file\?/);
  t.regex(refuse('anonymous = true'), /did you mean allow_anonymous\?/);
  t.regex(refuse('colour = "red"'), /"colour".*remove it/);
  t.regex(refuse('[broker]\nname = "a1"'), /unknown table \[broker\].*top level/);
});

test('a wrong value is refused with its source and what it must be', (t) => {
  const range = 'but must be a whole number from 0 to 65535';
  t.is(refusal(t, ['--mqtt-port', 'many']), `--mqtt-port is "many", ${range}`);
  t.is(refusal(t, ['--mqtt-port', '']), `--mqtt-port is "", ${range}`);
  t.is(refusal(t, [], { SKERRY_MQTT_PORT: '70000' }), `the variable SKERRY_MQTT_PORT is "70000", ${range}`);
  const file = configFile(t, 'mqtt-port = -1');
  t.is(refusal(t, ['--config', file]), `mqtt-port in ${file} is -1, ${range}`);
  t.regex(refusal(t, [], { SKERRY_ALLOW_ANONYMOUS: 'maybe' }), /must be true or false/);
  t.regex(refusal(t, ['--manager', 'office']), /--manager is "office", but must be HOST:PORT/);
  t.regex(refusal(t, ['--data', '']), /--data is "", but must be a path/);
  t.regex(refusal(t, ['--config', configFile(t, 'cluster = 12')]), /is 12, but must be .*, in quotes$/);
});

test('a file that is missing, not TOML or not UTF-8 is named', (t) => {
  t.regex(refusal(t, ['--config', join(temporaryDirectory(t), 'gone.toml')]), /gone\.toml \(ENOENT\)/);
  t.regex(refusal(t, ['--config', configFile(t, '# site\ncluster = harbour')]), /line 2 of .*skerry\.toml.*in quotes/);
  const utf16 = Buffer.from('\ufeffcluster = "a"', 'utf16le');
  t.regex(refusal(t, ['--config', configFile(t, utf16)]), /skerry\.toml is not UTF-8: save it as UTF-8/);
});

test("a mistyped variable gives a warning, and the other program's variables do not", (t) => {
  t.deepEqual(describeStrayVariables({ SKERRY_CLUSTR: 'a', SKERRY_PORT: '1', SKERRY_CONFIG: 'x', PATH: '/' }), [
    'the variable SKERRY_CLUSTR is not a setting and is ignored: did you mean SKERRY_CLUSTER?',
  ]);
});

test('the reference lists every setting with its default', (t) => {
  const sections = readFileSync(join(PACKAGE_ROOT, 'docs/commands.md'), 'utf8').split('\n## ');
  for (const [kind, schema] of Object.entries({ broker: brokerSchema, manager: managerSchema })) {
    const rows = sections.find((section) => section.startsWith(`skerry ${kind}`)).split('\n');
    for (const { flag, standard = '' } of catalogue(schema)) {
      const shown = String(standard).replace(homedir(), '~').replaceAll('\\', '/');
      const row = rows.find((line) => new RegExp(`^\\| \`${flag}[ \`]`).test(line));
      t.true(row?.split('|')[2].includes(shown), `docs/commands.md lacks ${kind} ${flag}, or its default ${shown}`);
    }
  }
});
