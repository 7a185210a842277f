import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { ManagerFacts } from '../../broker/admin/doctor/manager-host.ts';
import { type Finding, fault, type Report } from '../../broker/admin/doctor/report.ts';
import type { BrokerSettings } from '../../broker/settings.ts';
import type { ManagerStatus } from '../../manager/manager.ts';
import type { ManagerSettings } from '../../manager/settings.ts';
import { type Endpoint, formatEndpoint, isLoopback, isUnspecified, LOOPBACK } from '../../wire/address.ts';
import { SetupError } from '../../wire/errors.ts';
import { type Api, BROKER_HTTP_PORT, callApi, explainSilence, fetchStatus, type Status } from '../api.ts';
import { type AddressFlags, addAddressFlags, givenAddress } from '../arguments.ts';
import { formatReport } from '../format-doctor.ts';
import { printableLines } from '../printable.ts';
import { addFlags } from '../settings/flags.ts';
import { configFileOf, readSettings } from '../settings/read.ts';
import { brokerSchema, managerSchema } from '../settings/schemas.ts';
import { authorizationOf, loginOption } from '../users/secrets.ts';

/** A broker whose key is refused calls again every second. */
const WATCH_MS = 1200;

const OCCUPIED =
  'if a broker has that port, it is starting or hangs: see its log; if another program has, pass --http-port';

const EXAMPLES = `
A broker that runs on this host checks itself. If none does, give its settings as to "skerry broker": by --config, by
any of its flags, or by SKERRY_ variables. The exit code is 1 if there is a fault.

Examples:
  skerry doctor
  skerry doctor --config skerry.toml
  skerry doctor --cluster harbour --key-file skerry.key --manager 192.168.1.10:7700`;

type Flags = AddressFlags & { json?: boolean; login?: string } & Record<string, unknown>;

export function define(command: Command): void {
  command
    .description('Check the interface, multicast, the key, the manager, links, clocks and disks, and give the cures.')
    .option('--json', 'print the findings as JSON');
  addAddressFlags(command, `the HTTP port of a running broker or manager (default: ${BROKER_HTTP_PORT})`);
  const broker = new Command();
  addFlags(broker, brokerSchema);
  for (const option of broker.options) command.addOption(option.hideHelp(option.long !== '--config'));
  command
    .addOption(loginOption())
    .addHelpText('after', EXAMPLES)
    .action(async (flags: Flags) => {
      const report = await examine(flags);
      console.log(
        flags.json ? printableLines(JSON.stringify(report, null, 2)) : formatReport(report, process.stdout.columns),
      );
      if (!report.ok) process.exitCode = 1;
    });
}

async function examine({ host, port, login, ...flags }: Flags): Promise<Report> {
  const given = givenAddress({ host, port }, BROKER_HTTP_PORT);
  const authorization = await authorizationOf(login);
  const broker = attempt(() => readSettings(brokerSchema, flags, process.env));
  const manager = attempt(() => readSettings(managerSchema, flags, process.env));
  // Settings that name a cluster are a broker's, even if a manager runs here too.
  const forManager = manager instanceof Error || (!(broker instanceof Error) && broker.cluster) ? undefined : manager;
  if (broker instanceof Error && !forManager) throw broker;
  const local = [broker, forManager].flatMap((one) => (one && !(one instanceof Error) ? httpOf(one) : []));

  const apis = (given ? [given] : local).map((endpoint) => ({ ...endpoint, authorization }));
  const silences: Error[] = [];
  for (const api of apis) {
    const status = await statusOrCause(api);
    if (status instanceof Error) silences.push(status);
    else if ('members' in status) return askBroker(api);
    else
      return examineManager(await watchManager(api, status), isLoopback(api.host) || !given ? forManager : undefined);
  }
  const [silence] = silences;
  if (given && !isLoopback(given.host)) explainSilence(given, silence as Error);
  const whereOf = (index: number): string =>
    `answers at ${formatEndpoint(apis[index] as Api)} (${silences[index]?.message})`;
  const file = configFileOf(flags, process.env);
  // A broker's file that has a key names a cluster too.
  if (broker instanceof Error || (file && forManager?.keyFile)) {
    return examineManager(
      fault(`no manager ${whereOf(apis.length - 1)}`, 'start "skerry manager" with these settings'),
      forManager,
    );
  }
  const told = file ?? broker.keyFile ?? broker.cluster;
  const cure = told
    ? 'start "skerry broker" with these settings; if it ends at once, its last line says why'
    : 'start "skerry broker", or pass its HTTP port as --port; with its --config, the checks below use its settings and not the defaults';
  const { examineSettings } = await import('../../broker/admin/doctor/stopped-broker.ts');
  return examineSettings(
    broker,
    fault(`no broker ${whereOf(0)}`, silence?.message === 'ECONNREFUSED' || apis[0]?.port === 0 ? cure : OCCUPIED),
  );
}

function attempt<T>(read: () => T): T | SetupError {
  try {
    return read();
  } catch (error) {
    if (error instanceof SetupError) return error;
    throw error;
  }
}

function httpOf({ httpAddress, httpPort }: BrokerSettings | ManagerSettings): Endpoint {
  return { host: isUnspecified(httpAddress) ? LOOPBACK : httpAddress, port: httpPort };
}

async function statusOrCause(api: Api): Promise<Status | Error> {
  // Node would take port 80 for it.
  if (api.port === 0) return new Error('that stands for any free port, so pass --port');
  return fetchStatus(api).catch((error: Error) => (error instanceof SetupError ? Promise.reject(error) : error));
}

async function askBroker(api: Api): Promise<Report> {
  // A call with a body is given the time that the checks need.
  const answer = await callApi(api, 'POST', '/api/doctor', {}).catch((error) => explainSilence(api, error));
  if ('findings' in answer) return answer as Report;
  throw new SetupError(
    `the broker at ${formatEndpoint(api)} cannot check itself (${Reflect.get(answer, 'error')}): upgrade it`,
  );
}

async function watchManager(api: Api, before: ManagerStatus): Promise<ManagerFacts> {
  await sleep(WATCH_MS);
  const after = await statusOrCause(api);
  const refusals = (status: object): number => Reflect.get(status, 'counters')?.rejectedLinks ?? 0;
  return { ...before, refusing: refusals(after) > refusals(before) };
}

async function examineManager(facts: ManagerFacts | Finding, settings: ManagerSettings | undefined): Promise<Report> {
  const { examineManagerHost } = await import('../../broker/admin/doctor/manager-host.ts');
  // Without a key file, these are only the defaults.
  return examineManagerHost(facts, settings?.keyFile === undefined ? undefined : settings);
}
