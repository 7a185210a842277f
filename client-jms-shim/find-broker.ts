import { connect } from 'node:net';
import { browse, MQTT_SERVICE } from '../wire/discovery/discovery.ts';
import { type Endpoint, formatEndpoint, LOOPBACK, LOOPBACKS, plainAddress } from '../wire/net/address.ts';
import { addressesBehind } from '../wire/net/interfaces.ts';
import { STANDARD_PORTS } from './address.ts';
import { checkOptions } from './checks.ts';
import { NoBrokerError } from './errors.ts';

/** Time for a broker on this host to answer two queries, before any LAN is asked. */
const LOOPBACK_SEARCH_MS = 500;
const SEARCH_MS = 3000;

export interface FindBrokerOptions {
  /** Take only a broker that advertises this cluster. `localPort` is then not tried: a port names no cluster. */
  cluster?: string;
  /** The IP addresses of the interfaces to search after loopback. By default, all of this host's. */
  interfaces?: readonly string[];
  /** The port to try on 127.0.0.1 and ::1 before any search. By default 1883. */
  localPort?: number;
  /** How long to search by mDNS. By default 3 s. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Finds the nearest broker: on this host's usual port, else advertised on loopback, else advertised on a LAN. */
export async function findBroker(options: FindBrokerOptions = {}): Promise<Endpoint> {
  checkOptions('findBroker', options, ['cluster', 'interfaces', 'localPort', 'timeoutMs', 'signal']);
  const { cluster, localPort = STANDARD_PORTS.mqtt, timeoutMs = SEARCH_MS, signal } = options;
  const local = { host: LOOPBACK, port: localPort };
  for (const host of cluster === undefined ? LOOPBACKS : []) {
    if (await listens({ ...local, host })) return { ...local, host };
  }
  signal?.throwIfAborted();

  const lans = (options.interfaces?.map(plainAddress) ?? addressesBehind('::')).filter(
    (address) => !LOOPBACKS.includes(address),
  );
  const searches = new Map<string, { close(): void }>();
  const faults: string[] = [];
  const timers: NodeJS.Timeout[] = [];
  let abort = (): void => {};
  try {
    return await new Promise<Endpoint>((resolve, reject) => {
      const search = (address: string): void => {
        const browser = browse(
          MQTT_SERVICE,
          address,
          ({ host, port, txt }) => {
            // Any MQTT server may advertise this service. Only a Skerry broker names a cluster.
            if (txt.cluster !== undefined && txt.cluster === (cluster ?? txt.cluster)) resolve({ host, port });
          },
          (error) => faults.push(error.message),
        );
        searches.set(address, browser);
      };
      const giveUp = (): void => {
        const what =
          cluster === undefined
            ? `no broker listens on ${formatEndpoint(local)} or answers`
            : `no broker of the cluster "${cluster}" answers`;
        const summary = `${what} by mDNS on ${[...searches.keys()].join(', ')}`;
        const cure = 'start one with "skerry broker", or give its address';
        reject(new NoBrokerError([`${summary}: ${cure}`, ...faults].join('; ')));
      };
      abort = () => reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      search(LOOPBACK);
      timers.push(setTimeout(() => new Set(lans).forEach(search), Math.min(LOOPBACK_SEARCH_MS, timeoutMs / 2)));
      timers.push(setTimeout(giveUp, timeoutMs));
    });
  } finally {
    signal?.removeEventListener('abort', abort);
    timers.forEach(clearTimeout);
    for (const search of searches.values()) search.close();
  }
}

function listens({ host, port }: Endpoint): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: LOOPBACK_SEARCH_MS });
    const settle = (listening: boolean): void => {
      socket.destroy();
      resolve(listening);
    };
    socket.on('connect', () => settle(true));
    socket.on('error', () => settle(false));
    socket.on('timeout', () => settle(false));
  });
}
