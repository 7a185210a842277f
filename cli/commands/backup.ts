import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import type { Program } from '../../wire/http/operator.ts';
import { makeBackup } from '../../wire/program/backup.ts';
import { addDataFlags, type DataFlags, dataDirectoryOf, PROGRAMS } from '../data-directory.ts';
import { ownerOf } from '../settings/owner.ts';
import { stopSignal } from '../stop-signal.ts';

const EXAMPLES = `
Run it on the broker's host, as the broker's account. The file holds messages and password hashes, and is readable by
its owner alone. The settings and the network key are not in it.

Examples:
  skerry backup monday.db
  skerry backup --config /etc/skerry/broker.toml /mnt/backups/monday.db
  skerry backup --of manager manager-monday.db`;

export function define(command: Command): void {
  addDataFlags(command)
    .description('Copy the data of a broker or the manager, running or stopped, to a new file.')
    .argument('<FILE>', 'the file to make')
    .addOption(
      new Option('--of <PROGRAM>', "whose data (default: the broker's, or that of --config)").choices(
        Object.keys(PROGRAMS),
      ),
    )
    .addHelpText('after', EXAMPLES)
    .action(async (name: string, { of: named, ...flags }: DataFlags & { of?: Program }) => {
      const program = named ?? (flags.config === undefined ? undefined : ownerOf(flags.config)) ?? 'broker';
      const [source, file] = [join(dataDirectoryOf(program, flags), `${program}.db`), resolve(name)];
      await makeBackup(source, file, { program, madeAtMs: Date.now() }, stopSignal());
      console.log(`copied ${source} to ${file} (${statSync(file).size} bytes), and checked it`);
    });
}
