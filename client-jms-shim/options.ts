import { type Endpoint, formatEndpoint } from '../wire/address.ts';
import { ADDRESS_FORMS, type BrokerAddress, isSecure, parseAddress } from './address.ts';
import type { Target } from './dial.ts';
import type { SkerryError } from './errors.ts';
import type { FindBrokerOptions } from './find-broker.ts';
import { completeLogin, findBrokerFor } from './login.ts';
import { OPTION_NAMES, secureContextOf, type TlsOptions } from './tls.ts';
import type { TopicSet } from './topic-set.ts';

export type ConnectionStatus =
  /** A gap begins for consumers that are not durable. Sends wait. */
  | { type: 'disconnected'; error: SkerryError }
  /** Every consumer's subscription is in place again. */
  | { type: 'reconnected' }
  /** The broker no longer accepts the login, so the connection has closed itself. */
  | { type: 'closed'; error: SkerryError }
  /** A consumer's buffer is full, so its messages wait at the broker. */
  | { type: 'slow-consumer'; topics: TopicSet }
  /** A durable subscription's backlog is gone. Its consumer goes on with what is published from now on. */
  | { type: 'subscription-lost'; name: string; error: SkerryError };

export interface ConnectOptions {
  /** `HOST`, `HOST:PORT`, a URL with `mqtt`, `mqtts`, `ws` or `wss`, or a list of those. By default, the nearest broker. */
  address?: string | Endpoint | readonly (string | Endpoint)[];
  /** Whether to fail over to the other brokers of the cluster, which the broker names. By default true. */
  failover?: boolean;
  /** The JMS client identifier. Named subscriptions belong to it, and a durable consumer needs one. */
  clientId?: string;
  /** By default, the variable SKERRY_USERNAME. */
  username?: string;
  /** By default, the variable SKERRY_PASSWORD. */
  password?: string;
  /** Certificates. With them, an address that is not a URL is dialled with TLS. */
  tls?: TlsOptions;
  /** Where to look for the nearest broker, if there is no address. */
  discovery?: FindBrokerOptions;
  /** How long a connection, a subscription, a send, a reply or a running listener is waited for. By default 30 s. */
  timeoutMs?: number;
  /** MQTT's keep-alive. A silent broker is given up after a half to three quarters of it. By default 30 s. */
  keepAliveS?: number;
  /** The limit on the connection's unacknowledged sends, and on each transaction's. By default 32 MiB. */
  sendBufferBytes?: number;
  /** The limit on each consumer's unread messages. By default 4 MiB. */
  receiveBufferBytes?: number;
  /** The limit on each consumer's messages that are read but not acknowledged or committed. By default 256 MiB. */
  unacknowledgedBytes?: number;
  /** Hears of faults that no call can be told of, as JMS's ExceptionListener does. By default, a process warning. */
  onError?: (error: SkerryError) => void;
  onStatus?: (status: ConnectionStatus) => void;
}

export type Settings = Required<
  Omit<ConnectOptions, 'address' | 'clientId' | 'username' | 'password' | 'tls' | 'discovery'>
>;

/** Node.js fires a timer that is longer than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MIB = 2 ** 20;

const OPTIONS: readonly (keyof ConnectOptions)[] = [
  'address',
  'failover',
  'clientId',
  'username',
  'password',
  'tls',
  'discovery',
  'timeoutMs',
  'keepAliveS',
  'sendBufferBytes',
  'receiveBufferBytes',
  'unacknowledgedBytes',
  'onError',
  'onStatus',
];

export function settingsOf(options: ConnectOptions): Settings {
  // Otherwise `{ host, port }` or a URL object would connect to the nearest broker, without a word.
  checkOptions('connect', options, OPTIONS);
  const { failover = true, timeoutMs = 30_000, keepAliveS = 30 } = options;
  const { sendBufferBytes = 32 * MIB, receiveBufferBytes = 4 * MIB, unacknowledgedBytes = 256 * MIB } = options;
  const { onError = (error) => process.emitWarning(error), onStatus = () => {} } = options;
  return {
    failover,
    timeoutMs: inRange('timeoutMs', timeoutMs, 1, LONGEST_TIMER_MS),
    keepAliveS: wholeInRange('keepAliveS', keepAliveS, 1, 65_535),
    sendBufferBytes: inRange('sendBufferBytes', sendBufferBytes, 1, Number.MAX_SAFE_INTEGER),
    receiveBufferBytes: inRange('receiveBufferBytes', receiveBufferBytes, 1, Number.MAX_SAFE_INTEGER),
    unacknowledgedBytes: inRange('unacknowledgedBytes', unacknowledgedBytes, 1, Number.MAX_SAFE_INTEGER),
    // These may throw, or call back into the library, so they never run in the middle of a change of state.
    onError: (error) => queueMicrotask(() => onError(error)),
    onStatus: (status) => queueMicrotask(() => onStatus(status)),
  };
}

export function checkOptions<Options>(call: string, options: Options, names: readonly (keyof Options)[]): void {
  const cure = `give ${names.join(', ')}`;
  if (typeof options !== 'object' || !options) throw new TypeError(`the options of ${call} are no object: ${cure}`);
  for (const name in options)
    if (!names.includes(name)) throw new TypeError(`${call} has no option "${name}": ${cure}`);
}

export function checkFunction<Value>(name: string, value: Value): Value {
  if (typeof value === 'function') return value;
  throw new TypeError(`${name} is ${typeof value}: give a function`);
}

export function inRange(name: string, value: number, least: number, most: number): number {
  if (typeof value === 'number' && value >= least && value <= most) return value;
  throw new RangeError(`${name} is ${value}: give a number from ${least} to ${most}`);
}

export function wholeInRange(name: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new RangeError(`${name} is ${value}: give a whole number from ${least} to ${most}`);
}

/** At least one, in the order in which to try them. */
export async function targetsOf(options: ConnectOptions): Promise<Target[]> {
  const { address: given, tls } = options;
  const login = completeLogin(options);
  if (login.username === undefined && login.password !== undefined) {
    throw new TypeError('there is a password, but no user: give username too');
  }
  if (given === undefined) {
    if (tls) throw new TypeError('tls needs an address: give the name that is in the certificate of the broker');
    return [{ address: { ...(await findBrokerFor(login, options.discovery)), scheme: 'mqtt', path: '' }, login }];
  }
  const addresses = [given].flat().map((address) => addressOf(address, tls !== undefined));
  if (addresses.length === 0) throw new TypeError('the list of addresses is empty: give at least one');
  const secureContext = tls && secureContextOf(tls, OPTION_NAMES);
  return addresses.map((address) => ({ address, login, secureContext }));
}

function addressOf(given: string | Endpoint, hasTls: boolean): BrokerAddress {
  const text =
    typeof given === 'string' ? given : formatEndpoint({ ...given, port: inRange('the port', given.port, 1, 65_535) });
  // This one is not quoted, because it may hold a password.
  if (text.includes('@')) throw new TypeError('the address has a user in it: give username and password instead');
  const address = parseAddress(text, hasTls ? 'mqtts' : 'mqtt');
  if (!address) throw new TypeError(`"${text}" is not a broker's address: give ${ADDRESS_FORMS}`);
  if (hasTls && !isSecure(address.scheme)) {
    throw new TypeError(`${address.scheme}:// has no TLS: use ${address.scheme}s://, or leave out tls`);
  }
  return address;
}
