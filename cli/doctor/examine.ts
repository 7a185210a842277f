// A broker that runs checks itself. For a manager, and for a program that does not run, the checks are made here.
import { setTimeout as sleep } from 'node:timers/promises';
import { examineManagerHost, type ManagerFacts } from '../../broker/admin/doctor/manager-host.ts';
import { fault, type Report, warning } from '../../broker/admin/doctor/report.ts';
import { examineSettings } from '../../broker/admin/doctor/stopped-broker.ts';
import type { BrokerSettings } from '../../broker/settings.ts';
import type { ManagerStatus } from '../../manager/manager.ts';
import type { ManagerSettings } from '../../manager/settings.ts';
import { SetupError } from '../../wire/errors.ts';
import { type Endpoint, formatEndpoint, isLoopback } from '../../wire/net/address.ts';
import { type Api, callApi, explainSilence, fetchStatus, type Status } from '../api.ts';
import { httpEndpointOf } from '../settings/http-endpoint.ts';
import { overlookedFile } from '../settings/overlooked-file.ts';
import type { Patients } from './patients.ts';

/** A broker whose key is refused calls again every second. */
const WATCH_MS = 1200;

const OCCUPIED =
  'if a broker has that port, it is starting or hangs: see its log; if another program has, pass --http-port';

/** `given` is the address in the flags. Without it, the settings say where to ask. */
export async function examine(patients: Patients, given?: Endpoint, authorization?: string): Promise<Report> {
  const { broker, manager } = patients;
  const own = broker ? httpEndpointOf('broker', broker) : httpEndpointOf('manager', patients.manager);
  const api = { ...(given ?? own), authorization };
  const remote = given !== undefined && !isLoopback(given.host);
  const answer = await statusOrCause(api);
  if (!(answer instanceof Error)) {
    if ('members' in answer) return askBroker(api);
    return examineManagerHost(await watchManager(api, answer), remote ? undefined : manager);
  }
  if (remote) explainSilence(api, answer);

  const silence = `answers at ${formatEndpoint(api)} (${answer.message})`;
  if (!broker) {
    return examineManagerHost(fault(`no manager ${silence}`, 'start "skerry manager" with these settings'), manager);
  }
  const instead = manager && !given ? await examineInstead(manager, authorization, `no broker ${silence}`) : undefined;
  const occupied = answer.message !== 'ECONNREFUSED' && api.port !== 0;
  return instead ?? examineSettings(broker, fault(`no broker ${silence}`, occupied ? OCCUPIED : cureFor(broker)));
}

/** The host may have a manager alone, or its broker may have ended. */
async function examineInstead(
  manager: ManagerSettings,
  authorization: string | undefined,
  absence: string,
): Promise<Report | undefined> {
  const api = { ...httpEndpointOf('manager', manager), authorization };
  const status = await statusOrCause(api);
  if (status instanceof Error || 'members' in status) return undefined;
  const broker = warning(
    `${absence}, so only the manager is checked`,
    `if one should run here, start it, or pass its --config; if not, pass the manager's`,
  );
  return examineManagerHost(await watchManager(api, status), manager, broker);
}

function cureFor({ keyFile, cluster }: BrokerSettings): string {
  if (keyFile ?? cluster)
    return 'start "skerry broker" with these settings; if it ends at once, its last line says why';
  const config = overlookedFile('broker') ?? 'FILE';
  return `start "skerry broker", or pass its HTTP port as --port; what follows is about the default settings, so if it has others, run "skerry doctor --config ${config}"`;
}

function statusOrCause(api: Api): Promise<Status | Error> {
  return fetchStatus(api).catch((error: Error) => (error instanceof SetupError ? Promise.reject(error) : error));
}

async function askBroker(api: Api): Promise<Report> {
  // A call with a body is given the time that the checks need.
  const answer = await callApi(api, 'POST', '/api/doctor', {}).catch((error) => explainSilence(api, error));
  if ('findings' in answer) return answer as Report;
  throw new SetupError(
    `the broker at ${formatEndpoint(api)} cannot check itself (${Reflect.get(answer, 'error')}): see its log`,
  );
}

async function watchManager(api: Api, before: ManagerStatus): Promise<ManagerFacts> {
  await sleep(WATCH_MS);
  const after = await statusOrCause(api);
  const refusals = (status: object): number => Reflect.get(status, 'counters')?.rejectedLinks ?? 0;
  return { ...before, refusing: refusals(after) > refusals(before) };
}
