import { bySeniority, type Ranked } from '../../../wire/manager-protocol.ts';
import type { Context } from '../../context.ts';
import type { Directory } from './directory.ts';
import { Leads, ROUND_MS } from './leads.ts';
import type { ManagerLink } from './manager-link.ts';
import type { Insert, Rival, TreeMessage } from './messages.ts';
import type { Neighbours } from './neighbours.ts';
import type { Peers } from './peers.ts';
import { Search } from './search.ts';

/** How long a new representative expects the manager to place it. */
const PLACEMENT_MS = 3000;
const WITHDRAWAL_MS = 2000;
const BALANCE_MS = 3000;

/** Takes a parent and children for this cluster. Without a parent it is the root of a tree of its own. */
export class Tree {
  readonly search: Search;
  readonly #leads: Leads;
  readonly #startedAtMs: number;
  /** Why the cluster is kept out of the network. */
  #refusal: string | undefined;
  #rival: Rival | undefined;
  #withdrawnUntilMs = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly peers: Peers,
    private readonly neighbours: Neighbours,
    private readonly manager: ManagerLink,
    public rank: number | null,
  ) {
    this.#startedAtMs = context.wheel.nowMs;
    this.#leads = new Leads(context, directory, peers, neighbours, () => (this.#keptOut ? undefined : this.#top()));
    this.search = new Search(context, directory, neighbours, manager, this.#leads);
  }

  get problem(): string | undefined {
    return this.#refusal ?? this.search.problem;
  }

  /** Who holds this cluster's name, while it is kept out for that. */
  get rival(): Rival | undefined {
    return this.#refusal === undefined ? undefined : this.#rival;
  }

  /** Whether all who will be reachable in a moment already are. */
  get settled(): boolean {
    if (this.directory.inDoubt) return false;
    const { verdict, root, hopeful } = this.manager;
    const placed = verdict?.type === 'taken' || root?.cluster === this.context.self.cluster;
    const young = this.context.wheel.nowMs - this.#startedAtMs < PLACEMENT_MS;
    return this.neighbours.parent !== undefined || placed || !hopeful || !young;
  }

  tick(): void {
    const { self, wheel } = this.context;
    if (this.#ancestry()?.includes(self.cluster)) this.#breakLoop();
    if (this.directory.policy.leaf) for (const child of this.neighbours.children) this.neighbours.detach(child);
    this.#leads.tick();
    if (wheel.strikes(ROUND_MS)) this.search.round();
    if (wheel.strikes(BALANCE_MS) && !this.directory.inDoubt) this.#balance();
  }

  managerSpoke(): void {
    const { verdict } = this.manager;
    if (verdict?.type === 'taken') this.#nameIsTaken(verdict);
    if (verdict?.type !== 'placement') return;
    this.rank = verdict.rank;
    this.#refusal = undefined;
    this.search.seek();
  }

  /** Another cluster holds a live link to somebody else of this name. Two of a name must not both be in the tree. */
  withdraw(rival: Rival): void {
    this.#nameIsTaken(rival);
    this.neighbours.detachAll();
    this.peers.close();
    this.#leads.clear();
    this.#withdrawnUntilMs = this.context.wheel.nowMs + WITHDRAWAL_MS;
  }

  orphaned(): void {
    this.#leads.clear();
    this.search.orphaned();
    this.search.round();
  }

  receive(cluster: string, message: TreeMessage): void {
    switch (message.type) {
      case 'insert':
        this.#insert(cluster, message);
        break;
      case 'refer':
        this.#leads.referred(cluster, message);
        break;
      case 'move':
        if (cluster !== this.neighbours.parent) break;
        this.#leads.follow(message.cluster, { addresses: message.addresses, sent: true, moving: true });
        break;
      case 'bond':
        if (message.as === 'parent' && message.fresh && this.#leads.wants(cluster)) this.#takeParent(cluster);
        this.neighbours.bond(cluster, message.as);
        break;
      case 'detach':
        this.neighbours.lose(cluster, false);
    }
  }

  get #keptOut(): boolean {
    const refused = this.manager.verdict?.type === 'taken' && this.neighbours.size === 0;
    return refused || this.context.wheel.nowMs < this.#withdrawnUntilMs;
  }

  #takeParent(cluster: string): void {
    const { parent } = this.neighbours;
    this.context.logger.info(`cluster ${this.context.self.cluster} is now a child of ${cluster}`);
    this.#leads.clear();
    this.#refusal = undefined;
    if (parent !== undefined) this.neighbours.detach(parent);
    this.neighbours.add(cluster, 'parent');
  }

  #insert(caller: string, { top: theirs, sent, insists }: Insert): void {
    const { limits, logger, self } = this.context;
    const { parent, children } = this.neighbours;
    const { leaf } = this.directory.policy;
    if (this.#keptOut || this.neighbours.has(caller) || this.#ancestry()?.includes(caller)) return;
    if (!sent || leaf) {
      const ours = this.#top();
      if (!ours || ours.cluster === theirs.cluster) return;
      if (bySeniority(theirs, ours) < 0) {
        if (parent !== undefined) this.#refer(caller, ours.cluster, false);
        else if (!theirs.leaf) this.#leads.follow(caller, {});
        return;
      }
    }
    if (leaf) {
      if (parent !== undefined) this.#refer(caller, parent, true);
      return;
    }
    const full = children.length >= limits.maxChildren && !insists;
    const child = full ? this.#bySize().find((other) => this.#takesChildren(other)) : undefined;
    if (child !== undefined) this.#refer(caller, child, true);
    // A child that has only just come may be able to in a moment.
    else if (!full || children.every((other) => this.directory.onTree(other))) {
      logger.info(`cluster ${caller} is now a child of ${self.cluster}`);
      this.neighbours.add(caller, 'child');
    }
  }

  /** Children past the limit were taken because they could go nowhere else, and that may have changed. */
  #balance(): void {
    if (this.neighbours.children.length <= this.context.limits.maxChildren) return;
    const open = this.#bySize().filter((child) => this.directory.atlas.isOpen(child));
    const cluster = open.find((child) => this.#takesChildren(child));
    const mover = open.find((child) => child !== cluster);
    if (cluster === undefined || mover === undefined) return;
    const addresses = this.directory.addressesOf(cluster);
    this.peers.tell(mover, { type: 'move', cluster, addresses } satisfies TreeMessage);
  }

  /** The children that are in touch, those with the smallest subtree first. */
  #bySize(): string[] {
    const { known } = this.directory;
    const sizeOf = (child: string): number =>
      known.filter(({ cluster }) => this.directory.via(cluster) === child).length;
    return this.neighbours.children
      .filter((child) => this.neighbours.isBonded(child))
      .sort((a, b) => sizeOf(a) - sizeOf(b));
  }

  #takesChildren(cluster: string): boolean {
    const { atlas } = this.directory;
    return atlas.isOpen(cluster) && atlas.mayRelay(cluster);
  }

  #refer(caller: string, cluster: string, sent: boolean): void {
    const addresses = this.directory.addressesOf(cluster);
    if (addresses.length > 0)
      this.peers.tell(caller, { type: 'refer', cluster, addresses, sent } satisfies TreeMessage);
  }

  #ancestry(): string[] | undefined {
    return this.directory.ancestry(this.neighbours.parent);
  }

  #top(): Ranked | undefined {
    const own = { cluster: this.context.self.cluster, rank: this.rank, leaf: this.directory.policy.leaf };
    if (this.neighbours.parent === undefined) return own;
    const header = this.directory.current(this.#ancestry()?.at(-1) ?? '')?.header;
    return header && { cluster: header.cluster, rank: header.rank, leaf: header.leaf };
  }

  /** Two roots can insert themselves under each other's trees at once. All in the loop see it, and one acts. */
  #breakLoop(): void {
    const { parent } = this.neighbours;
    if (parent === undefined || this.#ancestry()?.toSorted()[0] !== this.context.self.cluster) return;
    this.neighbours.detach(parent);
    this.orphaned();
  }

  #nameIsTaken({ representative, address }: Rival): void {
    const { self, warnings } = this.context;
    this.#rival = { representative, address };
    this.#refusal =
      `the cluster name ${self.cluster} is taken by ${representative} at ${address}, so this site works alone: ` +
      'give it its own --cluster or, if both are on one LAN, let multicast through or pass --peer';
    warnings.warn('name', this.#refusal);
  }
}
