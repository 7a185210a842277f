import type { Command } from 'commander';
import type { ServiceStatus } from '../../broker/admin/services.ts';
import { SetupError } from '../../wire/errors.ts';
import { formatEndpoint } from '../../wire/net/address.ts';
import { type Api, callApi, explainSilence } from '../api.ts';
import { addBrokerFlags, type BrokerFlags, brokerAt } from '../broker-flags.ts';
import { printable, printableLines } from '../output/printable.ts';
import { formatServices } from '../output/services.ts';
import { nearest } from '../settings/nearest.ts';

const NONE = `no service is online, or none that this user may see: log one in with skerry sub '$service/NAME'`;

const EXAMPLES = `
Any broker knows the instances of all that it can reach. A user sees the services whose $presence/NAME it may read.

Examples:
  skerry services
  skerry services tickets --json`;

export function define(command: Command): void {
  command
    .description('List the instances of named services, and the listed services that are offline.')
    .argument('[NAME]', 'only this service')
    .option('--json', 'print the answer of /api/services');
  addBrokerFlags(command, 'the HTTP port of any broker')
    .addHelpText('after', EXAMPLES)
    .action(async (name: string | undefined, flags: BrokerFlags & { json?: boolean }) => {
      const broker = await brokerAt(flags);
      const all = await fetchServices(broker).catch((error) => explainSilence(broker, error));
      const services = name === undefined ? all : [find(all, name)];
      if (flags.json) console.log(printableLines(JSON.stringify(services, null, 2)));
      else console.log(services.length > 0 ? formatServices(services) : NONE);
    });
}

async function fetchServices(broker: Api): Promise<ServiceStatus[]> {
  const answer = await callApi(broker, 'GET', '/api/services');
  if (Array.isArray(answer) && answer.every((service) => Array.isArray(service?.instances))) return answer;
  if ('error' in answer)
    throw new SetupError(`${formatEndpoint(broker)} lists no services (${printable(String(answer.error))})`);
  throw new Error('something else answers there');
}

function find(services: ServiceStatus[], name: string): ServiceStatus {
  const found = services.find((service) => service.name === name);
  if (found) return found;
  const names = services.map((service) => service.name);
  const meant = nearest(name, names);
  const cure = meant ? `did you mean ${meant}?` : '"skerry services" shows all that this user may see';
  throw new SetupError(printable(`no service "${name}" is online or listed: ${cure}`));
}
