// Installs the package as its users do. npm needs its registry or its cache for that.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import test from 'ava';
import { launch, PACKAGE_ROOT, temporaryDirectory } from '../support/processes.ts';
import { createLab } from './lab.ts';

const PATIENCE_MS = 150_000;
const SQLITE = fileURLToPath(new URL('..', import.meta.resolve('better-sqlite3')));
const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'));
const directory = mkdtempSync(join(tmpdir(), 'skerry-test-'));
const [repository, tarball] = [join(directory, 'repository'), join(directory, `skerry-${version}.tgz`)];

const PATH = process.env.PATH.split(':');
/** Without what `npm run` has added, but with this Node.js, and with the SQLite that is compiled for it, which saves minutes. */
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) => (name.startsWith('npm_') ? [[name, undefined]] : [])),
  ),
  NODE_OPTIONS: undefined,
  PATH: [dirname(process.execPath), ...PATH.filter((entry) => !entry.includes('node_modules'))].join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_better_sqlite3_local_prebuilds: directory,
};

async function succeed(t, argv, options = {}) {
  const { code, stdout, stderr } = await launch(t, argv, { cwd: directory, env, input: '', ...options }).ended(
    PATIENCE_MS,
  );
  if (code !== 0) throw new Error(`${argv.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

/** On a host that has no network at all. */
async function assertWorks(t, prefix) {
  const home = temporaryDirectory(t);
  const host = createLab(t).site('a').host({ connected: false });
  const options = { host, cwd: home, env: { ...env, HOME: home } };
  const skerry = join(prefix, 'bin/skerry');
  const broker = launch(t, [skerry, 'broker'], options);
  await broker.waitFor(/ready: broker/);
  await succeed(t, [skerry, 'pub', '--retain', 'state', 'installed'], options);
  t.is(await succeed(t, [skerry, 'sub', '--count', '1', 'state'], options), 'installed\n');
  await succeed(t, [skerry, 'stop'], options);
  t.like(await broker.ended(), { code: 0, stderr: '' });
}

test.before(() => {
  const sqlite = JSON.parse(readFileSync(join(SQLITE, 'package.json'), 'utf8'));
  const prebuild = `better-sqlite3-v${sqlite.version}-node-v${process.versions.modules}-linux-${process.arch}.tar.gz`;
  execFileSync('tar', ['-czf', join(directory, prebuild), '-C', SQLITE, 'build/Release/better_sqlite3.node']);

  // A copy, since packing builds dist/ anew, and the working tree's changes are to be tested too.
  const left = /^(\.git|\.lts|node_modules|dist|build)$/;
  for (const name of readdirSync(PACKAGE_ROOT).filter((entry) => !left.test(entry))) {
    cpSync(join(PACKAGE_ROOT, name), join(repository, name), { recursive: true });
  }
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd: repository });
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--message', 'Test');
});

test.after.always(() => rmSync(directory, { recursive: true, force: true }));

test.serial('a git URL installs globally, and a fresh clone packs what users need', async (t) => {
  const prefix = temporaryDirectory(t);
  // Each builds the package, so they share the time.
  await Promise.all([
    succeed(t, ['npm', 'install', '--global', '--prefix', prefix, `git+${pathToFileURL(repository)}`]),
    succeed(t, ['npm', 'pack', '--pack-destination', directory], { cwd: repository }),
  ]);
  await assertWorks(t, prefix);
  const files = (await succeed(t, ['tar', '-tzf', tarball])).split('\n');
  for (const file of ['deploy/skerry-broker.service', 'deploy/skerry-manager.xml', 'Dockerfile', 'docs/install.md']) {
    t.true(files.includes(`package/${file}`), file);
  }
  t.false(files.some((file) => /^package\/(dist\/)?(test|bench)\//.test(file)));
});

async function installGloballyAndCarry(t) {
  const [prefix, elsewhere] = [join(directory, 'skerry-offline'), temporaryDirectory(t)];
  await succeed(t, ['npm', 'install', '--global', '--prefix', prefix, tarball]);
  await succeed(t, ['tar', '-czf', 'skerry-offline.tgz', '-C', prefix, 'bin', 'lib']);
  rmSync(prefix, { recursive: true });
  await succeed(t, ['tar', '-xzf', 'skerry-offline.tgz', '--no-same-owner', '-C', elsewhere]);
  await assertWorks(t, elsewhere);
}

const PROGRAM = `
import { startBroker } from 'skerry/broker';
import { connect } from 'skerry/client';

const broker = await startBroker({ mqttPort: 0 });
const connection = await connect(broker.url);
const session = connection.createSession();
const consumer = await session.createConsumer('plant/state');
await session.createProducer().send('running', { topic: 'plant/state' });
console.log((await consumer.receive())?.destination.name, broker.status().cluster);
await connection.close();
await broker.stop();

// @ts-expect-error
export const wrongOption = () => startBroker({ mqttPort: 'any' });
// @ts-expect-error
export const wrongMethod = () => session.createConsumr('plant/state');
`;

async function importWithStrictTypes(t) {
  const project = temporaryDirectory(t);
  const temporary = temporaryDirectory(t);
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  writeFileSync(join(project, 'main.ts'), PROGRAM);
  await succeed(t, ['npm', 'install', tarball], { cwd: project });
  const tsc = join(PACKAGE_ROOT, 'node_modules/.bin/tsc');
  const flags = '--strict --skipLibCheck false --module nodenext --target es2022 --types node main.ts';
  await succeed(t, [tsc, ...flags.split(' ')], { cwd: project });
  // It has to end by itself.
  t.is(
    await succeed(t, ['node', 'main.js'], { cwd: project, env: { ...env, TMPDIR: temporary } }),
    'plant/state local\n',
  );
  t.deepEqual(readdirSync(temporary), []);
}

test.serial('the tarball works on a host without a network, and in a project that embeds a broker', async (t) => {
  // Each uses one core.
  const outcomes = await Promise.allSettled([installGloballyAndCarry(t), importWithStrictTypes(t)]);
  for (const { reason } of outcomes) if (reason) throw reason;
});

test.serial('the systemd units pass systemd-analyze verify without a remark', async (t) => {
  for (const program of ['broker', 'manager']) {
    const unit = join(PACKAGE_ROOT, `deploy/skerry-${program}.service`);
    t.like(await launch(t, ['systemd-analyze', 'verify', unit]).ended(), { code: 0, stdout: '', stderr: '' });
  }
});
