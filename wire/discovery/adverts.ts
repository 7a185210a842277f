import { isUnspecified, LOOPBACK } from '../net/address.ts';
import { addressesBehind } from '../net/interfaces.ts';
import { advertise, type Service } from './discovery.ts';

const POLL_MS = 2000;

/** Makes a listener known by mDNS on each address where it can be reached. Gives the function that stops it. */
export function advertiseListener(type: string, service: Service, onError: (error: Error) => void): () => void {
  const everywhere = isUnspecified(service.host);
  const adverts = new Map<string, { close(): void }>();
  const show = (hosts: string[]): void => {
    for (const [host, advert] of adverts) {
      if (hosts.includes(host)) continue;
      advert.close();
      adverts.delete(host);
    }
    for (const host of hosts) {
      if (!adverts.has(host)) adverts.set(host, advertise(type, { ...service, host }, onError));
    }
  };
  const follow = (): void => show(everywhere ? [LOOPBACK, ...addressesBehind(service.host)] : [service.host]);
  follow();
  const poll = everywhere ? setInterval(follow, POLL_MS) : undefined;
  return () => {
    clearInterval(poll);
    show([]);
  };
}
