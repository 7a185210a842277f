import type { Listing } from '../../context.ts';
import { markListing } from '../tables/marks.ts';

/** The lists of services of all brokers in reach, taken together. */
export class Listings {
  /** Rises whenever there is a new entry. */
  revision = 0;
  /** By name, and then by the record and mark that each comes from. */
  readonly #entries = new Map<string, Map<string, Listing>>();
  /** The sources of those that this cluster's brokers have. */
  readonly #own = new Set<string>();

  get names(): Iterable<string> {
    return this.#entries.keys();
  }

  get anyOwn(): boolean {
    return this.#own.size > 0;
  }

  of(name: string): Listing[] {
    const entries = [...(this.#entries.get(name)?.values() ?? [])];
    return [...new Map(entries.map((listing) => [markListing(listing), listing])).values()];
  }

  add(source: string, listing: Listing, own: boolean): void {
    const entries = this.#entries.get(listing.name) ?? new Map<string, Listing>();
    if (entries.has(source)) return;
    this.#entries.set(listing.name, entries.set(source, listing));
    if (own) this.#own.add(source);
    this.revision++;
  }

  delete(source: string, { name }: Listing): void {
    this.#own.delete(source);
    this.#entries.get(name)?.delete(source);
    if (this.#entries.get(name)?.size === 0) this.#entries.delete(name);
  }
}
