import { fits } from '../../../wire/patterns.ts';
import type { RouteRule } from '../../context.ts';
import type { Ground } from './itinerary.ts';

/** For each cluster, the relays on a shortest way there. */
type Ways = Map<string, string[]>;

/** What the rules in this cluster's `routes` come to, for the network as it is now. The first that fits counts. */
export class RouteRules {
  /** The live relays for each cluster that has any. */
  readonly relays = new Map<string, string[]>();
  readonly #ruled = new Map<string, RouteRule>();

  constructor(
    private readonly rules: RouteRule[],
    private readonly ground: Ground,
  ) {
    const { atlas, own, joined } = ground;
    if (rules.length === 0) return;
    const inReach = this.#reach(own);
    const onward = new Map<string, Ways>();
    for (const cluster of atlas.clusters) {
      const rule = rules.find(({ to }) => fits(to, cluster));
      // One file may serve all sites, the relays among them.
      if (!rule || cluster === own || fits(rule.via, own) || fits(rule.via, cluster)) continue;
      this.#ruled.set(cluster, rule);
      // A relay that lies behind the cluster is of no use to it.
      const before = (relay: string): boolean => inReach.get(relay)?.includes(cluster) === false;
      const live = atlas.relays.filter((relay) => fits(rule.via, relay) && before(relay)).sort();
      const direct = live.filter((relay) => joined(relay, cluster));
      const leadsThere = (relay: string): boolean => {
        if (!onward.has(relay)) onward.set(relay, this.#reach(relay));
        return (onward.get(relay) as Ways).has(cluster);
      };
      const relays = direct.length > 0 ? direct : live.filter(leadsThere);
      if (relays.length > 0) this.relays.set(cluster, relays);
    }
  }

  /** `known` are all clusters that there is a record of, in reach or not. */
  problems(known: string[]): string[] {
    return this.rules.flatMap((rule) => {
      const fault = this.#fault(rule, known);
      return fault === undefined ? [] : [`the route to "${rule.to}" via "${rule.via}" ${fault}`];
    });
  }

  #fault(rule: RouteRule, known: string[]): string | undefined {
    const { atlas, own } = this.ground;
    const targets = known.filter((cluster) => fits(rule.to, cluster));
    const relays = known.filter((cluster) => fits(rule.via, cluster));
    if (targets.length === 0) return 'fits no cluster: check its `to`';
    if (relays.length === 0) return 'has no relay, since no cluster has such a name: check its `via`';
    if (targets.every((cluster) => relays.includes(cluster))) return 'leads only to its own relays: check its `via`';
    if (targets.every((cluster) => this.rules.find(({ to }) => fits(to, cluster)) !== rule)) {
      return 'is never used, since an earlier one covers its clusters: put it first, or remove it';
    }
    if (relays.every((cluster) => atlas.clusters.includes(cluster) && !atlas.mayRelay(cluster))) {
      return 'has only leaves for relays: name others, or remove their `leaf`';
    }
    const stuck = targets.filter((cluster) => this.#ruled.get(cluster) === rule && !this.relays.has(cluster));
    if (stuck.length === 0) return undefined;
    return `has no live relay between ${own} and ${stuck.join(', ')}, whose traffic goes by other links meanwhile`;
  }

  /** The clusters that one can send to, without coming back through this one. */
  #reach(start: string): Ways {
    const { atlas, own, joined } = this.ground;
    const reached = new Map<string, string[]>([[start, []]]);
    for (const [sender, relays] of reached) {
      if (sender !== start && (sender === own || !atlas.mayRelay(sender))) continue;
      const way = sender === start ? [] : [...relays, sender];
      for (const cluster of atlas.clusters) {
        if (!reached.has(cluster) && joined(sender, cluster)) reached.set(cluster, way);
      }
    }
    return reached;
  }
}
