import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import test from 'ava';
import { Command } from 'commander';
import { z } from 'zod';
import { addFlags } from '../../cli/settings/flags.ts';
import { readSettings } from '../../cli/settings/read.ts';
import { brokerSchema, managerSchema } from '../../cli/settings/schemas.ts';
import { describeStrayVariables } from '../../cli/settings/stray-variables.ts';
import { path, text, wholeNumber } from '../../wire/program/settings.ts';
import { temporaryDirectory } from '../support/processes.ts';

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

test('an address without a port is refused with the port that is usual for it', (t) => {
  for (const [flag, port] of Object.entries({ '--manager': 7700, '--peer': 7701, '--advertise': 7701 })) {
    t.true(refusal(t, [flag, '10.0.1.5']).includes(`such as 192.168.1.10:${port} `), flag);
  }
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

test('one text is a list of one, and a filter keeps its spaces and commas', (t) => {
  const local = (content) => read(['--config', configFile(t, `local = ${content}`)]).local;
  t.deepEqual(local('"plc/#"'), ['plc/#']);
  t.deepEqual(local('"hall 1/#"'), ['hall 1/#']);
  t.deepEqual(local('["hall 1/#", "a,b"]'), ['hall 1/#', 'a,b']);
  t.regex(refusal(t, ['--config', configFile(t, 'local = "plc/a, plc/b"')]), /has a comma.*\["first", "second"\]/);
  t.regex(refusal(t, ['--config', configFile(t, 'local = ["a", "b/#/c"]')]), /has "b\/#\/c", which must be a topic/);
  t.regex(refusal(t, ['--local', 'plc/*']), /must be a topic filter.* with \+ and # as its wildcards/);
  t.deepEqual(read(['--local', 'hall 1/#', '--local', 'plc/#']).local, ['hall 1/#', 'plc/#']);
  t.deepEqual(read([], { SKERRY_LOCAL: '["a,b", "plc/#"]' }).local, ['a,b', 'plc/#']);
  t.deepEqual(read([], { SKERRY_PEER: '[::1]:1 127.0.0.1:2' }).peer, ['[::1]:1', '127.0.0.1:2']);
});

const ROUTE = '[[routes]]\nto = "ship-*"\nvia = "gateway-*"\n';

test('tables are read from the file, inline or not, and from their variable', (t) => {
  const routes = [
    { to: 'ship-*', via: 'gateway-*' },
    { to: 'rig', via: 'hub' },
  ];
  const inline = '[{ to = "ship-*", via = "gateway-*" }, { to = "rig", via = "hub" }]';
  const content = `${ROUTE}\n[[routes]]\nto = "rig"\nvia = "hub"\n`;
  for (const form of [content, `\ufeff${content.replaceAll('\n', '\r\n')}`, `routes = ${inline}`]) {
    t.deepEqual(read(['--config', configFile(t, form)]).routes, routes);
  }
  t.deepEqual(read(['--config', configFile(t, ROUTE)], { SKERRY_ROUTES: inline }).routes, routes);
  t.deepEqual(read(['--config', configFile(t, ROUTE)], { SKERRY_ROUTES: '[]' }).routes, []);
  for (const SKERRY_ROUTES of ['ship-*', '[{"to": "a", "via": "b"}]', '[]\nleaf = true']) {
    t.regex(refusal(t, [], { SKERRY_ROUTES }), /SKERRY_ROUTES is not a TOML array: .*\[\{ to = "\.\.\.", via = /);
  }
  t.regex(refusal(t, [], { SKERRY_ROUTES: '[{ to = "a" }]' }), /number 1 in the variable SKERRY_ROUTES lacks via/);
});

test('a mistake in a table is named with its table, its key and the cure', (t) => {
  const refuse = (content) => refusal(t, ['--config', configFile(t, content)]);
  t.regex(refuse(ROUTE.replace('[[routes]]', '[routes]')), /routes in .*skerry\.toml .*\[\[routes\]\], in double/);
  t.regex(refuse(`${ROUTE}[routes]\r\n`), /line 4 of .*\[\[routes\]\], in double brackets/);
  t.regex(refuse(ROUTE.replace('routes', 'route')), /unknown table \[\[route\]\].*did you mean \[\[routes\]\]\?/);
  t.regex(refuse('via = "hub"'), /"via".*put it below a line \[\[routes\]\]/);
  t.regex(refuse(`${ROUTE}mqtt-port = 1`), /mqtt-port .*\[\[routes\]\] number 1 .*move it above the first table/);
  t.regex(refuse(`${ROUTE}[[routes]]\nto = "a"`), /\[\[routes\]\] number 2 in .*toml lacks via: .*a cluster name/);
  t.regex(refuse(ROUTE.replace('via', 'vai')), /unknown key "vai" in \[\[routes\]\] number 1 .*did you mean via\?/);
  t.regex(refuse(`${ROUTE}colour = 1`), /"colour".*the keys are to, via$/);
  t.regex(
    refuse(ROUTE.replace('"ship-*"', '7')),
    /^to of \[\[routes\]\] number 1 in .* is 7, but must be .*in quotes$/,
  );
  t.regex(refuse(ROUTE.replace('"ship-*"', '["a", "b"]')), /is a list, but must be a cluster name/);
});

test('the list of services is read from its tables, and a wrong entry is named', (t) => {
  const content = '[[services]]\nname = "växel"\n[[services]]\nname = "interlock"\ncluster = "north"\nexclusive = true';
  t.deepEqual(read(['--config', configFile(t, content)]).services, [
    { name: 'växel', exclusive: false },
    { name: 'interlock', cluster: 'north', exclusive: true },
  ]);
  const refuse = (from, to) => refusal(t, ['--config', configFile(t, content.replace(from, to))]);
  t.regex(refuse('växel', '$service/växel'), /"\$service\/växel", but must be one topic level/);
  t.regex(refuse('växel', '-'), /is "-", but must be .*other than "-"/);
  t.regex(refuse('"north"', '"*"'), /^cluster of \[\[services\]\] "interlock" in /);
  t.regex(refuse('true', '2'), /^exclusive of \[\[services\]\] "interlock" .*true or false/);
});

const pump = z
  .strictObject({
    name: z.string({ error: 'a name' }),
    url: text('a URL', (value) => value.startsWith('mqtt://')).optional(),
    password: z.string({ error: 'text' }).optional().meta({ secret: true }),
    caFile: path.optional().meta({ value: 'FILE' }),
    keepAliveS: wholeNumber(0, 9).default(5),
    cleanStart: z.boolean().default(false),
    topics: z.array(z.string()).default([]),
  })
  .refine(({ url, password }) => url || !password, { error: 'a password needs a url' });
const plant = z.strictObject({ pumps: z.array(pump).default([]) });

test("a table's keys are spelled and converted like the file's own", (t) => {
  const file = configFile(
    t,
    `[[pumps]]\nname = "1"\nca_file = "ca.pem"\nkeep-alive-s = "7"\nclean_start = true\ntopics = "hall 1/#"
     [[pumps]]\nname = "2"\nca-file = "~/ca.pem"`,
  );
  t.deepEqual(read(['--config', file], {}, plant).pumps, [
    { name: '1', caFile: join(dirname(file), 'ca.pem'), keepAliveS: 7, cleanStart: true, topics: ['hall 1/#'] },
    { name: '2', caFile: join(homedir(), 'ca.pem'), keepAliveS: 5, cleanStart: false, topics: [] },
  ]);
});

test('no error shows a secret', (t) => {
  const cases = {
    '[[pumps]]\nname = "p"\npassword = 4711': /^password of \[\[pumps\]\] "p" in .* must be text, in quotes$/,
    '[[pumps]]\nname = "p"\npassword = "4711"': /^\[\[pumps\]\] "p" in .*: a password needs a url$/,
    '[[pumps]]\nname = "p"\npasword = "4711"': /did you mean password\?/,
    '[[pumps]]\nname = "p"\npassword = x4711': /line 3 of/,
    '[[pumps]]\nname = "p"\nurl = "tcp://me:4711@/#4711@host?token=4711"': /is "tcp:\/\/\*\*\*@host\?\*\*\*"/,
    '[[pumps]]\nname = "p"\nurl = "me:4711@host"': /is "\*\*\*@host"/,
    '[[pumps]]\nname = "p"\nurl = { password = "4711" }': /is a table, but/,
    '[[pumps]]\nname = "p"\ntopics = [{ password = "4711" }]': /has a table, which/,
    '[pumps]\npassword = "4711"': /double brackets/,
    'pumps = ["mqtt://me:4711@host"]': /double brackets/,
  };
  for (const [content, expected] of Object.entries(cases)) {
    const file = configFile(t, content);
    const message = refusal(t, ['--config', file], {}, plant);
    t.regex(message, expected);
    t.notRegex(message.replace(file, ''), /4711/);
  }
});

test('the help shows the form of a switch that changes something, and tables apart from the flags', (t) => {
  let help = '';
  const command = new Command().configureOutput({ writeOut: (part) => (help += part) });
  addFlags(command, brokerSchema);
  command.outputHelp();
  t.regex(help, /--no-representative +represent the cluster only/);
  t.regex(help, /\[\[routes\]\] .*SKERRY_ROUTES/);
  t.notRegex(help, /--routes|--no-leaf|--representative|\(default: \)/);
  t.true(read([]).representative);
  t.false(read(['--no-representative']).representative);
  t.true(read(['--representative'], { SKERRY_REPRESENTATIVE: 'false' }).representative);
});

test('lanes are read in the order of the file, or from their variable', (t) => {
  const file = configFile(t, '[lanes.video]\nusers = "camera-*"\nthreads = 2\n[lanes.alarms]\nclient-ids = ["plc-*"]');
  t.deepEqual(Object.entries(read(['--config', file]).lanes), [
    ['video', { users: ['camera-*'], clientIds: [], threads: 2 }],
    ['alarms', { users: [], clientIds: ['plc-*'], threads: 1 }],
  ]);
  t.deepEqual(Object.keys(read(['--config', file], { SKERRY_LANES: '{ other = { port = 1 } }' }).lanes), ['other']);
});

test('a fault in the lanes is refused with its place and its cure', (t) => {
  for (const [content, expected] of Object.entries({
    '[lanes.video]': /\[lanes.video\] in .*: it would have no clients/,
    '[lanes.default]\nport = 1': /it takes whoever is in no other lane/,
    '[lanes.a]\nport = 1\n[lanes.b]\ntls_port = 1': /\[lanes.b\] .* lane a has port 1 already/,
    '[lanes.a]\nport = 1\nthreads = 0': /threads of \[lanes.a\] .* from 1 to 64/,
    '[lanes.a]\nuser = "x"': /did you mean users/,
    '[[lanes.a]]\nport = 1': /in single brackets/,
    '[lanes."a b"]\nport = 1': /its name must be 1 to 63/,
    '[lanes.2]\nport = 1': /its name must not be a number/,
    'threads = 2': /put it below a line \[lanes.NAME\]/,
  })) {
    t.regex(refusal(t, ['--config', configFile(t, content)]), expected);
  }
});

test('a fault that an editor does not show is refused with its cause', (t) => {
  for (const [content, expected] of Object.entries({
    '# site\rcluster = "a"\r': /lines that end in CR alone.*LF or CRLF/,
    'leaf = true\ncluster\u00a0= "a"': /line 2 .*no-break space.*U\+00A0/,
    'cluster = "a"\u200b': /does not show \(U\+200B\)/,
    'cluster = “a”': /typographic quotes/,
    'data = "C:\\skerry"': /backslash in single quotes/,
    'data = "C:\\temp\\new"': /^data in .* without control characters.*single quotes/,
    '[lanes.a]\nport = 1\n[lanes.a]\nport = 2': /line 3 .*\[lanes.a\] is there twice/,
    '[lanes.__proto__]\nport = 1': /\[lanes.__proto__\] in .*must start with a letter or digit/,
  })) {
    t.regex(refusal(t, ['--config', configFile(t, content)]), expected);
  }
  t.regex(refusal(t, [], { SKERRY_LANES: '{ __proto__ = { port = 1 } }' }), /__proto__\] in the variable SKERRY_LANES/);
  t.deepEqual(read(['--config', configFile(t, 'local = "a\u00a0b" # a\u00a0note')]).local, ['a\u00a0b']);
});
