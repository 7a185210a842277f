import type { Command } from 'commander';
import { SetupError } from '../../wire/errors.ts';
import { formatEndpoint, LOOPBACK } from '../../wire/net/address.ts';
import { type Api, BROKER_HTTP_PORT, fetchStatus, type Status } from '../api.ts';
import { addBrokerFlags, type BrokerFlags, namedBroker } from '../broker-flags.ts';
import { printableLines } from '../output/printable.ts';
import { formatStatus } from '../output/status.ts';
import { authorizationOf } from '../users/secrets.ts';

const MANAGER_HTTP_PORT = 7781;

const EXAMPLES = `
Without --host, --port or --config it asks the broker on this host, else the manager on this host.

Examples:
  skerry status
  skerry status --port ${MANAGER_HTTP_PORT} --json`;

export function define(command: Command): void {
  command
    .description('Show what a broker or the manager knows of the network.')
    .option('--json', 'print the answer of /api/status?network');
  addBrokerFlags(command, `the HTTP port of a broker, or the manager's, such as ${MANAGER_HTTP_PORT}`)
    .addHelpText('after', EXAMPLES)
    .action(async (flags: BrokerFlags & { json?: boolean }) => {
      const given = await namedBroker(flags);
      const local = [BROKER_HTTP_PORT, MANAGER_HTTP_PORT].map((port) => ({ host: LOOPBACK, port }));
      const authorization = await authorizationOf(flags.login);
      const status = await firstStatus((given ? [given] : local).map((endpoint) => ({ ...endpoint, authorization })));
      console.log(flags.json ? printableLines(JSON.stringify(status, null, 2)) : formatStatus(status));
    });
}

async function firstStatus(endpoints: Api[]): Promise<Status> {
  const failures: string[] = [];
  for (const endpoint of endpoints) {
    try {
      return await fetchStatus(endpoint, '?network');
    } catch (error) {
      if (error instanceof SetupError) throw error;
      failures.push(`${formatEndpoint(endpoint)} (${(error as Error).message})`);
    }
  }
  throw new SetupError(
    `no broker or manager answers at ${failures.join(' or ')}: start one, or pass its HTTP port as --port`,
  );
}
