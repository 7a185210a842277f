import { statSync } from 'node:fs';
import { readKeyFile } from '../../../../wire/keys/key-file.ts';
import { type Finding, fromProblem, warning } from '../report.ts';

/** A group may have been given access on purpose. */
const OTHERS_MAY_READ = 0o004;

/** For a program that has read its keys already. */
export function checkKeyFile(file: string): Finding[] {
  // A pipe can be read only once.
  if (file.startsWith('/dev/fd/')) return [];
  try {
    const found = statSync(file, { throwIfNoEntry: false });
    if (found && !found.isFile()) return [];
    readKeyFile(file);
    // Windows has no such modes.
    if (process.platform === 'win32' || ((found?.mode ?? 0) & OTHERS_MAY_READ) === 0) return [];
    return [warning(`every account on this host can read the key in ${file}`, `chmod 600 ${file}`)];
  } catch (error) {
    const { text } = fromProblem('warning', (error as Error).message);
    return [warning(`${text}, so the next start will fail`, 'copy the key file from another host again')];
  }
}
