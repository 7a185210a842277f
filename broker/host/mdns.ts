import { advertiseListener } from '../../wire/discovery/adverts.ts';
import { browse, MANAGER_SERVICE, MQTT_SERVICE, type Service } from '../../wire/discovery/discovery.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import type { Keyring } from '../../wire/keys/keyring.ts';
import { type Endpoint, formatEndpoint } from '../../wire/net/address.ts';
import type { Logger } from '../../wire/program/logger.ts';
import type { RateLimitedLog } from '../../wire/program/rate-limited-log.ts';
import type { Self } from '../context.ts';

/** By then mDNS or the representative has named the manager. */
const MANAGER_PATIENCE_MS = 5000;

interface ManagerAddress {
  readonly current: string | undefined;
  found(address: string): void;
}

function reporter(warnings: RateLimitedLog): (error: Error) => void {
  return (error) => warnings.warn('mdns', `cannot use mDNS (${error.message}): give addresses by hand`);
}

/** Those of the keys that a manager accepts. */
export function fingerprintsOf({ txt }: Service): string[] {
  return txt.key?.split(',') ?? [];
}

/** Looks on one interface for a manager that has one of this network's keys. Gives the function that stops it. */
export function findManager(
  keys: Keyring,
  host: string,
  managerOf: () => ManagerAddress | undefined,
  warnings: RateLimitedLog,
  logger: Logger,
): () => void {
  const consider = (service: Service): void => {
    if (fingerprintsOf(service).some((one) => keys.find(one))) managerOf()?.found(formatEndpoint(service));
  };
  const search = browse(MANAGER_SERVICE, host, consider, reporter(warnings));
  const patience = setTimeout(() => {
    if (keys.first === NetworkKey.none || managerOf()?.current !== undefined) return;
    logger.info(
      `no manager answers on the LAN of ${host}, so this site joins no new one: if it should, pass --manager`,
    );
  }, MANAGER_PATIENCE_MS).unref();
  return () => {
    clearTimeout(patience);
    search.close();
  };
}

/** Advertises the MQTT listener on each address where it can be reached. Gives the function that stops it. */
export function advertiseMqtt(warnings: RateLimitedLog, { name, cluster }: Self, listener: Endpoint): () => void {
  return advertiseListener(MQTT_SERVICE, { name, ...listener, txt: { cluster, broker: name } }, reporter(warnings));
}
