import { type Endpoint, parseEndpoint } from '../wire/address.ts';
import type { SkerryError } from './errors.ts';
import { type FindBrokerOptions, MQTT_PORT } from './find-broker.ts';
import type { Topic } from './topic.ts';

export type ConnectionStatus =
  /** A gap begins: what the broker had yet to deliver is lost, as is what is published until `reconnected`. */
  | { type: 'disconnected'; error: SkerryError }
  /** The consumers' subscriptions are in place again. What they missed is not sent. */
  | { type: 'reconnected' }
  /** A consumer's buffer is full, so the broker is asked to hold back this connection's messages. */
  | { type: 'slow-consumer'; topic: Topic };

export interface ConnectOptions {
  /** `HOST`, `HOST:PORT` or `mqtt://HOST:PORT`. By default, the nearest broker. */
  address?: string | Endpoint;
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

export type Settings = Required<Omit<ConnectOptions, 'address' | 'discovery'>>;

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

export function endpointOf(address: string | Endpoint): Endpoint {
  if (typeof address !== 'string') return { host: address.host, port: inRange('the port', address.port, 1, 65_535) };
  const bare = address.replace(/^mqtt:\/\/(.*?)\/?$/i, '$1');
  const endpoint = parseEndpoint(bare) ?? parseEndpoint(`${bare}:${MQTT_PORT}`);
  if (endpoint) return endpoint;
  throw new TypeError(`"${address}" is not a broker's address: give HOST, HOST:PORT or mqtt://HOST:PORT`);
}
