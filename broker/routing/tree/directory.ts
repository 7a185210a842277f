import type { Context, SitePolicy } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import { serialOf } from '../cluster/ids.ts';
import type { Membership } from '../cluster/membership.ts';
import { Atlas } from '../paths/atlas.ts';
import { sitePolicy } from '../tables/policy.ts';
import type { ClusterHeader, Header, Holder, Replica } from '../tables/record.ts';
import type { Replicas } from '../tables/replicas.ts';

/** A cluster that drops off the tree is usually an orphan that is about to insert itself again. */
const DOUBT_MS = 1500;

/** The brokers of a cluster that an origin must hear from before it frees a message. */
export interface Creditors {
  present: string[];
  /** Those with QoS 1 or 2 interest, present or not. */
  holders: string[];
  /** The holders that are not present. */
  absent: string[];
}

/**
 * The map of the network. Each cluster's record names its neighbours, so every broker can walk the tree for itself,
 * and sees from that who is reachable, by which neighbour and at what address.
 */
export class Directory {
  /** Rises with every change. */
  revision = 0;
  /** When a path last broke: a cluster was lost, or got another representative. */
  disruptedAtMs = Number.NEGATIVE_INFINITY;
  /** The serial of the ID with which this incarnation first joined its cluster, or 0. */
  firstSerial = 0;
  /** That of this broker's own cluster. */
  policy: SitePolicy;
  #current = new Map<string, Replica<ClusterHeader>>();
  /** For each cluster on the tree, the neighbour that leads there. */
  #via = new Map<string, string>();
  #atlas: Atlas | undefined;
  readonly #doubts = new Map<string, Watch>();

  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
    private readonly membership: Membership,
    private readonly changed: () => void,
  ) {
    this.policy = sitePolicy(context, []);
  }

  /** Every cluster that there is a record of. */
  get known(): ClusterHeader[] {
    return [...this.#current.values()].map(({ header }) => header).sort((a, b) => (a.cluster < b.cluster ? -1 : 1));
  }

  get atlas(): Atlas {
    this.#atlas ??= new Atlas(this.known.filter(({ cluster }) => this.reachable(cluster)));
    return this.#atlas;
  }

  get inDoubt(): boolean {
    return this.#doubts.size > 0;
  }

  current(cluster: string): Replica<ClusterHeader> | undefined {
    return this.#current.get(cluster);
  }

  /** Where a cluster's representative is dialled, best first. */
  addressesOf(cluster: string): string[] {
    return this.current(cluster)?.header.members[0]?.addresses ?? [];
  }

  /** The clusters above one, from its parent up. It ends where it repeats, and is undefined while a part is unknown. */
  ancestry(parent: string | undefined): string[] | undefined {
    const path: string[] = [];
    let cluster: string | null | undefined = parent ?? null;
    while (cluster !== null) {
      if (cluster === undefined || !this.onTree(cluster)) return undefined;
      if (path.includes(cluster)) break;
      path.push(cluster);
      cluster = this.current(cluster)?.header.parent;
    }
    return path;
  }

  via(cluster: string): string | undefined {
    return this.#via.get(cluster);
  }

  onTree(cluster: string): boolean {
    return this.#via.has(cluster);
  }

  reachable(cluster: string): boolean {
    return this.#via.has(cluster) || this.#doubts.has(cluster);
  }

  /** A cluster's present members, the representative first. */
  members(cluster: string): readonly { id: number; identity: string; name: string }[] {
    if (cluster === this.context.self.cluster) return this.membership.members;
    return (this.reachable(cluster) && this.current(cluster)?.header.members) || [];
  }

  isPresent(cluster: string, broker: string): boolean {
    return this.members(cluster).some(({ identity }) => identity === broker);
  }

  creditors(cluster: string): Creditors {
    const { self } = this.context;
    const own = cluster === self.cluster;
    const listed = this.replicas
      .of(cluster)
      .filter((replica) => replica.isBroker() === own)
      .flatMap((replica) => replica.holders);
    const others = (brokers: readonly { identity: string }[]): string[] =>
      brokers.map(({ identity }) => identity).filter((identity) => !own || identity !== self.identity);
    const [present, holders] = [others(this.members(cluster)), others(listed)];
    return { present, holders, absent: holders.filter((broker) => !present.includes(broker)) };
  }

  /** The holders of a record whose interest has lapsed, unless they are here or a fresher record speaks for them. */
  abandoned({ header, listedHolders, lapsedS }: Replica): Holder[] {
    const fresher = this.replicas.all.filter((other) => other.header.kind === header.kind && other.lapsedS < lapsedS);
    const covered = [...this.members(header.cluster), ...fresher.flatMap(({ holders }) => holders)];
    return listedHolders.filter((holder) => !covered.some(({ identity }) => identity === holder.identity));
  }

  /** Most headers change only in who is there, and need no new walk of the whole network. */
  headerChanged({ header }: Replica, before: Header | undefined): void {
    if (header.kind === 'cluster' && before?.kind === 'cluster' && placeOf(header) === placeOf(before)) {
      this.#atlas = undefined;
      this.revision++;
    } else this.refresh();
  }

  /** After any change of the records or of the roster. */
  refresh(): void {
    const before = { current: this.#current, via: this.#via };
    this.firstSerial ||= serialOf(this.membership.me?.id ?? 0);
    this.#current = this.#newest();
    this.#via = this.#walk();
    for (const cluster of before.via.keys()) {
      if (!this.#via.has(cluster)) this.#doubt(cluster);
      const known = before.current.get(cluster);
      const disrupted = !this.#via.has(cluster) || (known !== undefined && known !== this.current(cluster));
      if (disrupted) this.disruptedAtMs = this.context.wheel.nowMs;
    }
    for (const [cluster, doubt] of this.#doubts) {
      if (!this.#via.has(cluster)) continue;
      doubt.cancel();
      this.#doubts.delete(cluster);
    }
    this.#atlas = undefined;
    for (const replica of this.replicas.all) this.replicas.setPresent(replica, this.#isPresent(replica));
    this.policy = sitePolicy(this.context, this.replicas.of(this.context.self.cluster));
    this.revision++;
    this.changed();
  }

  #isPresent(replica: Replica): boolean {
    const { key, header } = replica;
    if (this.replicas.authored.has(key)) return true;
    if (header.kind === 'broker') return this.membership.members.some(({ incarnation }) => incarnation === key);
    return this.current(header.cluster) === replica && this.reachable(header.cluster);
  }

  #newest(): Map<string, Replica<ClusterHeader>> {
    const tenure = this.membership.roster?.tenure;
    const termOf = ({ key, header }: Replica<ClusterHeader>): number =>
      key === tenure ? Number.POSITIVE_INFINITY : header.term;
    const newest = new Map<string, Replica<ClusterHeader>>();
    for (const replica of this.replicas.all) {
      if (!replica.isCluster()) continue;
      const rival = newest.get(replica.header.cluster);
      const newer =
        !rival || (termOf(replica) === termOf(rival) ? replica.key > rival.key : termOf(replica) > termOf(rival));
      if (newer) newest.set(replica.header.cluster, replica);
    }
    return newest;
  }

  /** An edge counts when both ends list it. */
  #walk(): Map<string, string> {
    const own = this.context.self.cluster;
    const via = new Map<string, string>(this.membership.roster ? [[own, own]] : []);
    for (const [cluster, firstHop] of via) {
      const { parent = null, children = [] } = this.current(cluster)?.header ?? {};
      const next = children.filter((child) => this.current(child)?.header.parent === cluster);
      if (parent !== null && this.current(parent)?.header.children.includes(cluster)) next.push(parent);
      for (const neighbour of next) if (!via.has(neighbour)) via.set(neighbour, cluster === own ? neighbour : firstHop);
    }
    return via;
  }

  #doubt(cluster: string): void {
    const verdict = this.context.wheel.watch(DOUBT_MS, () => {
      this.#doubts.delete(cluster);
      if (cluster !== this.context.self.cluster) this.context.logger.info(`cluster ${cluster} is out of reach`);
      this.refresh();
    });
    this.#doubts.set(cluster, verdict);
  }
}

/** All of a header that decides which records count, and how the tree runs. */
function placeOf({ term, retires, parent, children }: ClusterHeader): string {
  return JSON.stringify([term, retires, parent, children]);
}
