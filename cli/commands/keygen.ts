import { fchmodSync, fstatSync } from 'node:fs';
import type { Command } from 'commander';
import { NetworkKey } from '../../wire/key.ts';

const OWNER_ONLY = 0o600;

const EXAMPLE = `
Example:
  skerry keygen > skerry.key

The file is made readable by its owner alone.
Copy it to every broker and to the manager, and keep it secret: whoever has it can join the network.`;

export function define(command: Command): void {
  command
    .description('Print a new network key, for --key-file.')
    .addHelpText('after', EXAMPLE)
    .action(() => {
      restrictOutput();
      console.log(NetworkKey.generate());
    });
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
