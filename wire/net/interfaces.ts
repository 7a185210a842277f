import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { familyOf, isLinkLocal, plainAddress } from './address.ts';

/** Bridges that container and virtual machine tools add to a host. They lead to no other host. */
const VIRTUAL =
  /^(docker(\d+|_gwbridge)|br-[\da-f]{12}|(virbr|cni|cni-podman|podman|lxcbr|lxdbr|incusbr|vmnet|vboxnet)\d+|flannel\.\d+|cali[\da-f]{11}|vEthernet \((WSL.*|Default Switch|nat)\))$/;
/** Tunnels and modems. Most are known by having no hardware address, but some make one up. */
const POINT_TO_POINT = /^((u?tun|tunl|wg|ppp|gre|sit|vti|ipsec|tailscale|wwan)\d+|wwp\d\w+)$/;
const NO_HARDWARE = '00:00:00:00:00:00';

// The flags of an IPv6 address, as in Linux's if_addr.h.
const TEMPORARY = 0x01;
const DEPRECATED = 0x20;
const TENTATIVE = 0x40;

/** One address of one interface. */
export interface Interface {
  name: string;
  address: string;
  loopback?: boolean;
  pointToPoint?: boolean;
  /** An IPv6 address that is made for privacy, or is on its way out. */
  shortLived?: boolean;
}

/** The addresses of this host that can be bound now. Link-local IPv6 ones are left out: they need a zone. */
export function hostAddresses(): Interface[] {
  const flags = ipv6Flags();
  const has = (address: string, flag: number): boolean => ((flags.get(address) ?? 0) & flag) !== 0;
  return Object.entries(networkInterfaces()).flatMap(([name, addresses = []]) =>
    addresses
      .filter(({ family, address }) => family === 'IPv4' || !(isLinkLocal(address) || has(address, TENTATIVE)))
      .map(({ address, internal, mac }) => ({
        name,
        address,
        loopback: internal,
        pointToPoint: !internal && (mac === NO_HARDWARE || POINT_TO_POINT.test(name)),
        shortLived: has(address, TEMPORARY | DEPRECATED),
      })),
  );
}

export function isVirtual({ name }: Interface): boolean {
  return VIRTUAL.test(name);
}

/** Where a listener on `0.0.0.0` or `::` is reached from other hosts: each IPv4 address, and an IPv6 one for each card. */
export function addressesBehind(unspecified: string): string[] {
  const all = hostAddresses().filter(({ loopback }) => !loopback);
  const ipv4 = all.filter(({ address }) => familyOf(address) === 'ipv4');
  const ipv6 = all
    .filter(({ address, shortLived }) => unspecified === '::' && familyOf(address) === 'ipv6' && !shortLived)
    .filter(({ name }, index, lasting) => lasting.findIndex((other) => other.name === name) === index);
  return [...ipv4, ...ipv6].map(({ address }) => address);
}

/** How the multicast options of a socket name the interface that has this address. Throws if none has. */
export function multicastInterface(address: string): string {
  return familyOf(address) === 'ipv4' ? address : `::%${zoneOf(address)}`;
}

/** What a socket binds to hear only this group. Throws if no interface has the address. */
export function groupOn(group: string, address: string): string {
  return familyOf(address) === 'ipv4' ? group : `${group}%${zoneOf(address)}`;
}

function zoneOf(address: string): string {
  const holds = (entry: { address: string }): boolean => entry.address === address;
  const [name, entries] = Object.entries(networkInterfaces()).find(([, all]) => all?.some(holds)) ?? [];
  if (name === undefined) throw new Error('no running interface has that address');
  return process.platform === 'win32' ? String(entries?.find(({ scopeid }) => scopeid)?.scopeid ?? 0) : name;
}

/** Node does not tell them, and only Linux has this file. */
function ipv6Flags(): Map<string, number> {
  try {
    const rows = readFileSync('/proc/net/if_inet6', 'latin1').matchAll(/^([\da-f]{32}) \S+ \S+ \S+ (\S+)/gm);
    return new Map(
      [...rows].map(([, digits = '', flags = '']) => [
        plainAddress(digits.replace(/.{4}(?!$)/g, '$&:')),
        Number.parseInt(flags, 16),
      ]),
    );
  } catch {
    return new Map();
  }
}
