import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { Placement } from '../tables/cluster-record.ts';
import { Outbox } from '../tables/outbox.ts';
import { Partner, type Partners } from '../tables/partners.ts';
import type { TreeMessage } from './messages.ts';
import type { Peers } from './peers.ts';

/** Long enough for an election over there, also with the next in line dead, and for the winner to call. */
const GRACE_MS = 3500;

type Relation = 'parent' | 'child';

interface Neighbour {
  relation: Relation;
  /** Runs while there is no bond: no link, or one on which the other end has not yet agreed. */
  grace: Watch | undefined;
  /** It appears in the cluster's record, which it does from the first exchange of tables on. */
  listed: boolean;
}

interface NeighboursListener {
  /** Both ends agree, and can compare their tables. */
  bonded(cluster: string, partner: Partner): void;
  lost(cluster: string, relation: Relation): void;
}

/** This cluster's parent and children: their bonds, and the verdict that one is lost. */
export class Neighbours {
  readonly #neighbours = new Map<string, Neighbour>();

  constructor(
    private readonly context: Context,
    private readonly peers: Peers,
    private readonly partners: Partners,
    private readonly listener: NeighboursListener,
  ) {}

  get parent(): string | undefined {
    return this.#named('parent')[0];
  }

  get children(): string[] {
    return this.#named('child');
  }

  get size(): number {
    return this.#neighbours.size;
  }

  /** For the cluster's record. */
  get listed(): Pick<Placement, 'parent' | 'children'> {
    const listed = (cluster: string): boolean => {
      const neighbour = this.#neighbours.get(cluster) as Neighbour;
      neighbour.listed ||= this.partners.neighbours.get(cluster)?.synced === true;
      return neighbour.listed;
    };
    return { parent: this.#named('parent').find(listed) ?? null, children: this.children.filter(listed) };
  }

  has(cluster: string): boolean {
    return this.#neighbours.has(cluster);
  }

  isBonded(cluster: string): boolean {
    return this.has(cluster) && !this.#neighbours.get(cluster)?.grace;
  }

  /** Takes over the neighbours of an earlier representative. */
  inherit({ parent, children }: Placement): void {
    if (parent !== null) this.add(parent, 'parent', true);
    for (const child of children) this.add(child, 'child', true);
  }

  add(cluster: string, relation: Relation, listed = false): void {
    this.#neighbours.set(cluster, { relation, listed, grace: undefined });
    this.partners.neighbours.set(cluster, this.#partner(cluster, relation));
    this.linkDown(cluster);
    this.linkUp(cluster);
  }

  /** Parts from a neighbour, or tells one who wrongly thinks that it is one. */
  detach(cluster: string): void {
    this.peers.tell(cluster, { type: 'detach' } satisfies TreeMessage);
    this.#remove(cluster);
  }

  detachAll(): void {
    for (const cluster of this.#neighbours.keys()) this.detach(cluster);
  }

  /** Stops without a word, since the next representative takes the neighbours over. */
  abandon(): void {
    for (const cluster of this.#neighbours.keys()) this.#remove(cluster);
  }

  tick(): void {
    for (const cluster of this.#neighbours.keys()) this.peers.get(cluster).connect();
  }

  linkUp(cluster: string): void {
    const neighbour = this.#neighbours.get(cluster);
    if (!neighbour) return;
    const as = neighbour.relation === 'parent' ? 'child' : 'parent';
    this.peers.tell(cluster, { type: 'bond', as, fresh: !neighbour.listed } satisfies TreeMessage);
  }

  linkDown(cluster: string): void {
    const neighbour = this.#neighbours.get(cluster);
    if (!neighbour) return;
    const roundTripMs = this.peers.get(cluster).link?.roundTripMs ?? 0;
    neighbour.grace ??= this.context.wheel.watch(GRACE_MS + roundTripMs, () => this.lose(cluster, true));
  }

  bond(cluster: string, relation: Relation): void {
    const neighbour = this.#neighbours.get(cluster);
    if (neighbour?.relation !== relation) {
      this.detach(cluster);
      return;
    }
    neighbour.grace?.cancel();
    neighbour.grace = undefined;
    const partner = this.#partner(cluster, relation);
    this.partners.neighbours.set(cluster, partner);
    this.listener.bonded(cluster, partner);
  }

  lose(cluster: string, silent: boolean): void {
    const relation = this.#neighbours.get(cluster)?.relation;
    if (!relation) return;
    this.context.logger.info(`cluster ${cluster}, the ${relation} of this one, ${silent ? 'is lost' : 'has left'}`);
    if (silent) this.detach(cluster);
    else this.#remove(cluster);
    this.listener.lost(cluster, relation);
  }

  #remove(cluster: string): void {
    this.#neighbours.get(cluster)?.grace?.cancel();
    this.#neighbours.delete(cluster);
    this.partners.neighbours.delete(cluster);
  }

  #partner(cluster: string, relation: Relation): Partner {
    const inUse = (): boolean => this.isBonded(cluster) && this.partners.neighbours.get(cluster) === partner;
    const outbox = new Outbox(this.context, {
      backlogBytes: () => (inUse() ? this.peers.linkTo(cluster)?.queuedControlBytes : undefined),
      send: (message) => this.peers.tell(cluster, message),
    });
    const partner = new Partner('tree', (message) => outbox.send(message), relation === 'child');
    return partner;
  }

  #named(relation: Relation): string[] {
    return [...this.#neighbours.keys()]
      .filter((cluster) => this.#neighbours.get(cluster)?.relation === relation)
      .sort();
  }
}
