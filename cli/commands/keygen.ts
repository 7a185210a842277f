import { fchmodSync, fstatSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { SetupError } from '../../wire/errors.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { MAX_KEYS, readKeyFile, rewriteKeyFile } from '../../wire/keys/key-file.ts';
import { describeKeys } from '../../wire/keys/keyring.ts';
import { OWNER_ONLY } from '../../wire/program/private-files.ts';

const EXAMPLE = `
Example:
  skerry keygen > skerry.key

The file is made readable by its owner alone.
Copy it to every broker and to the manager, and keep it secret: whoever has it can join the network.

To change the key with no downtime, copy the file to every host after each of these:
  skerry keygen --key-file skerry.key --add
  skerry keygen --key-file skerry.key --promote NEW_FINGERPRINT
  skerry keygen --key-file skerry.key --remove OLD_FINGERPRINT`;

interface Flags {
  keyFile?: string;
  add?: boolean;
  promote?: string;
  remove?: string;
}

export function define(command: Command): void {
  command
    .description('Print a new network key, for --key-file, or take a key file through a rotation.')
    .option('--key-file <FILE>', "show this file's fingerprints, after the step that is asked for")
    .addOption(
      new Option('--add', 'add a new key, to be accepted but not yet sent with').conflicts(['promote', 'remove']),
    )
    .addOption(new Option('--promote <FINGERPRINT>', 'send with this key').conflicts('remove'))
    .option('--remove <FINGERPRINT>', 'stop accepting this key')
    .addHelpText('after', EXAMPLE)
    .action(({ keyFile, ...step }: Flags) => {
      if (keyFile !== undefined) return rotate(keyFile, step);
      const [flag] = Object.keys(step);
      if (flag) throw new SetupError(`--${flag} changes a key file: name it with --key-file`);
      restrictOutput();
      console.log(NetworkKey.generate());
    });
}

function rotate(file: string, step: Flags): void {
  const before = readKeyFile(file);
  const after = takeStep(file, before, step);
  if (after !== before) rewriteKeyFile(file, after);
  console.log(describeKeys(after.map(fingerprintOf)));
  if (after !== before)
    console.log(`Copy ${file} to every broker and the manager, and look for that line in each log.`);
}

function takeStep(file: string, keys: string[], { add, promote, remove }: Flags): string[] {
  if (add) {
    if (keys.length < MAX_KEYS) return [...keys, NetworkKey.generate()];
    throw new SetupError(`${file} holds ${MAX_KEYS} keys, which is the most: --remove one first`);
  }
  const named = promote ?? remove;
  if (named === undefined) return keys;
  const key = keys.find((candidate) => fingerprintOf(candidate) === named.toLowerCase());
  if (!key) throw new SetupError(`${file} has no such key: give one of ${keys.map(fingerprintOf).join(', ')}`);
  const others = keys.filter((other) => other !== key);
  if (promote !== undefined) return [key, ...others];
  if (key === keys[0]) throw new SetupError(`key ${named} is the one to send with: --promote another first`);
  return others;
}

function fingerprintOf(key: string): string {
  return new NetworkKey(key).fingerprint;
}

/** The shell makes the file of a redirection, as a rule readable by everybody. */
function restrictOutput(): void {
  const { fd } = process.stdout;
  if (!fstatSync(fd).isFile()) return;
  try {
    fchmodSync(fd, OWNER_ONLY);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    console.error(`warning: cannot restrict the key's file to its owner (${code}): keep others from reading it`);
  }
}
