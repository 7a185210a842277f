// Compiles the package into dist/ and, with --tests, the tests into build/.
// On a fresh clone it installs the dependencies first.
import { execSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';

function run(command) {
  try {
    execSync(command, { stdio: 'inherit' });
  } catch (error) {
    process.exit(error.status ?? 1);
  }
}

function compile(project, output) {
  rmSync(output, { recursive: true, force: true });
  run(`tsc --project ${project}`);
}

if (!existsSync('node_modules/typescript')) run('npm ci --include=dev');
compile('.', 'dist');
chmodSync('dist/cli/main.js', 0o755);
if (process.argv.includes('--tests')) compile('test', 'build');
