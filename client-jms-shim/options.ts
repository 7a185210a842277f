import { type Endpoint, formatEndpoint } from '../wire/address.ts';
import { ADDRESS_FORMS, isSecure, parseAddress } from './address.ts';
import type { Target } from './dial.ts';
import type { SkerryError } from './errors.ts';
import type { FindBrokerOptions } from './find-broker.ts';
import { completeLogin, findBrokerFor } from './login.ts';
import { OPTION_NAMES, secureContextOf, type TlsOptions } from './tls.ts';
import type { Topic } from './topic.ts';

export type ConnectionStatus =
  /** A gap begins: what the broker had yet to deliver is lost, as is what is published until `reconnected`. */
  | { type: 'disconnected'; error: SkerryError }
  /** The consumers' subscriptions are in place again. What they missed is not sent. */
  | { type: 'reconnected' }
  /** The broker no longer accepts the login, so the connection has closed itself. */
  | { type: 'closed'; error: SkerryError }
  /** A consumer's buffer is full, so the broker is asked to hold back this connection's messages. */
  | { type: 'slow-consumer'; topic: Topic };

export interface ConnectOptions {
  /** `HOST`, `HOST:PORT`, or a URL with `mqtt`, `mqtts`, `ws` or `wss`. By default, the nearest broker. */
  address?: string | Endpoint;
  /** By default, the variable SKERRY_USERNAME. */
  username?: string;
  /** By default, the variable SKERRY_PASSWORD. */
  password?: string;
  /** Certificates. With them, an address that is not a URL is dialled with TLS. */
  tls?: TlsOptions;
  /** Where to look for the nearest broker, if there is no address. */
  discovery?: FindBrokerOptions;
  /** How long the broker may take to accept a connection, a subscription or a message. By default 30 s. */
  timeoutMs?: number;
  /** The limit on the connection's messages that are not yet acknowledged. By default 32 MiB. */
  sendBufferBytes?: number;
  /** The limit on each consumer's unread messages. By default 4 MiB. */
  receiveBufferBytes?: number;
  /** Hears of faults that no call can be told of, as JMS's ExceptionListener does. By default, a process warning. */
  onError?: (error: SkerryError) => void;
  onStatus?: (status: ConnectionStatus) => void;
}

export type Settings = Required<Omit<ConnectOptions, 'address' | 'username' | 'password' | 'tls' | 'discovery'>>;

/** Node.js fires a timer that is longer than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function settingsOf(options: ConnectOptions): Settings {
  const { timeoutMs = 30_000, sendBufferBytes = 32 * 2 ** 20, receiveBufferBytes = 4 * 2 ** 20 } = options;
  const { onError = (error) => process.emitWarning(error), onStatus = () => {} } = options;
  return {
    timeoutMs: inRange('timeoutMs', timeoutMs, 1, LONGEST_TIMER_MS),
    sendBufferBytes: inRange('sendBufferBytes', sendBufferBytes, 1, Number.MAX_SAFE_INTEGER),
    receiveBufferBytes: inRange('receiveBufferBytes', receiveBufferBytes, 1, Number.MAX_SAFE_INTEGER),
    // These may throw, or call back into the library, so they never run in the middle of a change of state.
    onError: (error) => queueMicrotask(() => onError(error)),
    onStatus: (status) => queueMicrotask(() => onStatus(status)),
  };
}

export function inRange(name: string, value: number, least: number, most: number): number {
  if (typeof value === 'number' && value >= least && value <= most) return value;
  throw new RangeError(`${name} is ${value}: give a number from ${least} to ${most}`);
}

export async function targetOf(options: ConnectOptions): Promise<Target> {
  const { address: given, tls } = options;
  const login = completeLogin(options);
  if (login.username === undefined && login.password !== undefined) {
    throw new TypeError('there is a password, but no user: give username too');
  }
  if (given === undefined) {
    if (tls) throw new TypeError('tls needs an address: give the name that is in the certificate of the broker');
    return { address: { ...(await findBrokerFor(login, options.discovery)), scheme: 'mqtt', path: '' }, login };
  }
  const text =
    typeof given === 'string' ? given : formatEndpoint({ ...given, port: inRange('the port', given.port, 1, 65_535) });
  // This one is not quoted, because it may hold a password.
  if (text.includes('@')) throw new TypeError('the address has a user in it: give username and password instead');
  const address = parseAddress(text, tls ? 'mqtts' : 'mqtt');
  if (!address) throw new TypeError(`"${text}" is not a broker's address: give ${ADDRESS_FORMS}`);
  if (tls && !isSecure(address.scheme)) {
    throw new TypeError(`${address.scheme}:// has no TLS: use ${address.scheme}s://, or leave out tls`);
  }
  return { address, login, secureContext: tls && secureContextOf(tls, OPTION_NAMES) };
}
