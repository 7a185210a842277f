import { readFileSync } from 'node:fs';
import type { SecureContext } from 'node:tls';
import type { Command } from 'commander';
import {
  ADDRESS_FORMS,
  type BrokerAddress,
  isSecure,
  parseAddress,
  type Scheme,
  STANDARD_PORTS,
} from '../client-jms-shim/address.ts';
import { completeLogin, findBrokerFor, type Login } from '../client-jms-shim/credentials.ts';
import type { Target } from '../client-jms-shim/dial.ts';
import { NoBrokerError } from '../client-jms-shim/errors.ts';
import { secureContextOf, type TlsNames } from '../client-jms-shim/tls.ts';
import { SetupError } from '../wire/errors.ts';
import { LOOPBACK } from '../wire/net/address.ts';
import { type AddressFlags, addAddressFlags } from './arguments.ts';

// The options with which pub and sub say where to connect, and as whom.

export interface TargetFlags extends AddressFlags, Login {
  id?: string;
  cafile?: string;
  cert?: string;
  key?: string;
}

export const FLAG_NAMES: TlsNames = { ca: '--cafile', cert: '--cert', key: '--key' };

export function addTargetFlags(command: Command): Command {
  const ports = `the port (default: ${STANDARD_PORTS.mqtt}, or ${STANDARD_PORTS.mqtts} with TLS)`;
  return addAddressFlags(command, ports, 'the host, HOST:PORT, or a URL with mqtt://, mqtts://, ws:// or wss://')
    .option('-u, --username <NAME>', 'the user (default: $SKERRY_USERNAME)')
    .option('-P, --password <TEXT>', 'its password (default: $SKERRY_PASSWORD, which other users cannot see)')
    .option('-i, --id <ID>', 'the client id (default: a random one)')
    .option('--cafile <FILE>', 'use TLS, and trust the authorities in this PEM file')
    .option('--cert <FILE>', 'use TLS, and log in with this client certificate')
    .option('--key <FILE>', "the certificate's private key");
}

/** The broker that the flags name, else this host's, else one on the LAN. */
export async function findTarget(flags: TargetFlags): Promise<Target> {
  const login = completeLogin(flags);
  if (login.username === undefined && login.password !== undefined) {
    throw new SetupError('there is a password, but no user: give --username too');
  }
  const secureContext = readSecureContext(flags);
  if (flags.host === undefined && flags.port === undefined && !secureContext) {
    const found = await findBrokerFor(login).catch(refuseWithoutBroker);
    return { address: { ...found, scheme: 'mqtt', path: '' }, login };
  }
  const address = readAddress(flags, secureContext ? 'mqtts' : 'mqtt');
  if (secureContext && !isSecure(address.scheme)) {
    throw new SetupError(`${address.scheme}:// has no TLS: use ${address.scheme}s://, or leave out the certificates`);
  }
  return { address, login, secureContext };
}

function readAddress({ host = LOOPBACK, port }: AddressFlags, scheme: Scheme): BrokerAddress {
  // This one is not quoted, because it may hold a password.
  if (host.includes('@')) throw new SetupError('--host has a user in it: give --username and --password instead');
  const address = parseAddress(host, scheme, port);
  if (!address) throw new SetupError(`--host is "${host}", but must be ${ADDRESS_FORMS}`);
  if (port !== undefined && address.port !== port) {
    throw new SetupError('--host and --port both name a port: give it once');
  }
  return address;
}

function readSecureContext({ cafile, cert, key }: TargetFlags): SecureContext | undefined {
  if ((cafile ?? cert ?? key) === undefined) return undefined;
  const contents = {
    ca: readPem(FLAG_NAMES.ca, cafile),
    cert: readPem(FLAG_NAMES.cert, cert),
    key: readPem(FLAG_NAMES.key, key),
  };
  try {
    return secureContextOf(contents, FLAG_NAMES);
  } catch (error) {
    throw new SetupError((error as Error).message);
  }
}

function readPem(flag: string, file: string | undefined): Buffer | undefined {
  try {
    return file === undefined ? undefined : readFileSync(file);
  } catch (error) {
    throw new SetupError(`cannot read ${file} (${(error as NodeJS.ErrnoException).code}): check ${flag}`);
  }
}

function refuseWithoutBroker(error: unknown): never {
  throw error instanceof NoBrokerError ? new SetupError(error.message) : error;
}
