import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import type { Change, Listing } from '../../broker/access/records.ts';
import { SetupError } from '../../wire/errors.ts';
import { passFile, readPass } from '../../wire/http/operator.ts';
import { formatEndpoint } from '../../wire/net/address.ts';
import { DirectoryInUse } from '../../wire/program/database.ts';
import { type Api, BROKER_HTTP_PORT, callApi, explainSilence } from '../api.ts';
import { type AddressFlags, addAddressFlags, givenAddress } from '../arguments.ts';
import { httpEndpointOf } from '../settings/http-endpoint.ts';
import { readSettings } from '../settings/read.ts';
import { brokerSchema } from '../settings/schemas.ts';
import { authorizationOf, loginOption } from './secrets.ts';
import { askStoppedBroker } from './stopped-broker.ts';

export interface DeskFlags extends AddressFlags {
  data?: string;
  config?: string;
  login?: string;
}

/** Where users and rules are read and changed: at a running broker, or in the data directory of a stopped one. */
export interface Desk {
  listing: Listing;
  /** Resolves once the change is on disk. */
  change(change: Change): Promise<Listing>;
}

export function addDeskFlags(command: Command): Command {
  return addAddressFlags(command, `the HTTP port of a running broker (default: ${BROKER_HTTP_PORT})`)
    .option('--data <DIR>', "the broker's data directory, whether it runs or not")
    .option('--config <FILE>', "the broker's TOML file, which names that directory")
    .addOption(loginOption());
}

export async function openDesk(flags: DeskFlags): Promise<Desk> {
  const { data, config } = flags;
  const given = givenAddress(flags, BROKER_HTTP_PORT);
  if (given && (data ?? config) !== undefined) {
    throw new SetupError('--host and --port name a broker, and so do --data and --config: give one kind');
  }
  const authorization = await authorizationOf(flags.login);
  if (given) return atBroker({ ...given, authorization }).catch((error) => explainSilence(given, error));

  const settings = readSettings(brokerSchema, { data, config }, process.env);
  const named = data ?? config ?? (process.env.SKERRY_DATA || process.env.SKERRY_CONFIG);
  const pass = readPass(passFile(settings.data));
  const candidates: Api[] = [
    ...(named || settings.httpPort === 0 ? [] : [{ ...httpEndpointOf('broker', settings), authorization }]),
    ...(pass ? [{ host: pass.host, port: pass.port, authorization: `Bearer ${pass.token}` }] : []),
  ];
  let silence = 'it may be starting or stopping';
  for (const api of candidates) {
    try {
      return await atBroker(api);
    } catch (error) {
      // A broker that was killed leaves its token behind, and another may have its port by now.
      if (error instanceof SetupError && !api.authorization?.startsWith('Bearer')) throw error;
      if (pass) silence = `${formatEndpoint(api)}: ${(error as Error).message}`;
    }
  }
  return inDirectory(settings.data).catch((error) => {
    if (!(error instanceof DirectoryInUse)) throw error;
    throw new SetupError(`${settings.data} is in use, but its broker does not answer (${silence}): try again`);
  });
}

async function atBroker(api: Api): Promise<Desk> {
  async function ask(change?: Change): Promise<Listing> {
    const answer = await callApi(api, change ? 'POST' : 'GET', '/api/access', change);
    if ('users' in answer && 'rules' in answer) return answer as Listing;
    if (!('error' in answer)) throw new Error('something else answers there');
    throw change ? new SetupError(String(answer.error)) : new Error(String(answer.error));
  }
  const unsure = (error: Error): never => {
    if (error instanceof SetupError) throw error;
    throw new SetupError(
      `the broker at ${formatEndpoint(api)} did not confirm the change (${error.message}): give the command again`,
    );
  };
  return { listing: await ask(), change: (change) => ask(change).catch(unsure) };
}

async function inDirectory(directory: string): Promise<Desk> {
  const listing = hasNoDatabase(directory) ? { users: [], rules: [] } : await askStoppedBroker(directory, undefined);
  return {
    listing,
    async change(change) {
      const changed = await askStoppedBroker(directory, change);
      console.error(`saved in ${join(directory, 'broker.db')}: this takes effect when its broker starts`);
      return changed;
    },
  };
}

/** Only a change makes one. A directory that is closed to this account must not pass for empty. */
function hasNoDatabase(directory: string): boolean {
  try {
    return statSync(join(directory, 'broker.db'), { throwIfNoEntry: false }) === undefined;
  } catch {
    return false;
  }
}
