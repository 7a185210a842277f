import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { OrderingStatus } from '../../broker/routing/ordering/standing.ts';
import { SetupError } from '../../wire/errors.ts';
import { type Api, fetchBrokerStatus, instruct } from '../api.ts';
import { addBrokerFlags, type BrokerFlags, brokerAt } from '../broker-flags.ts';
import { formatRing } from '../output/ring.ts';

interface Flags extends BrokerFlags {
  force?: boolean;
  json?: boolean;
}

const POLL_MS = 100;
const PATIENCE_MS = 15_000;

const EXAMPLES = `
Use --force only if those who are waited for are gone for good. If they are alive they go on ordering too, and what
they order is lost when the two rings meet.

Examples:
  skerry ring
  skerry ring --force`;

export function define(command: Command): void {
  command
    .description('Show the ring of brokers that numbers the messages of ordered topics, and whom it waits for.')
    .option('--force', 'make a ring of the brokers in reach, without a majority of the voters')
    .option('--json', 'print "ordering" of /api/status as it is');
  addBrokerFlags(command, 'the HTTP port of any broker')
    .addHelpText('after', EXAMPLES)
    .action(async (flags: Flags) => {
      const broker = await brokerAt(flags);
      // Asking for the status first keeps the command from whatever is not a broker.
      const found = await fetchOrdering(broker);
      const ordering = flags.force ? await force(broker) : found;
      console.log(flags.json ? JSON.stringify(ordering, null, 2) : formatRing(ordering));
    });
}

async function fetchOrdering(broker: Api): Promise<OrderingStatus | null> {
  return (await fetchBrokerStatus(broker, 'has no part in ordering')).ordering;
}

async function force(broker: Api): Promise<OrderingStatus> {
  await instruct(broker, '/api/ring', 'forced');
  const deadlineMs = performance.now() + PATIENCE_MS;
  let ordering: OrderingStatus | null;
  do {
    await sleep(POLL_MS);
    ordering = await fetchOrdering(broker);
  } while (ordering?.state !== 'ordering' && performance.now() < deadlineMs);
  if (ordering && ordering.state !== 'waiting') return ordering;
  throw new SetupError(
    `no ring has formed in ${PATIENCE_MS / 1000} s: see the problems in "skerry status", then try again`,
  );
}
