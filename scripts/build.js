// Compiles the package into dist/ and, with --tests, the tests into build/.
// On a fresh clone it installs the dependencies first.
import { execSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, rmSync } from 'node:fs';

const PAGE = 'broker/admin/dashboard/page';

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
  // The page takes only types from the broker, which is not compiled again for that.
  run(`tsc --project ${PAGE} --outDir ${output} --noCheck --noResolve`);
  cpSync(PAGE, `${output}/${PAGE}`, { recursive: true, filter: (file) => !/\.(ts|json)$/.test(file) });
}

if (!existsSync('node_modules/typescript')) run('npm ci --global=false --include=dev');
compile('.', 'dist');
chmodSync('dist/cli/main.js', 0o755);
if (process.argv.includes('--tests')) compile('test', 'build');
