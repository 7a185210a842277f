import type { Command } from 'commander';
import { leaveHeapHeadroom } from '../../wire/program/heap.ts';
import { serve } from '../serve.ts';
import { addFlags } from '../settings/flags.ts';
import { followConfig } from '../settings/follow.ts';
import { configFileOf, readSettings } from '../settings/read.ts';
import { brokerSchema } from '../settings/schemas.ts';

const EXAMPLES = `
Examples:
  skerry broker
  skerry broker --config broker.toml
  skerry broker --cluster harbour --key-file skerry.key --manager 192.168.1.10:7700`;

export function define(command: Command): void {
  command.description('Run a broker. Without a key it stays on loopback; with one it joins its cluster on the LAN.');
  addFlags(command, brokerSchema);
  command
    .addHelpText('after', EXAMPLES)
    .allowExcessArguments()
    .action(async (flags) => {
      const read = () => readSettings(brokerSchema, flags, process.env);
      const file = configFileOf(flags, process.env);
      await serve(command, read, async (settings, logger, stopProcess) => {
        const { startBroker } = await import('../../broker/start.ts');
        leaveHeapHeadroom();
        const broker = await startBroker(settings, logger, { stopProcess });
        const watch = file === undefined ? undefined : followConfig(file, settings, read, broker.setLanes, logger);
        return {
          reload() {
            broker.reload();
            watch?.touch();
          },
          stop() {
            watch?.stop();
            return broker.stop();
          },
        };
      });
    });
}
