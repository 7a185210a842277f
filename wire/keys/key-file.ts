import { randomBytes } from 'node:crypto';
import { chmodSync, chownSync, readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { SetupError } from '../errors.ts';

const KEY_PATTERN = /^[\da-f]{64}$/;
/** Their fingerprints must fit one mDNS entry. */
export const MAX_KEYS = 8;

export const MAKE_A_KEY = 'make one with "skerry keygen > skerry.key" and pass --key-file skerry.key';

/** The keys of a key file, as hex digits. There is at least one. */
export function readKeyFile(file: string): string[] {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    throw new SetupError(`cannot read the key file ${file} (${(error as NodeJS.ErrnoException).code}): ${MAKE_A_KEY}`);
  }
  if (text.includes('\0')) {
    throw new SetupError(
      `${file} is not UTF-8 text (">" in Windows PowerShell writes UTF-16): save it as UTF-8, or run "skerry keygen" in cmd.exe`,
    );
  }
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim().toLowerCase());
  const isKey = (line: string): boolean => KEY_PATTERN.test(line) && !/^0+$/.test(line);
  const keys = [...new Set(lines.filter(isKey))];
  if (keys.length === 0) {
    throw new SetupError(`${file} does not hold a network key (64 random hex digits, as UTF-8 text): ${MAKE_A_KEY}`);
  }
  const bad = lines.findIndex((line) => line !== '' && !isKey(line));
  if (bad >= 0) {
    throw new SetupError(`line ${bad + 1} of ${file} is not a network key (64 random hex digits): copy the file again`);
  }
  if (keys.length > MAX_KEYS) throw new SetupError(`${file} holds more than ${MAX_KEYS} keys: remove the old ones`);
  return keys;
}

/** Replaces a key file in one step, so that no crash or full disk leaves it empty. Its owner and mode stay. */
export function rewriteKeyFile(file: string, keys: string[]): void {
  const target = realpathSync(file);
  const draft = `${target}.${randomBytes(4).toString('hex')}`;
  try {
    const { uid, gid, mode } = statSync(target);
    writeFileSync(draft, `${keys.join('\n')}\n`, { mode: 0o600, flag: 'wx', flush: true });
    chownSync(draft, uid, gid);
    chmodSync(draft, mode);
    renameSync(draft, target);
  } catch (error) {
    rmSync(draft, { force: true });
    const { code } = error as NodeJS.ErrnoException;
    throw new SetupError(`cannot replace ${file} (${code}): run this as its owner, with write access to its directory`);
  }
}
