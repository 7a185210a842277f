import type { ClusterHeader } from '../tables/record.ts';

/**
 * Which clusters have a link, or can have one. A cluster is _open_ until another has missed it, and any two open ones
 * are taken to be a dial apart. Otherwise it is _confined_, and only the links that both ends list count. So a network
 * without firewalls lists nothing, and a hub with its spokes lists only what there is.
 */
export class Atlas {
  /** Sorted by name. */
  readonly clusters: string[];
  /** Those that are no leaves, the likeliest hubs first. */
  readonly relays: string[];
  readonly #headers: Map<string, ClusterHeader>;
  readonly #links: Map<string, Set<string>>;
  readonly #confined: Set<string>;

  /** Takes those that are in reach. */
  constructor(readonly headers: ClusterHeader[]) {
    this.clusters = headers.map(({ cluster }) => cluster);
    this.#headers = new Map(headers.map((header) => [header.cluster, header]));
    this.#links = new Map(headers.map(({ cluster, links }) => [cluster, new Set(links)]));
    this.#confined = new Set(headers.flatMap(({ missed }) => missed));
    const openness = ({ cluster }: ClusterHeader): number => Number(this.isOpen(cluster));
    this.relays = headers
      .filter(({ leaf }) => !leaf)
      .sort((a, b) => openness(b) - openness(a) || b.links.length - a.links.length)
      .map(({ cluster }) => cluster);
  }

  isOpen(cluster: string): boolean {
    return this.#headers.has(cluster) && !this.#confined.has(cluster);
  }

  mayRelay(cluster: string): boolean {
    return this.#headers.get(cluster)?.leaf === false;
  }

  bothOpen(one: string, other: string): boolean {
    return this.isOpen(one) && this.isOpen(other);
  }

  linked(one: string, other: string): boolean {
    return this.bothOpen(one, other) || Boolean(this.#links.get(one)?.has(other) && this.#links.get(other)?.has(one));
  }

  /** They are neighbours on the tree, though their link may be down. */
  adjacent(one: string, other: string): boolean {
    return this.#headers.get(one)?.parent === other || this.#headers.get(other)?.parent === one;
  }
}
