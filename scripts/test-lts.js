// Runs npm scripts under the current LTS of Node.js: those that are named, or else test and test:long.
// That Node, and a build of SQLite for it, are kept in .lts/. With --install it only makes those.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const LTS = '26';
const HOME = resolve('.lts');
const NODE = join(HOME, 'node_modules', 'node');
/** Written last, so that an install that was interrupted is made again. */
const INSTALLED = join(HOME, 'installed.json');

function run(command, options) {
  try {
    execSync(command, { stdio: 'inherit', ...options });
  } catch (error) {
    process.exit(error.status ?? 1);
  }
}

/** The package for Windows has no headers. There, better-sqlite3 fetches its own build. */
function compilerSettings() {
  const packages = join(NODE, 'node_modules');
  const nodedir = readdirSync(packages)
    .map((name) => join(packages, name))
    .find((folder) => existsSync(join(folder, 'include')));
  return nodedir && { npm_config_nodedir: nodedir, npm_config_build_from_source: 'true' };
}

function install() {
  const { version } = JSON.parse(readFileSync('package-lock.json')).packages['node_modules/better-sqlite3'];
  const dependencies = { node: LTS, 'better-sqlite3': version };
  const manifest = JSON.stringify({
    private: true,
    dependencies,
    allowScripts: { node: true, 'better-sqlite3': true },
  });
  if (existsSync(INSTALLED) && readFileSync(INSTALLED, 'utf8') === manifest) return;
  console.log(`Installing Node.js ${LTS} in ${HOME}, and compiling SQLite for it.`);
  rmSync(HOME, { recursive: true, force: true });
  mkdirSync(HOME);
  writeFileSync(join(HOME, 'package.json'), manifest);
  run('npm install --ignore-scripts', { cwd: HOME });
  run('npm rebuild node', { cwd: HOME });
  run('npm rebuild better-sqlite3', { cwd: HOME, env: { ...process.env, ...compilerSettings() } });
  writeFileSync(INSTALLED, manifest);
}

const args = process.argv.slice(2);
const onlyInstall = args.includes('--install');
if (!onlyInstall && !existsSync('node_modules/typescript')) run('npm ci --include=dev');
process.env.PATH = join(NODE, 'bin') + delimiter + process.env.PATH;
install();
if (!onlyInstall) {
  const hook = `--import=${pathToFileURL('scripts/lts-sqlite.js')}`;
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} ${hook}`;
  run('node --version');
  for (const script of args.length > 0 ? args : ['test', 'test:long']) run(`npm run ${script}`);
}
