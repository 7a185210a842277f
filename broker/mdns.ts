import { type Endpoint, formatEndpoint } from '../wire/address.ts';
import { advertiseListener } from '../wire/adverts.ts';
import { browse, MANAGER_SERVICE, MQTT_SERVICE, type Service } from '../wire/discovery.ts';
import type { Keyring } from '../wire/keyring.ts';
import type { RateLimitedLog } from '../wire/rate-limited-log.ts';
import type { Self } from './context.ts';

function reporter(warnings: RateLimitedLog): (error: Error) => void {
  return (error) => warnings.warn('mdns', `cannot use mDNS (${error.message}): give addresses by hand`);
}

/** Those of the keys that a manager accepts. */
export function fingerprintsOf({ txt }: Service): string[] {
  return txt.key?.split(',') ?? [];
}

/** Looks on one interface for a manager that has one of this network's keys. Gives the function that stops it. */
export function findManager(
  warnings: RateLimitedLog,
  keys: Keyring,
  host: string,
  found: (address: string) => void,
): () => void {
  const search = browse(
    MANAGER_SERVICE,
    host,
    (service) =>
      fingerprintsOf(service).some((fingerprint) => keys.find(fingerprint)) && found(formatEndpoint(service)),
    reporter(warnings),
  );
  return () => search.close();
}

/** Advertises the MQTT listener on each address where it can be reached. Gives the function that stops it. */
export function advertiseMqtt(warnings: RateLimitedLog, { name, cluster }: Self, listener: Endpoint): () => void {
  return advertiseListener(MQTT_SERVICE, { name, ...listener, txt: { cluster, broker: name } }, reporter(warnings));
}
