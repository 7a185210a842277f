import type { Context } from '../../context.ts';
import type { Seats } from '../groups/seats.ts';
import type { LocalTopics } from '../local-topics.ts';
import { Itinerary } from '../paths/itinerary.ts';
import { RouteRules } from '../paths/route-rules.ts';
import { fanOutOrder } from '../streams/fan-out.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';

/** A broker that a shared group may pick. */
type Seat = { cluster: string; broker: string };

/** Who wants a topic, by this broker's tables. */
export interface Takers {
  /** In reach. This broker's own is among them if anybody here or at a member subscribes. */
  clusters: string[];
  /** Out of reach, with QoS 1 or 2 interest. */
  heldClusters: string[];
  /** Those that a local topic is kept from. */
  barredClusters: string[];
  /** The names of this cluster's other brokers, by identity. */
  members: Map<string, string>;
  heldMembers: string[];
  /** The sessions and shared groups of this broker. */
  subscribers: number;
  /** A shared group gets each message at one of these. */
  seats: Seat[];
}

/** Works out where a topic's messages would go, without sending one or leaving any trace. */
export class Prospects {
  constructor(
    private readonly context: Context,
    private readonly books: Bookkeeper,
    private readonly groups: Seats,
    private readonly local: LocalTopics,
    private readonly sessions: (topic: string) => number,
  ) {}

  /** Only the origin knows which seats it prefers, so its probes list them. */
  takers(topic: string, origin: string, seats = this.#seats(topic, origin)): Takers {
    const { self } = this.context;
    const { tables, directory } = this.books;
    const clusters = new Set<string>();
    const brokers = new Map<string, string>();
    tables.index.match(topic, (replica, filter) => {
      if (replica.counted(replica.filters.get(filter)) === undefined) return;
      if (replica.isBroker()) brokers.set(replica.header.identity, replica.header.name);
      else clusters.add(replica.header.cluster);
    });
    const known = directory.current(self.cluster)?.header;
    for (const { cluster, broker } of seats) {
      const listed = [...(known?.members ?? []), ...(known?.holders ?? [])].find(({ identity }) => identity === broker);
      if (cluster !== self.cluster) clusters.add(cluster);
      else if (listed && broker !== self.identity) brokers.set(broker, listed.name);
    }

    const here = ([identity]: [string, string]): boolean => directory.isPresent(self.cluster, identity);
    const subscribers = this.sessions(topic) + seats.filter(({ broker }) => broker === self.identity).length;
    const others = [...clusters].sort();
    const barred = origin === self.cluster && this.local.has(topic);
    const open = barred ? [] : others;
    return {
      clusters: [
        ...(subscribers > 0 || brokers.size > 0 ? [self.cluster] : []),
        ...open.filter((cluster) => directory.reachable(cluster)),
      ],
      heldClusters: open.filter((cluster) => !directory.reachable(cluster)),
      barredClusters: barred ? others : [],
      members: new Map([...brokers].filter(here)),
      heldMembers: [...brokers].filter((broker) => !here(broker)).map(([, name]) => name),
      subscribers,
      seats,
    };
  }

  /** The other clusters, as a message from the origin lists them. */
  route(topic: string, origin: string, clusters: string[]): string[] {
    const others = clusters.filter((cluster) => cluster !== origin);
    return fanOutOrder(others, topic, this.context.limits.fanOut);
  }

  /** The fan-out tree, as far as the map of the network tells. */
  hops(topic: string, origin: string, clusters: string[]): { from: string; to: string }[] {
    const { directory } = this.books;
    const { atlas } = directory;
    const ground = { atlas, own: origin, joined: (sender: string, receiver: string) => atlas.linked(sender, receiver) };
    const { relays } = new RouteRules(directory.current(origin)?.header.routes ?? [], ground);
    const terrain = { ...ground, relayFor: (cluster: string) => relays.get(cluster)?.[0] };
    const { legs, paths } = new Itinerary(terrain, this.route(topic, origin, clusters), this.context.limits.fanOut);
    return legs.map(({ cluster }) => ({ from: paths.get(cluster)?.at(-2) ?? origin, to: cluster }));
  }

  #seats(topic: string, origin: string): Seat[] {
    const picks = origin === this.context.self.cluster ? this.groups.turnsFor(topic) : this.groups.seatsFor(topic);
    return picks.map(({ cluster, broker }) => ({ cluster, broker }));
  }
}
