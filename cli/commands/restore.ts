import { resolve } from 'node:path';
import type { Command } from 'commander';
import { describeLosses, type Losses, prepareRestore } from '../../broker/storage/restored.ts';
import { SetupError } from '../../wire/errors.ts';
import type { Program } from '../../wire/http/operator.ts';
import { readLabel, restoreBackup } from '../../wire/program/backup.ts';
import { addDataFlags, type DataFlags, dataDirectoryOf, PROGRAMS } from '../data-directory.ts';
import { stopSignal } from '../stop-signal.ts';

/** For so long the other brokers remember that a retained message was deleted. */
const DELETIONS_KEPT_DAYS = 30;

const EXAMPLES = `
Stop the broker first. The data that it had is kept in a folder beside the new. Its persistent sessions end, since the
backup lacks what they got and were sent since, and their clients are told so when they connect.

Examples:
  skerry restore monday.db
  skerry restore --keep-queues moved.db    # made after the broker's last stop`;

export function define(command: Command): void {
  addDataFlags(command)
    .description('Put a backup in the place of the data of a stopped broker or manager.')
    .argument('<FILE>', 'a file that "skerry backup" has made')
    .option('--keep-queues', 'keep sessions and waiting messages; if the broker ran on, clients get repeats and gaps')
    .addHelpText('after', EXAMPLES)
    .action((name: string, flags: Flags) => restore(resolve(name), flags));
}

interface Flags extends DataFlags {
  keepQueues?: boolean;
}

async function restore(file: string, { keepQueues = false, ...flags }: Flags): Promise<void> {
  const label = readLabel(file);
  if (!Object.hasOwn(PROGRAMS, label.program)) {
    throw new SetupError(`${file} is the backup of neither a broker nor a manager: give another file`);
  }
  const program = label.program as Program;
  const directory = dataDirectoryOf(program, flags);
  let losses: Losses | undefined;
  const replaced = await restoreBackup(file, label, {
    directory,
    migrations: PROGRAMS[program].migrations,
    signal: stopSignal(),
    prepare(database) {
      if (program === 'broker') losses = prepareRestore(database, Date.now(), keepQueues);
    },
  });
  console.log(`restored the ${program} in ${directory}, as it was at ${new Date(label.madeAtMs).toJSON()}`);
  if (losses && !keepQueues) console.log(describeLosses(losses));
  if (replaced) console.log(`its former data is in ${replaced}: delete that once all is well`);
  if (losses && Date.now() - label.madeAtMs > DELETIONS_KEPT_DAYS * 24 * 3600_000) {
    console.error(
      `warning: the backup is over ${DELETIONS_KEPT_DAYS} days old, so retained messages that were deleted since may ` +
        'come back: look at them with "skerry sub"',
    );
  }
}
