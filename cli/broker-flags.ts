import type { Command } from 'commander';
import { LOOPBACK } from '../wire/address.ts';
import { type Api, BROKER_HTTP_PORT } from './api.ts';
import { type AddressFlags, addAddressFlags, givenAddress } from './arguments.ts';
import { authorizationOf, loginOption } from './users/secrets.ts';

// The options of the commands that ask one broker's HTTP port.

export interface BrokerFlags extends AddressFlags {
  login?: string;
}

export function addBrokerFlags(command: Command, portDescription: string): Command {
  return addAddressFlags(command, `${portDescription} (default: ${BROKER_HTTP_PORT})`).addOption(loginOption());
}

export async function brokerAt(flags: BrokerFlags): Promise<Api> {
  const endpoint = givenAddress(flags, BROKER_HTTP_PORT) ?? { host: LOOPBACK, port: BROKER_HTTP_PORT };
  return { ...endpoint, authorization: await authorizationOf(flags.login) };
}
