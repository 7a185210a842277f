import { matches } from '../../../topics/filters.ts';
import { MatchCache } from '../../../topics/match-cache.ts';
import type { Context } from '../../context.ts';
import { type Message, NO_PICKS } from '../../message.ts';
import type { Tables } from '../tables/tables.ts';
import type { Directory } from '../tree/directory.ts';
import { fanOutOrder } from './fan-out.ts';
import type { Lapses } from './lapses.ts';

/** Clusters in fan-out order. Equal routes are the same object. */
export type Route = readonly string[];

const NOWHERE: Route = [];
const MAX_SHARED_ROUTES = 4096;

/** Which clusters a topic's messages go to. This broker's own cluster is one like any other. */
export class Routes {
  readonly #live: MatchCache<Route>;
  readonly #owed: MatchCache<Route>;
  readonly #shared = new Map<string, Route>();

  constructor(
    private readonly context: Context,
    private readonly tables: Tables,
    private readonly directory: Directory,
    private readonly lapses: Lapses,
  ) {
    this.#live = new MatchCache((topic) => this.#match(topic, false), tables.index);
    this.#owed = new MatchCache((topic) => this.#match(topic, true), tables.index);
  }

  /** A reliable message also goes to those who are away. Whoever is off the tree comes last, so as not to relay. */
  of({ topic, qos, picks, groupsOnly }: Message): Route {
    const { index } = this.tables;
    const cache = qos > 0 ? this.#owed : this.#live;
    const route = index.empty || groupsOnly ? NOWHERE : cache.get(topic, this.directory.revision);
    if (picks === NO_PICKS) return route;
    const picked = picks.filter(({ broker }) => broker !== this.context.self.identity).map(({ cluster }) => cluster);
    return picked.every((cluster) => route.includes(cluster))
      ? route
      : this.#order(new Set([...route, ...picked]), topic);
  }

  #match(topic: string, reliable: boolean): Route {
    const clusters = new Set<string>();
    const local = this.directory.policy.local.some((filter) => matches(filter, topic));
    this.tables.index.match(topic, (replica, filter) => {
      const { cluster } = replica.header;
      if (local && cluster !== this.context.self.cluster) return;
      if (reliable) this.lapses.matched(cluster, filter);
      if (reliable ? replica.counted(replica.filters.get(filter)) !== undefined : replica.present)
        clusters.add(cluster);
    });
    return this.#order(clusters, topic);
  }

  #order(clusters: Set<string>, topic: string): Route {
    const { self, limits } = this.context;
    const own = clusters.delete(self.cluster) ? [self.cluster] : [];
    const attached = [...clusters].filter((cluster) => this.directory.onTree(cluster));
    const others = [...clusters].filter((cluster) => !this.directory.onTree(cluster));
    const route = [...own, ...fanOutOrder(attached, topic, limits.fanOut), ...others.sort()];

    if (this.#shared.size >= MAX_SHARED_ROUTES) this.#shared.clear();
    const key = route.join(' ');
    if (!this.#shared.has(key)) this.#shared.set(key, route);
    return this.#shared.get(key) as Route;
  }
}
