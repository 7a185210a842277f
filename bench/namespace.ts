// For the parts that need interfaces of their own.
import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { fileURLToPath } from 'node:url';

/** Runs the script at this URL to its end, in a new network namespace. */
export function inOwnNamespace(script, smoke) {
  const argv = [process.execPath, fileURLToPath(script), ...(smoke ? ['--smoke'] : [])];
  execFileSync('unshare', ['--map-root-user', '--net', ...argv], { stdio: 'inherit' });
}

/** In that script: sets up the interfaces with these commands of `ip`, and gives the options of the run. */
export function setUpNamespace(commands) {
  if (Object.keys(networkInterfaces()).length > 0) throw new Error('this runs only in a new network namespace');
  execFileSync('ip', ['-batch', '-'], { input: commands.join('\n') });
  return { smoke: process.argv.includes('--smoke') };
}
