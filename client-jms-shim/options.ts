import { ignore } from '../wire/ignore.ts';
import type { Endpoint } from '../wire/net/address.ts';
import { checkFunction, checkOptions, inRange, LONGEST_TIMER_MS, wholeInRange } from './checks.ts';
import type { SkerryError } from './errors.ts';
import type { FindBrokerOptions } from './find-broker.ts';
import type { TlsOptions } from './tls.ts';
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

/** The options that a connection keeps, checked and complete. */
export type Settings = Required<
  Omit<ConnectOptions, 'address' | 'clientId' | 'username' | 'password' | 'tls' | 'discovery'>
>;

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
  const { onError = (error) => process.emitWarning(error), onStatus = ignore } = options;
  checkFunction('onError', onError);
  checkFunction('onStatus', onStatus);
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
