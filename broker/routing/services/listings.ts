import type { Listing } from '../../context.ts';
import { markListing } from '../tables/marks.ts';

interface Entry {
  listing: Listing;
  /** The keys of the records that have it. */
  sources: Set<string>;
}

/** The lists of services of all brokers in reach, taken together. */
export class Listings {
  /** Rises with each entry that no other broker had, and when this cluster gets a list. */
  revision = 0;
  /** By name and mark. */
  readonly #entries = new Map<string, Map<string, Entry>>();
  /** The sources and marks of those that this cluster's brokers have. */
  readonly #own = new Set<string>();

  get names(): Iterable<string> {
    return this.#entries.keys();
  }

  get anyOwn(): boolean {
    return this.#own.size > 0;
  }

  of(name: string): Listing[] {
    return Array.from(this.#entries.get(name)?.values() ?? [], ({ listing }) => listing);
  }

  add(source: string, listing: Listing, own: boolean): void {
    const mark = markListing(listing);
    const entries = this.#entries.get(listing.name) ?? new Map<string, Entry>();
    const entry = entries.get(mark) ?? { listing, sources: new Set() };
    if (entry.sources.size === 0 || (own && !this.anyOwn)) this.revision++;
    entry.sources.add(source);
    this.#entries.set(listing.name, entries.set(mark, entry));
    if (own) this.#own.add(`${source} ${mark}`);
  }

  delete(source: string, listing: Listing): void {
    const mark = markListing(listing);
    const entries = this.#entries.get(listing.name);
    const sources = entries?.get(mark)?.sources;
    this.#own.delete(`${source} ${mark}`);
    if (sources?.delete(source) && sources.size === 0) entries?.delete(mark);
    if (entries?.size === 0) this.#entries.delete(listing.name);
  }
}
