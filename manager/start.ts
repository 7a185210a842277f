import { hostname } from 'node:os';
import { systemClock } from '../wire/clock.ts';
import { advertiseListener } from '../wire/discovery/adverts.ts';
import { MANAGER_SERVICE } from '../wire/discovery/discovery.ts';
import type { Assets } from '../wire/http/api.ts';
import type { StopProcess } from '../wire/http/stop-page.ts';
import { Keyring } from '../wire/keys/keyring.ts';
import { Rejections } from '../wire/keys/rejections.ts';
import { SecureStreams } from '../wire/keys/secure-streams.ts';
import { type Endpoint, formatEndpoint } from '../wire/net/address.ts';
import { AddressChoice } from '../wire/net/address-choice.ts';
import { AddressFollower } from '../wire/net/address-follower.ts';
import { openDataDirectory } from '../wire/program/database.ts';
import type { Logger } from '../wire/program/logger.ts';
import { RateLimitedLog } from '../wire/program/rate-limited-log.ts';
import { Teardown } from '../wire/program/teardown.ts';
import { serveManagerApi } from './api.ts';
import { Manager, type ManagerStatus } from './manager.ts';
import { MIGRATIONS } from './registry.ts';
import type { ManagerSettings } from './settings.ts';

export interface RunningManager {
  /** HOST:PORT for brokers. Undefined while the host has no address. */
  readonly address: string | undefined;
  readonly http: Endpoint;
  status(): ManagerStatus;
  /** Has the key file read again, also if it seems unchanged. */
  reload(): void;
  stop(): Promise<void>;
}

/** Runs a manager on this host's sockets and disk. */
export function startManager(
  settings: ManagerSettings,
  logger: Logger,
  dashboard: Assets,
  stop?: StopProcess,
): Promise<RunningManager> {
  return Teardown.guard(async (teardown) => {
    const keys = new Keyring(settings.keyFile);
    const choice = new AddressChoice(keys.first, settings.address);
    const directory = openDataDirectory(settings.data, 'manager', MIGRATIONS);
    teardown.add(() => directory.close());
    const manager = new Manager(systemClock, directory.database, logger);
    teardown.add(() => manager.stop());

    teardown.add(keys.follow(logger));
    const counters = { rejectedDatagrams: 0, rejectedLinks: 0 };
    const warnings = new RateLimitedLog(systemClock, logger);
    const rejections = new Rejections(warnings, counters);
    const streams = new SecureStreams(keys, (source) => rejections.link(source));
    let address: string | undefined;
    const follower = new AddressFollower(choice, logger, async (host) => {
      const advice = { suspect: 'another manager', flag: '--port' };
      const links = await streams.listen({ host, port: settings.port }, advice, (stream) => manager.accept(stream));
      const withdraw = advertiseManager(warnings, keys, links.endpoint);
      address = formatEndpoint(links.endpoint);
      return () => {
        address = undefined;
        withdraw();
        links.close();
      };
    });
    teardown.add(() => follower.stop());
    await follower.start();

    const http = await serveManagerApi(settings, manager, counters, dashboard, stop);
    teardown.add(() => http.close());

    logger.info(`ready: manager on ${address ?? 'no address yet'}, HTTP on ${formatEndpoint(http.endpoint)}`);
    return {
      get address() {
        return address;
      },
      http: http.endpoint,
      status: () => manager.status(),
      reload: () => keys.touch(),
      stop: () => teardown.run(),
    };
  });
}

/** Advertises the manager with the fingerprints of its keys, as they change. Gives the function that stops it. */
function advertiseManager(warnings: RateLimitedLog, keys: Keyring, endpoint: Endpoint): () => void {
  let withdraw: (() => void) | undefined;
  const show = (): void => {
    withdraw?.();
    const service = { name: `Skerry manager on ${hostname()}`, ...endpoint, txt: { key: keys.fingerprints.join() } };
    withdraw = advertiseListener(MANAGER_SERVICE, service, (error) =>
      warnings.warn('mdns', `cannot use mDNS (${error.message}): give brokers --manager`),
    );
  };
  show();
  keys.watchers.add(show);
  return () => {
    keys.watchers.delete(show);
    withdraw?.();
  };
}
