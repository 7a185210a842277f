import type { Command } from 'commander';
import { serve } from '../serve.ts';
import { addFlags } from '../settings/flags.ts';
import { readSettings } from '../settings/read.ts';
import { managerSchema } from '../settings/schemas.ts';

const EXAMPLES = `
Examples:
  skerry manager
  skerry manager --config manager.toml
  skerry manager --key-file skerry.key`;

export function define(command: Command): void {
  command.description('Run the manager, which admits new clusters to the network. No message passes through it.');
  addFlags(command, managerSchema);
  command
    .addHelpText('after', EXAMPLES)
    .allowExcessArguments()
    .action(async (flags) => {
      const read = () => readSettings(managerSchema, flags, process.env);
      const { startManager } = await import('../../manager/start.ts');
      const { dashboardAssets } = await import('../../broker/admin/dashboard/assets.ts');
      await serve(command, read, (settings, logger, stop) => startManager(settings, logger, dashboardAssets, stop));
    });
}
