import { isIP } from 'node:net';
import { type Endpoint, familyOf, isLoopback, isUnicast, parseEndpoint } from './address.ts';
import type { Resolution, Resolver } from './resolver.ts';

const FRESH_MS = 1000;
const MAX_KNOWN = 1024;

interface Destination {
  endpoints: Endpoint[];
  /** Set for a name. */
  named?: Endpoint;
  staleAtMs: number;
  /** It has been reported as leading nowhere. */
  unusable: boolean;
}

/** Turns each `HOST:PORT` that datagrams are sent to into the addresses that a socket on `own` can reach. */
export class Destinations {
  readonly #known = new Map<string, Destination>();

  constructor(
    private readonly own: string,
    private readonly resolver: Resolver,
    private readonly unusable: (address: string, reason: string) => void,
  ) {}

  /** A name stands for all of its addresses, and for none until it has been looked up: datagrams are repeated. */
  of(address: string): Endpoint[] {
    const destination = this.#known.get(address) ?? this.#add(address);
    const { named, staleAtMs } = destination;
    if (named && performance.now() >= staleAtMs) {
      destination.staleAtMs = Number.POSITIVE_INFINITY;
      void this.resolver.resolve(named.host).then((found) => this.#settle(address, destination, found, named.port));
    }
    return destination.endpoints;
  }

  #add(address: string): Destination {
    const endpoint = parseEndpoint(address);
    const destination: Destination = { endpoints: [], staleAtMs: 0, unusable: false };
    // From loopback, a look-up would itself leave it.
    if (endpoint && !isIP(endpoint.host) && this.#inRange(endpoint.host)) destination.named = endpoint;
    else if (endpoint) this.#settle(address, destination, { addresses: [endpoint.host] }, endpoint.port);
    if (this.#known.size >= MAX_KNOWN) this.#known.delete(this.#known.keys().next().value as string);
    this.#known.set(address, destination);
    return destination;
  }

  #settle(address: string, destination: Destination, { addresses, failure }: Resolution, port: number): void {
    destination.endpoints = addresses
      .filter((host) => familyOf(host) === familyOf(this.own) && isUnicast(host) && this.#inRange(host))
      .map((host) => ({ host, port }));
    destination.staleAtMs = performance.now() + FRESH_MS;
    const unusable = destination.endpoints.length === 0;
    if (unusable && !destination.unusable) {
      this.unusable(address, failure ?? `this broker is on ${this.own}, from where it cannot be reached`);
    }
    destination.unusable = unusable;
  }

  #inRange(host: string): boolean {
    return !isLoopback(this.own) || isLoopback(host);
  }
}
