import { isLoopback, isUnspecified } from '../../wire/net/address.ts';
import { parseAddress, urlOf } from '../address.ts';
import type { Target } from '../dial.ts';
import { jsonIn } from './publication.ts';

const MAX_LEARNED = 32;

/** The brokers that a connection may use: those that it was given, and the members of the cluster that they named. */
export class AddressBook {
  readonly #given: readonly Target[];
  #targets: readonly Target[];

  constructor(given: readonly Target[]) {
    this.#given = given;
    this.#targets = given;
  }

  /** In the order in which to try them: the last that answered, the members that were present then, and the rest. */
  get targets(): readonly Target[] {
    return this.#targets;
  }

  reached(target: Target): void {
    this.#promote([target]);
  }

  /** Takes in the list of members that the broker at `source` has sent. */
  learn(source: Target, payload: Buffer): void {
    const list = jsonIn(payload);
    const urls = Array.isArray(list) ? list.filter((url) => typeof url === 'string') : [];
    const members = urls.flatMap((url) => memberAt(url, source) ?? []);
    // In a random order, so that a lost broker's clients spread over the others.
    const ranked = members.map((member) => ({ member, rank: Math.random() })).sort((a, b) => a.rank - b.rank);
    this.#promote([source, ...ranked.map(({ member }) => member)]);
  }

  #promote(first: Target[]): void {
    const byUrl = new Map([...first, ...this.#targets].map((target) => [urlOf(target.address), target]));
    let learned = 0;
    this.#targets = [...byUrl.values()].filter((target) => this.#given.includes(target) || ++learned <= MAX_LEARNED);
  }
}

/** Keeps to the scheme in use, so TLS is never given up. Another host's loopback address would mean this host's. */
function memberAt(url: string, source: Target): Target | undefined {
  const { scheme, host, path } = source.address;
  const address = url.startsWith(`${scheme}://`) ? parseAddress(url, scheme) : undefined;
  // A listener may be bound to 0.0.0.0 or ::, but dialling those reaches this host.
  if (!address || isUnspecified(address.host)) return undefined;
  if (isLoopback(address.host) && !isLoopback(host)) return undefined;
  return { ...source, address: { ...address, path }, givenHost: source.givenHost ?? host };
}
