import { isIP } from 'node:net';
import { type Endpoint, familyOf, formatEndpoint, isLoopback, parseEndpoint } from '../../wire/net/address.ts';
import { hostAddresses, type Interface } from '../../wire/net/interfaces.ts';
import type { Listening } from '../../wire/net/listen.ts';
import type { Resolver } from '../../wire/net/resolver.ts';
import type { Logger } from '../../wire/program/logger.ts';

const POLL_MS = 500;
/** A name follows a new address with some delay, so look-ups start afresh with each, and then grow rarer. */
const FIRST_LOOK_UP_MS = 1000;
const RAREST_LOOK_UP_MS = 30_000;

/** The address that the broker is bound to, and how to take links on another. */
interface Base {
  bound: Endpoint;
  listen(endpoint: Endpoint): Promise<Listening>;
}

/**
 * Takes links on each advertised address that is this host's own, as those come and go. The port is the advertised
 * one, since that is what callers dial. Any other address is taken to be forwarded to the bound one.
 */
export class AdvertisedAddresses {
  readonly #advertised: Endpoint[];
  /** What each name last led to. */
  readonly #resolved = new Map<string, string[]>();
  readonly #listeners = new Map<string, Listening>();
  readonly #problems = new Map<string, string>();
  #base: Base | undefined;
  #poll: NodeJS.Timeout | undefined;
  #lookUps = { ownAddresses: '', dueAtMs: 0, intervalMs: FIRST_LOOK_UP_MS };

  constructor(
    advertise: string[],
    private readonly resolver: Resolver,
    private readonly logger: Logger,
    private readonly list: () => Interface[] = hostAddresses,
  ) {
    this.#advertised = advertise.flatMap((address) => parseEndpoint(address) ?? []);
  }

  get problems(): string[] {
    return [...this.#problems.values()];
  }

  get ports(): number[] {
    return [...this.#listeners.values()].map(({ endpoint }) => endpoint.port);
  }

  /** Listens until the result is called. A broker without its bound address is in no cluster, and takes no links. */
  async follow(base: Base): Promise<() => void> {
    this.#base = base;
    if (this.#advertised.length > 0) await this.#follow(base);
    return () => {
      this.#base = undefined;
      clearTimeout(this.#poll);
      this.#keepOnly(new Map());
    };
  }

  async #follow(base: Base): Promise<void> {
    const own = this.#ownAddresses();
    if (own) {
      this.#lookUpIfDue(own.join());
      const isOwn = (host: string): boolean => own.includes(host) || (familyOf(host) === 'ipv4' && isLoopback(host));
      const endpoints = this.#endpoints().filter(({ host }) => isOwn(host));
      const wanted = new Map(endpoints.map((endpoint) => [formatEndpoint(endpoint), endpoint]));
      wanted.delete(formatEndpoint(base.bound));
      for (const gone of this.#keepOnly(wanted)) this.logger.info(`no longer taking links at ${gone}`);
      const missing = [...wanted].filter(([address]) => !this.#listeners.has(address));
      await Promise.all(missing.map(([address, endpoint]) => this.#open(base, address, endpoint)));
    }
    if (this.#base === base) this.#poll = setTimeout(() => this.#follow(base), POLL_MS);
  }

  /** Undefined if the system cannot tell now, as when it is out of descriptors. */
  #ownAddresses(): string[] | undefined {
    try {
      return this.list().map(({ address }) => address);
    } catch {
      return undefined;
    }
  }

  async #open(base: Base, address: string, endpoint: Endpoint): Promise<void> {
    try {
      const listening = await base.listen(endpoint);
      if (this.#base !== base) return listening.close();
      this.#listeners.set(address, listening);
      this.#problems.delete(address);
      this.logger.info(`taking links at ${address} too`);
    } catch (error) {
      if (this.#base !== base) return;
      const problem = `cannot take links at the advertised ${address}: ${(error as Error).message}`;
      if (problem !== this.#problems.get(address)) this.logger.warn(problem);
      this.#problems.set(address, problem);
    }
  }

  /** Gives the addresses that were closed. */
  #keepOnly(wanted: Map<string, Endpoint>): string[] {
    for (const address of this.#problems.keys()) if (!wanted.has(address)) this.#problems.delete(address);
    const gone = [...this.#listeners.keys()].filter((address) => !wanted.has(address));
    for (const address of gone) {
      this.#listeners.get(address)?.close();
      this.#listeners.delete(address);
    }
    return gone;
  }

  #endpoints(): Endpoint[] {
    return this.#advertised.flatMap(({ host, port }) =>
      (isIP(host) ? [host] : (this.#resolved.get(host) ?? [])).map((address) => ({ host: address, port })),
    );
  }

  #lookUpIfDue(ownAddresses: string): void {
    const nowMs = performance.now();
    const changed = ownAddresses !== this.#lookUps.ownAddresses;
    if (!changed && nowMs < this.#lookUps.dueAtMs) return;
    const intervalMs = changed ? FIRST_LOOK_UP_MS : Math.min(2 * this.#lookUps.intervalMs, RAREST_LOOK_UP_MS);
    this.#lookUps = { ownAddresses, dueAtMs: nowMs + intervalMs, intervalMs };
    void this.#lookUp();
  }

  async #lookUp(): Promise<void> {
    const lookUps = this.#advertised.map(async ({ host }) => {
      const { addresses } = await this.resolver.resolve(host);
      // Other sites may well resolve a name that this one cannot just now.
      if (addresses.length > 0) this.#resolved.set(host, addresses);
    });
    await Promise.all(lookUps);
  }
}
