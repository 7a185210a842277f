import { BlockList, isIP } from 'node:net';
import { familyOf, isLoopback } from '../../../../wire/net/address.ts';
import type { AllowList } from './allow-list.ts';

// Which addresses the broker may call on a client's word.

/** Where the subscriber or publisher that gave an address was connected from. */
export type Requester = 'loopback' | 'remote';

export interface Rules {
  ownPorts(): number[];
  hostAddresses(): string[];
  /** It only narrows what the other rules leave. */
  allowList?: AllowList;
}

interface Destination {
  /** As the URL has it. */
  host: string;
  /** What that resolves to. */
  address: string;
  port: number;
}

/** A NAT64 gateway passes a call on to the IPv4 address that follows this. */
const NAT64 = '64:ff9b::';
const NOT_LISTED = "it is not on the broker's allow list";

/** An IPv4 range covers its IPv4-mapped spelling, as in any BlockList, and its NAT64 one. */
function ranges(...subnets: string[]): BlockList {
  const list = new BlockList();
  for (const subnet of subnets) {
    const [address = '', bits] = subnet.split('/');
    list.addSubnet(address, Number(bits), familyOf(address));
    if (isIP(address) === 4) list.addSubnet(NAT64 + address, 96 + Number(bits), 'ipv6');
  }
  return list;
}

const NEVER: [string, BlockList][] = [
  ['a link-local address', ranges('169.254.0.0/16', 'fe80::/10')],
  ['an unspecified address, which leads to this host', ranges('0.0.0.0/8', '::/128')],
  ['a multicast, broadcast or reserved address', ranges('224.0.0.0/3', 'ff00::/8')],
  [
    "a cloud's metadata address",
    ranges('fd00:ec2::/32', 'fd20:ce::254/128', '100.100.100.200/32', '168.63.129.16/32', '192.0.0.192/32'),
  ],
  [
    // IPv4-compatible, IPv4-translated, loopback through NAT64, a site's own NAT64, 6to4 and Teredo.
    'an IPv6 address that stands for an IPv4 one',
    ranges('::/96', '::ffff:0:0:0/96', `${NAT64}127.0.0.0/104`, '64:ff9b:1::/48', '2002::/16', '2001::/32'),
  ],
];

/** Why the broker may not connect there, if it may not. */
export function refusal(destination: Destination, requester: Requester, rules: Rules): string | undefined {
  const { host, port } = destination;
  const address = destination.address.replace(/%.*/, '');
  if (!isIP(address)) return `"${address}" is not an IP address`;
  const loopback = isLoopback(address);
  const [kind] = NEVER.find(([, list]) => list.check(address, familyOf(address))) ?? [];
  if (kind && !loopback) return `${address} is ${kind}`;
  if (loopback && requester !== 'loopback') return `${address} is loopback, which is only for requests from loopback`;
  if (rules.ownPorts().includes(port) && (loopback || isAmong(address, rules.hostAddresses()))) {
    return `port ${port} of ${address} is the broker's own`;
  }
  return rules.allowList?.allows(host, port, address) === false ? NOT_LISTED : undefined;
}

/** Why the broker may not call a name whatever it resolves to, if so. Such a name is not even looked up. */
export function nameRefusal(host: string, port: number, rules: Rules): string | undefined {
  return rules.allowList?.allows(host, port) === false ? NOT_LISTED : undefined;
}

function isAmong(address: string, addresses: string[]): boolean {
  return ranges(...addresses.map((one) => `${one}/${isIP(one) === 6 ? 128 : 32}`)).check(address, familyOf(address));
}
