import { createSocket, type RemoteInfo } from 'node:dgram';
import { BlockList } from 'node:net';
import { networkInterfaces } from 'node:os';
import multicastDns, { type QueryPacket, type ResponseOutgoingPacket, type ResponsePacket } from 'multicast-dns';

export const MDNS_PORT = 5353;
const MDNS_GROUP = '224.0.0.251';
const REJOIN_MS = 2000;

// Bound to the group, a socket hears no unicast, so nothing beyond the link can reach it.
// Only Linux lets such a socket send.
const BIND_ADDRESS = process.platform === 'linux' ? MDNS_GROUP : '0.0.0.0';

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
  readonly #socket = createSocket({ type: 'udp4', reuseAddr: true });
  readonly #mdns: multicastDns.MulticastDNS;
  /** Set while the group is joined. */
  #network: BlockList | undefined;
  #rejoinTimer: NodeJS.Timeout | undefined;
  #lastFault: string | undefined;
  #closed = false;

  constructor(address: string, events: DiscoveryEvents) {
    this.#address = address;
    this.#events = events;
    // multicast-dns takes a failed join for a warning and then sends by the default route, so the join is made here.
    this.#mdns = multicastDns({ socket: this.#socket, bind: BIND_ADDRESS, multicast: false });
    this.#mdns.on('ready', () => this.#join());
    this.#mdns.on('error', (error) => this.#report(error, `let UDP port ${MDNS_PORT} be shared, then start again`));
    this.#mdns.on('query', (query, source) => {
      if (this.isOnLink(source.address) && source.port !== 0) events.onQuery?.(query, source);
    });
    this.#mdns.on('response', (response, source) => {
      // RFC 6762, section 6: a response from any other port is ignored.
      if (this.isOnLink(source.address) && source.port === MDNS_PORT) events.onResponse?.(response);
    });
  }

  /** A socket hears the group on every interface where any program joined it. Only addresses tell them apart. */
  isOnLink(address: string): boolean {
    return this.#network?.check(address) ?? false;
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

  #join(): void {
    if (this.#closed) return;
    try {
      const network = networkOf(this.#address);
      this.#socket.setMulticastInterface(this.#address);
      this.#socket.setMulticastTTL(255);
      this.#socket.addMembership(MDNS_GROUP, this.#address);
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

/** The narrowest of this host's networks that holds the address. */
function networkOf(address: string): BlockList {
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
  if (!narrowest) throw new Error('no running interface has that address');
  return narrowest.network;
}
