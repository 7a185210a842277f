import { randomBytes } from 'node:crypto';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { nanoid } from 'nanoid';
import { type Endpoint, formatEndpoint, isLoopback, parseEndpoint } from '../wire/address.ts';
import { AddressFollower } from '../wire/address-follower.ts';
import { systemClock } from '../wire/clock.ts';
import { openDataDirectory } from '../wire/database.ts';
import { SetupError } from '../wire/errors.ts';
import { AddressChoice, requireKeyBeyondLoopback } from '../wire/interfaces.ts';
import { NetworkKey } from '../wire/key.ts';
import { listen } from '../wire/listen.ts';
import type { Logger } from '../wire/logger.ts';
import { RateLimitedLog } from '../wire/rate-limited-log.ts';
import { Rejections } from '../wire/rejections.ts';
import { Seal } from '../wire/seal.ts';
import { Teardown } from '../wire/teardown.ts';
import { serveBrokerApi } from './admin/api.ts';
import { Counters } from './admin/counters.ts';
import type { BrokerStatus } from './admin/status.ts';
import { Broker, type BrokerOptions } from './broker.ts';
import { HostNetwork } from './host-network.ts';
import { advertiseMqtt, findManager } from './mdns.ts';
import type { BrokerSettings } from './settings.ts';
import { MIGRATIONS } from './storage/schema.ts';
import { ThreadedDisk } from './storage/threaded-disk.ts';

const ID_CHARACTERS = 14;

export interface RunningBroker {
  readonly mqtt: Endpoint;
  readonly http: Endpoint;
  status(): BrokerStatus;
  stop(): Promise<void>;
}

/** Runs a broker on this host's sockets and disk. It resolves once the broker listens and has looked for its cluster. */
export function startBroker(settings: BrokerSettings, logger: Logger): Promise<RunningBroker> {
  return Teardown.guard(async (teardown) => {
    const key = NetworkKey.read(settings.keyFile);
    const choice = new AddressChoice(key, settings.address);
    checkExposure(settings, key);
    choice.current();

    const directory = openDataDirectory(settings.data, 'broker', MIGRATIONS);
    teardown.add(() => directory.close());
    const disk = new ThreadedDisk(directory.database);
    teardown.add(() => disk.close());

    // Every port is taken before the broker speaks, so that one that cannot start never joins its cluster.
    let broker: Broker | undefined;
    const server = createServer({ noDelay: true }, (socket) =>
      broker
        ? broker.mqtt.accept(socket, { address: socket.remoteAddress ?? '', local: isLoopback(settings.mqttAddress) })
        : socket.destroy(),
    );
    const advice = { suspect: 'another MQTT broker', flag: '--mqtt-port' };
    const mqtt = await listen(server, { host: settings.mqttAddress, port: settings.mqttPort }, advice);
    teardown.add(() => mqtt.close());
    const http = await serveBrokerApi(
      settings,
      () => broker,
      () => broker?.status(follower.problem),
    );
    teardown.add(() => http.close());

    const options = optionsOf(settings, mqtt.endpoint);
    const counters = new Counters();
    const warnings = new RateLimitedLog(systemClock, logger);
    const rejections = new Rejections(warnings, counters);
    const network = new HostNetwork(key, new Seal(key, options.cluster, options.incarnation), rejections);
    const follower = new AddressFollower(choice, logger, async (host) => {
      const unbind = await network.bind({ host, port: settings.linkPort }, parseEndpoint(settings.group) as Endpoint);
      const stopSearch = settings.manager
        ? undefined
        : findManager(warnings, key, host, (address) => broker?.router.manager.found(address));
      return () => {
        stopSearch?.();
        unbind();
      };
    });
    teardown.add(() => follower.stop());
    await follower.start();

    const newId = (): string => nanoid(ID_CHARACTERS);
    const running = new Broker(options, { clock: systemClock, network, disk, newId, logger, counters });
    broker = running;
    teardown.add(() => new Promise((resolve) => running.stop(resolve)));
    teardown.add(advertiseMqtt(warnings, running.context.self, mqtt.endpoint));

    while (running.router.membership.role === 'seeking') await sleep(10);
    logger.info(
      `ready: broker ${options.name} of cluster ${options.cluster}, ` +
        `MQTT on ${formatEndpoint(mqtt.endpoint)}, HTTP on ${formatEndpoint(http.endpoint)}`,
    );
    return {
      mqtt: mqtt.endpoint,
      http: http.endpoint,
      status: () => running.status(follower.problem),
      stop: () => teardown.run(),
    };
  });
}

function checkExposure({ cluster, manager, mqttAddress, allowAnonymous }: BrokerSettings, key: NetworkKey): void {
  requireKeyBeyondLoopback(key, '--manager', manager && parseEndpoint(manager)?.host);
  if (key !== NetworkKey.none && cluster === undefined) {
    throw new SetupError("with a network key the cluster needs a name: pass --cluster with this site's name");
  }
  if (!isLoopback(mqttAddress) && !allowAnonymous) {
    throw new SetupError(
      `--mqtt-address ${mqttAddress} lets anybody who can reach it publish and subscribe: pass --allow-anonymous to accept that`,
    );
  }
}

function optionsOf(settings: BrokerSettings, mqtt: Endpoint): BrokerOptions {
  return {
    // Several brokers on one host have several ports.
    name: settings.name ?? (mqtt.port === 1883 ? hostname() : `${hostname()}-${mqtt.port}`),
    cluster: settings.cluster ?? 'local',
    incarnation: randomBytes(16).toString('base64url'),
    manager: settings.manager,
    allowAnonymous: settings.allowAnonymous,
    limits: settings,
  };
}
