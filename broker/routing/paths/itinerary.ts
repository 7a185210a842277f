import type { Atlas } from './atlas.ts';

/** One cluster of a fan-out tree. The tree is a list of these, in which each is followed by the `span` below it. */
export interface Leg {
  cluster: string;
  span: number;
}

/** The network as one cluster sees it when it sends. */
export interface Ground {
  atlas: Atlas;
  own: string;
  /** Whether the first can send to the second. */
  joined(sender: string, receiver: string): boolean;
}

/** The same, with its rules. */
interface Terrain extends Ground {
  /** The relay that a rule prescribes. */
  relayFor(cluster: string): string | undefined;
}

type Joined = Ground['joined'];

/** Splits a tree into the branches that its sender sends. Each begins with its receiver. */
export function branches<L extends Leg>(legs: readonly L[]): L[][] {
  const found: L[][] = [];
  for (let start = 0; start < legs.length; start += 1 + (legs[start] as L).span) {
    found.push(legs.slice(start, start + 1 + (legs[start] as L).span));
  }
  return found;
}

/**
 * A fan-out tree over links that exist. Each destination in turn goes below the first that has a link to it and room,
 * so where all are open, the one at index i forwards to X(i+1) up to X(i+1)+X-1. Leaves and confined clusters come last.
 * Whoever nobody has a link to is reached through the fewest relays. Being a tree, it uses no link twice.
 */
export class Itinerary {
  readonly legs: Leg[] = [];
  /** For each cluster, those that lead there and then itself. */
  readonly paths = new Map<string, string[]>();
  readonly #children = new Map<string, string[]>();
  readonly #senders = new Set<string>();
  readonly #begun = new Set<string>();

  constructor(
    private readonly terrain: Terrain,
    destinations: readonly string[],
    private readonly fanOut: number,
  ) {
    const { own } = terrain;
    this.paths.set(own, []);
    this.#children.set(own, []);
    this.#senders.add(own);
    for (const cluster of destinations) if (this.#forwards(cluster)) this.#place(cluster);
    for (const cluster of destinations) this.#place(cluster);
    this.#list(own);
  }

  /** A confined cluster may be on a costly uplink, and forwards only where nobody else can. */
  #forwards(cluster: string): boolean {
    const { atlas, relayFor } = this.terrain;
    return atlas.isOpen(cluster) && atlas.mayRelay(cluster) && relayFor(cluster) === undefined;
  }

  #place(cluster: string): void {
    if (this.paths.has(cluster)) return;
    const { atlas, own, joined, relayFor } = this.terrain;
    const relay = relayFor(cluster);
    this.#begun.add(cluster);
    // Two rules may each send the one's relay through the other's.
    if (relay !== undefined && (this.paths.has(relay) || !this.#begun.has(relay))) {
      this.#place(relay);
      if (!this.paths.has(cluster)) this.#attach(relay, cluster);
      return;
    }
    const unruled: Joined = (sender, receiver) => joined(sender, receiver) && relayFor(sender) === undefined;
    // A neighbour whose link is down is about to dial again. With no way at all, it waits here.
    const anyhow: Joined = (sender, receiver) => joined(sender, receiver) || atlas.adjacent(sender, receiver);
    const path = this.#search(cluster, unruled) ?? this.#search(cluster, anyhow) ?? [own, cluster];
    for (let step = 1; step < path.length; step++) this.#attach(path[step - 1] as string, path[step] as string);
  }

  /** The shortest path from the tree so far, found breadth first from its far end. */
  #search(target: string, joined: Joined): string[] | undefined {
    const onward = new Map([[target, [target]]]);
    for (const [cluster, path] of onward) {
      if (this.paths.has(cluster)) return path;
      const sender = this.#senderTo(cluster, joined);
      if (sender !== undefined) return [sender, ...path];
      for (const relay of this.terrain.atlas.relays) {
        if (!onward.has(relay) && joined(relay, cluster)) onward.set(relay, [relay, ...path]);
      }
    }
    return undefined;
  }

  /** The first with room, or else the least busy. */
  #senderTo(cluster: string, joined: Joined): string | undefined {
    let best: { sender: string; copies: number } | undefined;
    for (const sender of this.#senders) {
      const copies = (this.#children.get(sender) as string[]).length;
      if (copies >= (best?.copies ?? Number.POSITIVE_INFINITY) || !joined(sender, cluster)) continue;
      if (copies < this.fanOut) return sender;
      best = { sender, copies };
    }
    return best?.sender;
  }

  #attach(sender: string, cluster: string): void {
    this.#children.get(sender)?.push(cluster);
    this.#children.set(cluster, []);
    this.paths.set(cluster, [...(this.paths.get(sender) as string[]), cluster]);
    this.#senders.add(sender);
    if (this.#forwards(cluster)) this.#senders.add(cluster);
  }

  #list(sender: string): void {
    for (const cluster of this.#children.get(sender) as string[]) {
      const leg = { cluster, span: 0 };
      const start = this.legs.push(leg);
      this.#list(cluster);
      leg.span = this.legs.length - start;
    }
  }
}
