import { type Endpoint, formatEndpoint, LOOPBACK } from '../wire/address.ts';
import { advertise, browse, MANAGER_SERVICE, MQTT_SERVICE } from '../wire/discovery.ts';
import { hostInterfaces } from '../wire/interfaces.ts';
import type { Keyring } from '../wire/keyring.ts';
import type { RateLimitedLog } from '../wire/rate-limited-log.ts';
import type { Self } from './context.ts';

const POLL_MS = 2000;

function reporter(warnings: RateLimitedLog): (error: Error) => void {
  return (error) => warnings.warn('mdns', `cannot use mDNS (${error.message}): give addresses by hand`);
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
      service.txt.key?.split(',').some((fingerprint) => keys.find(fingerprint)) && found(formatEndpoint(service)),
    reporter(warnings),
  );
  return () => search.close();
}

/** Advertises the MQTT listener on each address where it can be reached. Gives the function that stops it. */
export function advertiseMqtt(warnings: RateLimitedLog, { name, cluster }: Self, listener: Endpoint): () => void {
  const everywhere = listener.host === '0.0.0.0';
  const adverts = new Map<string, { close(): void }>();
  const show = (hosts: string[]): void => {
    for (const [host, advert] of adverts) {
      if (hosts.includes(host)) continue;
      advert.close();
      adverts.delete(host);
    }
    for (const host of hosts.filter((wanted) => !adverts.has(wanted))) {
      const service = { name, host, port: listener.port, txt: { cluster, broker: name } };
      adverts.set(host, advertise(MQTT_SERVICE, service, reporter(warnings)));
    }
  };
  const follow = (): void =>
    show(everywhere ? [LOOPBACK, ...hostInterfaces().map(({ address }) => address)] : [listener.host]);
  follow();
  const poll = everywhere ? setInterval(follow, POLL_MS) : undefined;
  return () => {
    clearInterval(poll);
    show([]);
  };
}
