import type { Command } from 'commander';
import { NetworkKey } from '../../wire/key.ts';

const EXAMPLE = `
Example:
  skerry keygen > skerry.key

Copy the file to every broker and to the manager, and keep it secret: whoever has it can join the network.`;

export function define(command: Command): void {
  command
    .description('Print a new network key, for --key-file.')
    .addHelpText('after', EXAMPLE)
    .action(() => console.log(NetworkKey.generate()));
}
