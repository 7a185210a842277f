import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { BlockList } from 'node:net';
import { networkInterfaces } from 'node:os';
import multicastDns, { type QueryPacket, type ResponseOutgoingPacket, type ResponsePacket } from 'multicast-dns';
import { type Family, familyOf, isLinkLocal, isLoopback, LOOPBACK } from '../net/address.ts';
import { groupOn, multicastInterface } from '../net/interfaces.ts';

export const MDNS_PORT = 5353;
const MDNS_GROUPS: Record<Family, string> = { ipv4: '224.0.0.251', ipv6: 'ff02::fb' };
const REJOIN_MS = 2000;
/** DHCPv6 hands out addresses without their link's prefix, which is this long. */
const IPV6_LINK_BITS = 64;

export interface DiscoveryEvents {
  /** The group is joined. Whatever is sent before this is dropped. */
  onReady(): void;
  onQuery?(query: QueryPacket, source: RemoteInfo): void;
  onResponse?(response: ResponsePacket): void;
  onError(error: Error): void;
}

/** An mDNS socket that sends on one interface and hears only that interface's network. */
export class DiscoverySocket {
  readonly #address: string;
  readonly #events: DiscoveryEvents;
  readonly #group: string;
  readonly #socket: Socket;
  readonly #mdns: multicastDns.MulticastDNS;
  /** Set while the group is joined. */
  #network: BlockList | undefined;
  #interface: string | undefined;
  #rejoinTimer: NodeJS.Timeout | undefined;
  #lastFault: string | undefined;
  #closed = false;

  constructor(address: string, events: DiscoveryEvents) {
    // IPv6 has no multicast on loopback, so what is at ::1 is made known over IPv4.
    this.#address = address === '::1' ? LOOPBACK : address;
    this.#events = events;
    const family = familyOf(this.#address);
    const type = family === 'ipv6' ? 'udp6' : 'udp4';
    this.#group = MDNS_GROUPS[family];
    this.#socket = createSocket({ type, reuseAddr: true, ipv6Only: family === 'ipv6' });
    const bind = boundFor(this.#group, this.#address);
    // multicast-dns takes a failed join for a warning and then sends by the default route, so the join is made here.
    this.#mdns = multicastDns({
      socket: this.#socket,
      type,
      ip: this.#group,
      interface: address,
      bind,
      multicast: false,
    });
    this.#mdns.on('ready', () => this.#join());
    this.#mdns.on('error', (error) => this.#report(error, `let UDP port ${MDNS_PORT} be shared, then start again`));
    this.#mdns.on('query', (query, source) => {
      if (this.#isNeighbour(source) && source.port !== 0) events.onQuery?.(query, source);
    });
    this.#mdns.on('response', (response, source) => {
      // RFC 6762, section 6: a response from any other port is ignored.
      if (this.#isNeighbour(source) && source.port === MDNS_PORT) events.onResponse?.(response);
    });
  }

  /** A socket hears the group on every interface where any program joined it. Only addresses tell them apart. */
  isOnLink(address: string): boolean {
    return this.#network?.check(address, familyOf(address)) ?? false;
  }

  query(name: string): void {
    if (this.#network) this.#mdns.query([{ name, type: 'PTR' }], (error) => this.#sent(error));
  }

  /** Sends to the group, or to one querier. */
  respond(response: ResponseOutgoingPacket, querier?: RemoteInfo): void {
    if (this.#network) this.#mdns.respond(response, querier, (error) => this.#sent(error));
  }

  close(lastWord?: ResponseOutgoingPacket): void {
    if (this.#closed) return;
    this.#closed = true;
    clearTimeout(this.#rejoinTimer);
    if (lastWord && this.#network) this.#mdns.respond(lastWord, () => this.#mdns.destroy());
    else this.#mdns.destroy();
    this.#network = undefined;
  }

  /** Over IPv6, hosts speak from their link-local addresses, whose zone names the interface. */
  #isNeighbour({ address }: RemoteInfo): boolean {
    const [bare = '', zone] = address.split('%');
    if (zone === undefined) return this.isOnLink(address);
    return this.#network !== undefined && isLinkLocal(bare) && this.#interface === `::%${zone}`;
  }

  #join(): void {
    if (this.#closed) return;
    try {
      const network = networkOf(this.#address);
      this.#interface = multicastInterface(this.#address);
      this.#socket.setMulticastInterface(this.#interface);
      this.#socket.setMulticastTTL(255);
      this.#socket.addMembership(this.#group, this.#interface);
      this.#network = network;
    } catch (error) {
      // A host may well boot before its link is up.
      this.#rejoinTimer = setTimeout(() => this.#join(), REJOIN_MS);
      this.#report(error as Error, 'check the address and its link');
      return;
    }
    this.#events.onReady();
  }

  #sent(error: Error | null): void {
    if (error) this.#report(error, 'check the link and the firewall');
    else this.#lastFault = undefined;
  }

  /** Reports a fault once, however often it repeats. */
  #report(cause: Error, cure: string): void {
    if (this.#closed || cause.message === this.#lastFault) return;
    this.#lastFault = cause.message;
    this.#events.onError(new Error(`mDNS does not work on ${this.#address} (${cause.message}): ${cure}`, { cause }));
  }
}

/**
 * Bound to the group, a socket hears no unicast, so nothing beyond the link can reach it.
 * Only Linux lets such a socket send, and for IPv6 it must be told the interface.
 */
function boundFor(group: string, address: string): string {
  const everywhere = familyOf(address) === 'ipv6' ? '::' : '0.0.0.0';
  try {
    return process.platform === 'linux' ? groupOn(group, address) : everywhere;
  } catch {
    return everywhere;
  }
}

function networkOf(address: string): BlockList {
  const network = familyOf(address) === 'ipv6' ? ipv6NetworkOf(address) : ipv4NetworkOf(address);
  if (!network) throw new Error('no running interface has that address');
  if (isLoopback(address)) network.addAddress('::1', 'ipv6');
  return network;
}

/** The narrowest of this host's networks that holds the address. */
function ipv4NetworkOf(address: string): BlockList | undefined {
  const [narrowest] = Object.values(networkInterfaces())
    .flatMap((entries) => entries ?? [])
    .filter((entry) => entry.family === 'IPv4' && entry.cidr !== null)
    .map((entry) => {
      const prefixBits = Number(entry.cidr?.split('/')[1]);
      const network = new BlockList();
      network.addSubnet(entry.address, prefixBits);
      return { network, prefixBits };
    })
    .filter(({ network }) => network.check(address))
    .sort((a, b) => b.prefixBits - a.prefixBits);
  return narrowest?.network;
}

/** All prefixes of the address's interface, since a link often has several. */
function ipv6NetworkOf(address: string): BlockList | undefined {
  const entries = Object.values(networkInterfaces()).find((all) => all?.some((entry) => entry.address === address));
  const network = new BlockList();
  for (const entry of entries ?? []) {
    if (entry.family !== 'IPv6' || isLinkLocal(entry.address)) continue;
    network.addSubnet(entry.address, Math.min(Number(entry.cidr?.split('/')[1] ?? 128), IPV6_LINK_BITS), 'ipv6');
  }
  return entries && network;
}
