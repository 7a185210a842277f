import type { Command } from 'commander';
import { leaveHeapHeadroom } from '../heap.ts';
import { serve } from '../serve.ts';
import { addFlags } from '../settings/flags.ts';
import { readSettings } from '../settings/read.ts';
import { brokerSchema } from '../settings/schemas.ts';

const EXAMPLES = `
Examples:
  skerry broker
  skerry broker --cluster harbour --key-file skerry.key --manager 192.168.1.10:7700`;

export function define(command: Command): void {
  command.description('Run a broker. Without a key it stays on loopback; with one it joins its cluster on the LAN.');
  addFlags(command, brokerSchema);
  command.addHelpText('after', EXAMPLES).action(async (flags) => {
    const { logLevel, ...settings } = readSettings(brokerSchema, flags, process.env);
    const { startBroker } = await import('../../broker/start.ts');
    leaveHeapHeadroom();
    await serve(logLevel, (logger) => startBroker(settings, logger));
  });
}
