import { isIP } from 'node:net';
import { type Endpoint, familyOf, isLoopback, isUnicast, parseEndpoint } from './address.ts';
import type { Resolver } from './resolver.ts';

const FRESH_MS = 1000;
const MAX_KNOWN = 1024;
const MAX_WAITING = 8;

interface Destination {
  endpoints: Endpoint[];
  /** Set for a name. */
  named?: Endpoint;
  staleAtMs: number;
  /** The latest datagrams, until the first look-up has ended. */
  waiting?: Buffer[] | undefined;
}

/** Turns each `HOST:PORT` that datagrams are sent to into the addresses that a socket on `own` can reach. */
export class Destinations {
  readonly #known = new Map<string, Destination>();

  constructor(
    private readonly own: string,
    private readonly resolver: Resolver,
    private readonly transmit: (datagram: Buffer, to: Endpoint) => void,
  ) {}

  /** A name stands for all of its addresses. What has none, or is no address at all, gets nothing. */
  send(datagram: Buffer, address: string): void {
    const destination = this.#known.get(address) ?? this.#add(address);
    const { endpoints, named, waiting } = destination;
    for (const endpoint of endpoints) this.transmit(datagram, endpoint);
    if (waiting && waiting.push(datagram) > MAX_WAITING) waiting.shift();
    if (named && performance.now() >= destination.staleAtMs) void this.#lookUp(destination, named);
  }

  #add(address: string): Destination {
    const endpoint = parseEndpoint(address);
    const destination: Destination = { endpoints: [], staleAtMs: 0 };
    if (endpoint && isIP(endpoint.host)) destination.endpoints = this.#reachable([endpoint.host], endpoint.port);
    // A look-up would itself leave loopback.
    else if (endpoint && this.#inRange(endpoint.host)) Object.assign(destination, { named: endpoint, waiting: [] });
    if (this.#known.size >= MAX_KNOWN) this.#known.delete(this.#known.keys().next().value as string);
    this.#known.set(address, destination);
    return destination;
  }

  async #lookUp(destination: Destination, { host, port }: Endpoint): Promise<void> {
    destination.staleAtMs = Number.POSITIVE_INFINITY;
    const { addresses } = await this.resolver.resolve(host);
    const { waiting = [] } = destination;
    destination.endpoints = this.#reachable(addresses, port);
    destination.staleAtMs = performance.now() + FRESH_MS;
    destination.waiting = undefined;
    for (const datagram of waiting) for (const endpoint of destination.endpoints) this.transmit(datagram, endpoint);
  }

  #reachable(addresses: string[], port: number): Endpoint[] {
    return addresses
      .filter((host) => familyOf(host) === familyOf(this.own) && isUnicast(host) && this.#inRange(host))
      .map((host) => ({ host, port }));
  }

  #inRange(host: string): boolean {
    return !isLoopback(this.own) || isLoopback(host);
  }
}
