// Makes `npm install --global GIT_URL` work. To build a git dependency, npm runs `npm install` in a temporary clone,
// and passes --global on to it (https://github.com/npm/cli/issues/8440). That installs no compiler, and puts a link to
// the clone, which is about to be deleted, in the place of the package's directory.
//
// Whatever npm had unpacked there by then is gone. So package.json bundles one small dependency, since npm unpacks a
// package that has a bundle before it begins on that package's other dependencies.
import { execSync } from 'node:child_process';
import { lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { _PACOTE_NO_PREPARE_: inTemporaryClone, npm_config_global, npm_config_location } = process.env;

if (inTemporaryClone && (npm_config_global === 'true' || npm_config_location === 'global')) {
  const lib = process.platform === 'win32' ? '' : 'lib';
  const place = join(process.env.npm_config_global_prefix, lib, 'node_modules', 'skerry');
  if (lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(place) === realpathSync('.')) {
    unlinkSync(place);
    mkdirSync(place);
  }
  execSync('npm ci --global=false --location=project --include=dev --ignore-scripts', { stdio: 'inherit' });
}
