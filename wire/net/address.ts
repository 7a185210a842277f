import { BlockList, isIP, isIPv6, SocketAddress } from 'node:net';

export const LOOPBACK = '127.0.0.1';
/** What `localhost` stands for (RFC 6761, section 6.3), whatever a host's own files say. */
export const LOOPBACKS = [LOOPBACK, '::1'];

export type Family = 'ipv4' | 'ipv6';

export interface Endpoint {
  host: string;
  port: number;
}

/** Reads `HOST:PORT` or `[IPV6]:PORT`. */
export function parseEndpoint(text: string): Endpoint | undefined {
  const [, ipv6, other, digits] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  const host = ipv6 && isIPv6(ipv6) ? plainAddress(ipv6) : other;
  const port = Number(digits);
  return host && port > 0 && port <= 65_535 ? { host, port } : undefined;
}

/** Reads a host without a port. An IPv6 address may be in brackets. */
export function parseHost(text: string): string | undefined {
  return parseEndpoint(formatEndpoint({ host: text, port: 1 }))?.host;
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;
}

/** One spelling for each address. A socket on `::` shows an IPv4 address as `::ffff:a.b.c.d`, which this undoes. */
export function plainAddress(address: string): string {
  if (!address.includes(':') || address.includes('%') || !isIPv6(address)) return address;
  return new SocketAddress({ address, family: 'ipv6' }).address.replace(/^::ffff:(?=\d+\.)/, '');
}

function within(...ranges: string[]): (host: string) => boolean {
  const list = new BlockList();
  for (const [address = '', bits] of ranges.map((range) => range.split('/'))) {
    list.addSubnet(address, Number(bits), familyOf(address));
  }
  return (host) => list.check(host, familyOf(host));
}

const inLoopback = within('127.0.0.0/8', '::1/128');
const isReserved = within('0.0.0.0/8', '255.255.255.255/32');
export const isLinkLocal = within('169.254.0.0/16', 'fe80::/10');
export const isMulticast = within('224.0.0.0/4', 'ff00::/8');
/** A listener there is on all interfaces, and with `::` of both families. */
export const isUnspecified = within('0.0.0.0/32', '::/128');

export function isLocalhost(host: string): boolean {
  return host.toLowerCase() === 'localhost';
}

export function isLoopback(host: string): boolean {
  return isLocalhost(host) || inLoopback(host);
}

/** Whether an address leads to one host. A link-local IPv6 one does not, without a zone that only its user knows. */
export function isUnicast(address: string): boolean {
  const needsZone = familyOf(address) === 'ipv6' && isLinkLocal(address);
  return !(needsZone || isUnspecified(address) || isReserved(address) || isMulticast(address));
}

export function familyOf(address: string): Family {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}

/** A URL has an IPv6 address in brackets. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}

/** Takes a host as a URL has it. A web page can point any other name at this host, by DNS rebinding. */
export function isLiteralHost(host: string): boolean {
  return isLocalhost(host) || isIP(withoutBrackets(host)) !== 0;
}
