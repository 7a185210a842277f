import type { Command } from 'commander';
import { SetupError } from '../wire/errors.ts';
import { type Endpoint, LOOPBACK } from '../wire/net/address.ts';
import { type Api, BROKER_HTTP_PORT } from './api.ts';
import { type AddressFlags, addAddressFlags, givenAddress } from './arguments.ts';
import { authorizationOf, loginOption } from './users/secrets.ts';

// The options of the commands that ask one broker's HTTP port.

const VARIABLES = ['SKERRY_CONFIG', 'SKERRY_HTTP_PORT', 'SKERRY_HTTP_ADDRESS'];

export interface BrokerFlags extends AddressFlags {
  config?: string;
  login?: string;
}

export function addBrokerFlags(command: Command, portDescription: string): Command {
  return addAddressFlags(command, `${portDescription} (default: ${BROKER_HTTP_PORT})`)
    .option('--config <FILE>', "the broker's TOML file, which names that port")
    .addOption(loginOption());
}

export async function brokerAt(flags: BrokerFlags): Promise<Api> {
  const endpoint = (await namedBroker(flags)) ?? { host: LOOPBACK, port: BROKER_HTTP_PORT };
  return { ...endpoint, authorization: await authorizationOf(flags.login) };
}

/** The HTTP port that the flags name, or else the broker's own file or variables. */
export async function namedBroker(flags: BrokerFlags): Promise<Endpoint | undefined> {
  const given = givenAddress(flags, BROKER_HTTP_PORT);
  if (given && flags.config !== undefined) {
    throw new SetupError('--host and --port name a broker, and so does --config: give one kind');
  }
  if (given || (flags.config === undefined && !VARIABLES.some((name) => process.env[name]))) return given;
  // The schemas are slow to load.
  const { configuredBroker } = await import('./settings/http-endpoint.ts');
  return configuredBroker(flags.config);
}
