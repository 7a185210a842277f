import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { SetupError } from '../../wire/errors.ts';
import { fetchBrokerStatus, instruct } from '../api.ts';
import { addBrokerFlags, type BrokerFlags, brokerAt } from '../broker-flags.ts';

const POLL_MS = 100;
const POLLS = 50;

const EXAMPLES = `
The messages that are held for it are dropped in the whole network. If it returns after all, it ends the sessions that
they were for. Run this on the host of any broker; "skerry status" lists who is away.

Examples:
  skerry forget ship
  skerry forget harbour/crane-2`;

export function define(command: Command): void {
  addBrokerFlags(command, 'the HTTP port of any broker')
    .description('Give up a cluster or a broker that will not return.')
    .argument('<NAME>', 'CLUSTER, CLUSTER/BROKER or BROKER')
    .addHelpText('after', EXAMPLES)
    .action(async (name: string, flags: BrokerFlags) => {
      const broker = await brokerAt(flags);
      const status = () => fetchBrokerStatus(broker, 'holds no messages');
      // Asking for the status first keeps the command from whatever is not a broker.
      await status();
      const forgotten = String(await instruct(broker, `/api/forget?${new URLSearchParams({ name })}`, 'forgotten'));
      for (let polls = 0; (await status()).away.includes(forgotten); polls++) {
        if (polls === POLLS) {
          throw new SetupError(
            `messages are still held for ${forgotten}: forget the others of its cluster that are away too, or try again`,
          );
        }
        await sleep(POLL_MS);
      }
      console.log(`forgot ${forgotten}: nothing is held for it any more`);
    });
}
