import { type Endpoint, formatEndpoint, isLoopback } from '../wire/net/address.ts';
import { NoBrokerError } from './errors.ts';
import { type FindBrokerOptions, findBroker } from './find-broker.ts';

/** The user name and password of a connection. To log in as a service is another matter, in services/. */
export interface Login {
  username?: string;
  password?: string;
}

/** Takes what was not given from the environment. */
export function completeLogin(given: Login): Login {
  const username = given.username ?? (process.env.SKERRY_USERNAME || undefined);
  if (username === undefined) return { password: given.password };
  return { username, password: given.password ?? (process.env.SKERRY_PASSWORD || undefined) };
}

/** Anybody on a LAN can answer by mDNS, so a login stays on this host unless the caller names interfaces. */
export async function findBrokerFor({ username }: Login, options: FindBrokerOptions = {}): Promise<Endpoint> {
  if (username === undefined || options.interfaces) return findBroker(options);
  const rule = 'a login is sent beyond this host only to an address that you give';
  const broker = await findBroker({ ...options, interfaces: [] }).catch((error) => {
    throw error instanceof NoBrokerError ? new NoBrokerError(`${error.message}; ${rule}`) : error;
  });
  if (isLoopback(broker.host)) return broker;
  throw new NoBrokerError(`mDNS names a broker at ${formatEndpoint(broker)}, but ${rule}: give it, if you trust it`);
}
