import type { Link } from '../../../wire/link.ts';
import type { Dialer } from '../../../wire/network.ts';
import type { Context } from '../../context.ts';
import { turnAway } from './calls.ts';
import type { Directory } from './directory.ts';
import type { Answer, Greeting } from './messages.ts';
import { Peer, type PeerListener } from './peer.ts';

const IDLE_MS = 60_000;
/** How long the known holder of a name has to take a call, before a new claimant is let in. */
const CLAIM_MS = 1000;

export interface PeersListener extends PeerListener {
  /** Whether the tree depends on the link to this cluster. */
  isNeighbour(cluster: string): boolean;
}

/** A representative's links to other clusters. It accepts one representative for each name. */
export class Peers {
  readonly #peers = new Map<string, Peer>();
  readonly #undecided = new Map<Link, Greeting>();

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

  /** Sends if there is a link. Whoever needs more says it again on the next one. */
  tell(cluster: string, message: object): void {
    this.#peers.get(cluster)?.link?.sendControl(message);
  }

  called(link: Link, caller: Greeting): void {
    this.#undecided.delete(link);
    if (!link.open) return;
    const peer = this.get(caller.cluster);
    const { other, link: held } = peer;
    const stale = other?.tenure === caller.tenure && caller.calls <= other.calls;
    const current = this.directory.onTree(caller.cluster) ? this.directory.current(caller.cluster) : undefined;
    const rightful = held ? other : current?.header.members[0];
    const same = rightful?.identity === caller.identity && rightful.address === caller.address;
    // The link to a neighbour is never idle, so if it is down, a member that calls has been elected.
    const successor =
      this.listener.isNeighbour(caller.cluster) &&
      current?.header.members.some(({ identity }) => identity === caller.identity);

    const crossed = peer.calls.has(caller.address) && this.context.self.cluster < caller.cluster;

    if (stale || crossed) {
      turnAway(link, { type: 'crossed' });
    } else if (!rightful || same || current?.key === caller.tenure) this.#welcome(peer, link, caller);
    else if (held) {
      this.#undecided.set(link, caller);
      held.probe((alive) => alive && this.#refuse(link, caller, other as Greeting));
    } else if (successor || this.context.wheel.nowMs - (peer.wantedAtMs ?? Number.POSITIVE_INFINITY) >= CLAIM_MS) {
      this.#welcome(peer, link, caller);
    } else {
      this.#undecided.set(link, caller);
      peer.connect();
    }
  }

  tick(): void {
    for (const [link, caller] of [...this.#undecided]) this.called(link, caller);
    for (const [cluster, peer] of this.#peers) {
      peer.tick();
      if (this.listener.isNeighbour(cluster) || this.context.wheel.nowMs - peer.usedAtMs < IDLE_MS) continue;
      peer.retract();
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

  #welcome(peer: Peer, link: Link, caller: Greeting): void {
    link.sendControl({ type: 'welcome', from: this.listener.greeting() } satisfies Answer);
    peer.establish(link, caller);
  }

  #refuse(link: Link, caller: Greeting, holder: Greeting): void {
    if (!this.#undecided.delete(link)) return;
    this.context.warnings.warn(
      `taken ${caller.cluster}`,
      `refusing ${caller.name} at ${caller.address}: the cluster name ${caller.cluster} is taken by ` +
        `${holder.name} at ${holder.address}; give each site its own --cluster`,
    );
    turnAway(link, { type: 'taken', representative: holder.name, address: holder.address });
  }
}
