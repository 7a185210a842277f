import { bySeniority, type Ranked } from '../../../wire/manager-protocol.ts';
import type { Context } from '../../context.ts';
import type { Directory } from './directory.ts';
import type { ManagerLink } from './manager-link.ts';
import type { Rival, TreeMessage } from './messages.ts';
import type { Neighbours } from './neighbours.ts';
import type { Peers } from './peers.ts';

const ROUND_MS = 500;
/** How many of the clusters that it remembers a root tries in one round. */
const REMEMBERED_PER_ROUND = 6;
/** How long a root leaves it to the manager, before it tries those that it remembers. */
const MANAGER_FIRST_MS = 1000;
/** How long a new representative expects the manager to place it. */
const PLACEMENT_MS = 3000;
const WITHDRAWAL_MS = 2000;
/** How long a referral is followed. A remembered cluster is tried more briefly, and then makes room for another. */
const LEAD_MS = 10_000;

/**
 * Finds this cluster a parent, and takes children. A cluster without a parent is the root of a tree of its own, and
 * keeps looking for a senior one: where the manager says, and among the clusters that it remembers.
 */
export class Tree {
  /** Why the cluster is kept out of the network. */
  problem: string | undefined;
  /** The clusters that are being asked to insert this one. */
  readonly #leads = new Map<string, { address?: string; sent: boolean; untilMs: number }>();
  readonly #startedAtMs: number;
  #rootSinceMs: number;
  #withdrawnUntilMs = 0;
  #rounds = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly peers: Peers,
    private readonly neighbours: Neighbours,
    private readonly manager: ManagerLink,
    public rank: number | null,
  ) {
    this.#startedAtMs = this.#rootSinceMs = context.wheel.nowMs;
  }

  /** Whether all who will be reachable in a moment already are. */
  get settled(): boolean {
    if (this.directory.inDoubt) return false;
    const { verdict, hopeful } = this.manager;
    const placed = verdict?.type === 'taken' || verdict?.root?.cluster === this.context.self.cluster;
    const young = this.context.wheel.nowMs - this.#startedAtMs < PLACEMENT_MS;
    return this.neighbours.parent !== undefined || placed || !hopeful || !young;
  }

  tick(): void {
    const { nowMs } = this.context.wheel;
    if (this.#ancestry()?.includes(this.context.self.cluster)) this.#breakLoop();
    for (const [cluster, { untilMs }] of this.#leads) if (nowMs >= untilMs) this.#leads.delete(cluster);
    if (this.context.wheel.strikes(ROUND_MS)) this.#seek();
  }

  managerSpoke(): void {
    const { verdict } = this.manager;
    if (verdict?.type === 'taken') this.#nameIsTaken(verdict);
    if (verdict?.type !== 'placement') return;
    this.rank = verdict.rank;
    this.problem = undefined;
    this.#seek();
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
    this.#rootSinceMs = this.context.wheel.nowMs;
    this.#seek();
  }

  linkUp(cluster: string): void {
    this.#ask(cluster);
  }

  receive(cluster: string, message: TreeMessage): void {
    const rootless = this.neighbours.parent === undefined;
    if (message.type === 'insert') this.#insert({ cluster, rank: message.rank }, message.sent);
    else if (message.type === 'detach') this.neighbours.lose(cluster, false);
    else if (message.type === 'refer') {
      if (rootless && this.#leads.delete(cluster)) this.#follow(message.cluster, message.sent, message.address);
    } else {
      const accepted = message.as === 'parent' && message.fresh && this.#leads.has(cluster);
      if (accepted && rootless && !this.neighbours.has(cluster)) {
        this.context.logger.info(`cluster ${this.context.self.cluster} is now a child of ${cluster}`);
        this.#leads.clear();
        this.problem = undefined;
        this.neighbours.add(cluster, 'parent');
      }
      this.neighbours.bond(cluster, message.as);
    }
  }

  get #keptOut(): boolean {
    const refused = this.manager.verdict?.type === 'taken' && this.neighbours.size === 0;
    return refused || this.context.wheel.nowMs < this.#withdrawnUntilMs;
  }

  #seek(): void {
    if (this.neighbours.parent !== undefined || this.#keptOut) return;
    const { verdict } = this.manager;
    const root = verdict?.type === 'placement' ? verdict.root : null;
    const leads = new Set(this.#leads.keys());
    if (root) this.#follow(root.cluster, true, root.address);
    if (!root || this.context.wheel.nowMs - this.#rootSinceMs >= MANAGER_FIRST_MS) {
      const away = this.directory.known
        .map(({ cluster }) => cluster)
        .filter((cluster) => !this.directory.onTree(cluster) && !this.directory.current(cluster)?.forgotten);
      for (let tried = 0; tried < Math.min(away.length, REMEMBERED_PER_ROUND); tried++) {
        const cluster = away[this.#rounds++ % away.length] as string;
        if (!this.#leads.has(cluster)) this.#follow(cluster, false, undefined, 2 * ROUND_MS);
      }
    }
    for (const cluster of leads) if (cluster !== root?.cluster) this.#ask(cluster);
  }

  #follow(cluster: string, sent: boolean, address?: string, forMs = LEAD_MS): void {
    if (cluster === this.context.self.cluster) return;
    this.#leads.set(cluster, { address, sent, untilMs: this.context.wheel.nowMs + forMs });
    this.#ask(cluster);
  }

  #ask(cluster: string): void {
    const lead = this.#leads.get(cluster);
    if (!lead || this.neighbours.has(cluster) || this.directory.onTree(cluster)) return;
    const peer = this.peers.get(cluster);
    peer.connect(lead.address);
    if (peer.link)
      lead.untilMs = Math.max(lead.untilMs, this.context.wheel.nowMs + ROUND_MS / 2 + peer.link.roundTripMs);
    this.peers.tell(cluster, { type: 'insert', rank: this.rank, sent: lead.sent } satisfies TreeMessage);
  }

  /** No answer is an answer too: the caller asks again in its next round. */
  #insert(caller: Ranked, sent: boolean): void {
    const { limits, logger, self } = this.context;
    const ancestry = this.#ancestry();
    if (this.#keptOut || this.neighbours.has(caller.cluster) || ancestry?.includes(caller.cluster)) return;
    if (!sent) {
      const top = ancestry?.at(-1);
      const root = top === undefined ? { cluster: self.cluster, rank: this.rank } : this.directory.current(top)?.header;
      if (!ancestry || !root) return;
      if (bySeniority(caller, root) < 0) {
        if (top === undefined) this.#follow(caller.cluster, false);
        else this.#refer(caller.cluster, top, false);
        return;
      }
    }
    if (this.neighbours.children.length < limits.maxChildren) {
      logger.info(`cluster ${caller.cluster} is now a child of ${self.cluster}`);
      this.neighbours.add(caller.cluster, 'child');
    } else this.#referToChild(caller.cluster);
  }

  #referToChild(caller: string): void {
    const { known } = this.directory;
    const sizeOf = (child: string): number =>
      known.filter(({ cluster }) => this.directory.via(cluster) === child).length;
    const [smallest] = this.neighbours.children
      .filter((child) => this.neighbours.isBonded(child))
      .sort((a, b) => sizeOf(a) - sizeOf(b));
    if (smallest !== undefined) this.#refer(caller, smallest, true);
  }

  #refer(caller: string, cluster: string, sent: boolean): void {
    const address = this.directory.current(cluster)?.header.members[0]?.address;
    if (address) this.peers.tell(caller, { type: 'refer', cluster, address, sent } satisfies TreeMessage);
  }

  /** The path to the root, from the parent up. It ends where it repeats, and is undefined while a part is unknown. */
  #ancestry(): string[] | undefined {
    const path: string[] = [];
    let cluster: string | null | undefined = this.neighbours.parent ?? null;
    while (cluster !== null) {
      if (cluster === undefined || !this.directory.onTree(cluster)) return undefined;
      if (path.includes(cluster)) break;
      path.push(cluster);
      cluster = this.directory.current(cluster)?.header.parent;
    }
    return path;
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
    this.problem =
      `the cluster name ${self.cluster} is taken by ${representative} at ${address}, so this site works alone: ` +
      'give it its own --cluster or, if both are on one LAN, let multicast through';
    warnings.warn('name', this.problem);
  }
}
