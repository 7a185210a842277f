import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { nanoid } from 'nanoid';
import { systemClock } from '../wire/clock.ts';
import type { StopProcess } from '../wire/http/stop-page.ts';
import { Keyring } from '../wire/keys/keyring.ts';
import { Rejections } from '../wire/keys/rejections.ts';
import { Seal } from '../wire/keys/seal.ts';
import { type Endpoint, formatEndpoint } from '../wire/net/address.ts';
import { openDataDirectory } from '../wire/program/database.ts';
import type { Logger } from '../wire/program/logger.ts';
import { RateLimitedLog } from '../wire/program/rate-limited-log.ts';
import { Teardown } from '../wire/program/teardown.ts';
import { serveBrokerApi } from './admin/api.ts';
import { Counters } from './admin/counters.ts';
import { Doctor } from './admin/doctor/doctor.ts';
import type { BrokerStatus } from './admin/status.ts';
import { Broker, type BrokerOptions } from './broker.ts';
import { planBridges } from './data/bridges/plans.ts';
import { spawnerOf } from './data/lanes/processes.ts';
import { planLanes } from './data/lanes/settings.ts';
import { Entrance } from './data/wsn/entrance.ts';
import { Attachment, requireFittingKey } from './host/attachment.ts';
import { advertiseMqtt, findManager } from './host/mdns.ts';
import { HostNetwork } from './host/network.ts';
import { requireUsers } from './listeners/exposure.ts';
import { describeListeners, type Endpoints, openListeners, urlsOf } from './listeners/listeners.ts';
import type { BrokerSettings } from './settings.ts';
import { MIGRATIONS } from './storage/schema.ts';
import { ThreadedDisk } from './storage/threaded-disk.ts';

const ID_CHARACTERS = 14;

export interface RunningBroker extends Endpoints {
  readonly http: Endpoint;
  status(): BrokerStatus;
  /** Has the certificates and the key file read again, also if they seem unchanged. */
  reload(): void;
  /** If their ports cannot be had, it throws and changes nothing. One call at a time. */
  setLanes(lanes: BrokerSettings['lanes']): Promise<void>;
  stop(): Promise<void>;
}

/** What depends on the program that a broker runs in. */
interface Hosting {
  stopProcess?: StopProcess;
  /** With false, it neither looks for a manager nor lets clients find it. */
  mdns?: boolean;
}

/** Runs a broker on this host's sockets and disk. It resolves once the broker listens and has looked for its cluster. */
export function startBroker(
  settings: BrokerSettings,
  logger: Logger,
  { stopProcess, mdns = true }: Hosting = {},
): Promise<RunningBroker> {
  return Teardown.guard(async (teardown) => {
    const keys = new Keyring(settings.keyFile);
    requireFittingKey(settings, keys.first);
    const attachment = new Attachment(settings, keys.first, logger);
    const bridges = await planBridges(settings.bridges, logger);

    const directory = openDataDirectory(settings.data, 'broker', MIGRATIONS);
    teardown.add(() => directory.close());
    const disk = new ThreadedDisk(directory.database);
    teardown.add(() => disk.close());

    // Every port is taken before the broker speaks, so that one that cannot start never joins its cluster.
    let broker: Broker | undefined;
    let doctor: Doctor;
    let door: Broker['mqtt'] | undefined;
    const listeners = await openListeners(settings, logger, teardown, (stream, visitor) =>
      door ? door.accept(stream, visitor) : stream.destroy(),
    );
    const { endpoints, lanePorts } = listeners;
    const lanes = planLanes(settings.lanes);
    await lanePorts.follow(lanes);
    const wsn = new Entrance(settings);
    const examine = (): Promise<object> => doctor.examine();
    const http = await serveBrokerApi(settings, () => broker, wsn, examine, stopProcess);
    teardown.add(() => http.close());

    teardown.add(keys.follow(logger));
    const options = { ...optionsOf(settings, endpoints), bridges, lanes };
    const counters = new Counters();
    const warnings = new RateLimitedLog(systemClock, logger);
    const seal = new Seal(keys, options.cluster, options.incarnation);
    const network = new HostNetwork(keys, seal, new Rejections(warnings, counters), attachment.resolver, logger);
    teardown.add(() => attachment.stop());
    await attachment.start(network, (host) =>
      settings.manager || !mdns ? undefined : findManager(keys, host, () => broker?.router.manager, warnings, logger),
    );

    const newId = (): string => nanoid(ID_CHARACTERS);
    const surroundings = { clock: systemClock, network, disk, spawn: spawnerOf(logger), newId, logger, counters };
    const running = new Broker(options, surroundings, {
      problems: () => attachment.problems,
      wsn: () => wsn.facts,
      urlsOf: (lane) => urlsOf(lanePorts.of(lane)),
    });
    broker = running;
    doctor = new Doctor(settings, keys, { broker, attachment, network });
    teardown.add(() => doctor.stop());
    teardown.add(() => new Promise((resolve) => running.stop(resolve)));
    await requireUsers(settings, running, logger);
    door = running.mqtt;
    teardown.add(() => wsn.close());
    await wsn.open(running, () => [
      ...portsOf([...Object.values(endpoints), ...lanePorts.endpoints, http.endpoint]),
      ...attachment.ports,
    ]);
    if (mdns) teardown.add(advertiseMqtt(warnings, running.context.self, endpoints.mqtt));

    while (running.router.membership.role === 'seeking') await sleep(10);
    const ports = [...describeListeners(endpoints), `HTTP on ${formatEndpoint(http.endpoint)}`];
    logger.info(`ready: broker ${options.name} of cluster ${options.cluster}, ${ports.join(', ')}`);
    return {
      ...endpoints,
      http: http.endpoint,
      status: () => running.status(),
      reload() {
        listeners.reload();
        keys.touch();
      },
      async setLanes(settings) {
        const plans = planLanes(settings);
        if (running.mqtt.open) await lanePorts.follow(plans);
        if (running.mqtt.open) running.mqtt.lanes.follow(plans);
        else lanePorts.close();
      },
      stop: () => teardown.run(),
    };
  });
}

function portsOf(endpoints: (Endpoint | undefined)[]): number[] {
  return endpoints.flatMap((endpoint) => endpoint?.port ?? []);
}

function optionsOf(settings: BrokerSettings, endpoints: Endpoints): BrokerOptions {
  const { mqtt } = endpoints;
  return {
    // Several brokers on one host have several ports.
    name: settings.name ?? (mqtt.port === 1883 ? hostname() : `${hostname()}-${mqtt.port}`),
    cluster: settings.cluster ?? 'local',
    incarnation: randomBytes(16).toString('base64url'),
    listeners: urlsOf(endpoints),
    manager: settings.manager,
    allowAnonymous: settings.allowAnonymous,
    situation: settings,
    limits: settings,
  };
}
