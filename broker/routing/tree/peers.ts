import type { Link } from '../../../wire/link/link.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { turnAway } from './calls.ts';
import type { Directory } from './directory.ts';
import type { Answer, Greeting, Hello } from './messages.ts';
import { Peer, type PeerListener } from './peer.ts';

const IDLE_MS = 60_000;
/** How long the known holder of a name has to take a call, before a new claimant is let in. */
const CLAIM_MS = 1000;

interface PeersListener extends PeerListener {
  /** Whether the tree depends on the link to this cluster. */
  isNeighbour(cluster: string): boolean;
}

/** A representative's links to other clusters. It accepts one representative for each name. */
export class Peers {
  readonly #peers = new Map<string, Peer>();
  readonly #undecided = new Map<Link, Hello>();

  constructor(
    private readonly context: Context,
    private readonly dialer: Dialer,
    private readonly directory: Directory,
    private readonly listener: PeersListener,
  ) {}

  get(cluster: string): Peer {
    const peer =
      this.#peers.get(cluster) ?? new Peer(this.context, this.dialer, this.directory, cluster, this.listener);
    this.#peers.set(cluster, peer);
    return peer;
  }

  get all(): Peer[] {
    return [...this.#peers.values()];
  }

  /** Whether its link is worth telling the network of. */
  readonly serves = ({ cluster, link, inService }: Peer): boolean =>
    link !== undefined && (inService || this.listener.isNeighbour(cluster));

  linkTo(cluster: string): Link | undefined {
    return this.#peers.get(cluster)?.link;
  }

  /** Sends if there is a link. Whoever needs more says it again on the next one. */
  tell(cluster: string, message: object): void {
    this.linkTo(cluster)?.sendControl(message);
  }

  called(link: Link, hello: Hello): void {
    this.#undecided.delete(link);
    if (!link.open) return;
    const { from: caller } = hello;
    const peer = this.get(caller.cluster);
    const { other, link: held } = peer;
    const stale = other?.tenure === caller.tenure && caller.calls <= other.calls;
    const crossed = peer.caller.awaits(caller.addresses) && this.context.self.cluster < caller.cluster;
    const current = this.directory.onTree(caller.cluster) ? this.directory.current(caller.cluster) : undefined;
    const rightful = held ? other : current?.header.members[0];
    const same = rightful?.identity === caller.identity && rightful.addresses[0] === caller.addresses[0];

    if (stale || crossed) {
      turnAway(link, { type: 'crossed' });
    } else if (!rightful || same || current?.key === caller.tenure) this.#welcome(peer, link, hello);
    else if (held) {
      this.#undecided.set(link, hello);
      held.probe((alive) => alive && this.#refuse(link, caller, other as Greeting));
    } else if (this.#maySucceed(peer, caller)) this.#welcome(peer, link, hello);
    else {
      this.#undecided.set(link, hello);
      peer.connect();
    }
  }

  tick(): void {
    for (const [link, hello] of [...this.#undecided]) this.called(link, hello);
    for (const [cluster, peer] of this.#peers) {
      peer.tick();
      if (this.listener.isNeighbour(cluster) || this.context.wheel.nowMs - peer.usedAtMs < IDLE_MS) continue;
      peer.retract('it was idle');
      this.#peers.delete(cluster);
    }
  }

  /** Lets go of representatives that the network has replaced. */
  followDirectory(): void {
    for (const [cluster, peer] of this.#peers) {
      const replaced = peer.followDirectory();
      if (replaced && !this.listener.isNeighbour(cluster)) peer.link?.destroy('the cluster has a new representative');
    }
  }

  close(): void {
    for (const link of this.#undecided.keys()) link.destroy('this broker closed it');
    for (const peer of this.#peers.values()) peer.close();
  }

  /** Whether the representative that the directory shows, and that there is no link to, is taken for gone. */
  #maySucceed({ cluster, wantedMs }: Peer, caller: Greeting): boolean {
    const member = this.directory.isPresent(cluster, caller.identity);
    const neighbour = this.listener.isNeighbour(cluster);
    // The link to a neighbour is never idle, so if it is down, a member that calls has been elected.
    if (member && neighbour) return true;
    // That a confined cluster takes no call says nothing, unless it would be calling this one. If it is gone, it will
    // drop off the tree.
    return wantedMs >= CLAIM_MS && (member || neighbour || this.directory.atlas.isOpen(cluster));
  }

  #welcome(peer: Peer, link: Link, { from, handover }: Hello): void {
    link.sendControl({ type: 'welcome', from: this.listener.greeting() } satisfies Answer);
    peer.establish(link, from, handover);
  }

  #refuse(link: Link, caller: Greeting, holder: Greeting): void {
    if (!this.#undecided.delete(link)) return;
    const address = holder.addresses[0] as string;
    this.context.warnings.warn(
      `taken ${caller.cluster}`,
      `refusing ${caller.name} at ${caller.addresses[0]}: the cluster name ${caller.cluster} is taken by ` +
        `${holder.name} at ${address}; give each site its own --cluster`,
    );
    turnAway(link, { type: 'taken', representative: holder.name, address });
  }
}
