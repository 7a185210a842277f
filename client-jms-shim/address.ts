import { type Endpoint, formatEndpoint, parseEndpoint, parseHost } from '../wire/net/address.ts';

export const STANDARD_PORTS = { mqtt: 1883, mqtts: 8883, ws: 80, wss: 443 };

export type Scheme = keyof typeof STANDARD_PORTS;

export interface BrokerAddress extends Endpoint {
  scheme: Scheme;
  /** Empty, or the path of a WebSocket. */
  path: string;
}

export const ADDRESS_FORMS = 'HOST, HOST:PORT or a URL that starts with mqtt://, mqtts://, ws:// or wss://';

/** `scheme` and `port` apply where the text names none. */
export function parseAddress(text: string, scheme: Scheme, port?: number): BrokerAddress | undefined {
  const [, named, authority = '', path = ''] = /^(?:(mqtts?|wss?):\/\/)?([^/]+)(\/[^\s#]*)?$/i.exec(text) ?? [];
  const chosen = (named?.toLowerCase() ?? scheme) as Scheme;
  const host = parseHost(authority);
  const endpoint = host ? { host, port: port ?? STANDARD_PORTS[chosen] } : parseEndpoint(authority);
  if (!endpoint || (path.length > 1 && !isWebSocket(chosen))) return undefined;
  const address = { ...endpoint, scheme: chosen, path: path === '/' ? '' : path };
  return !isWebSocket(chosen) || URL.canParse(urlOf(address)) ? address : undefined;
}

export function urlOf(address: BrokerAddress): string {
  return `${address.scheme}://${formatEndpoint(address)}${address.path}`;
}

/** For messages. A query is left out, because proxies take tokens there. */
export function formatAddress(address: BrokerAddress): string {
  return address.scheme === 'mqtt' ? formatEndpoint(address) : urlOf(address).replace(/\?.*/, '');
}

export function isSecure(scheme: Scheme): boolean {
  return scheme === 'mqtts' || scheme === 'wss';
}

export function isWebSocket(scheme: Scheme): boolean {
  return scheme === 'ws' || scheme === 'wss';
}
