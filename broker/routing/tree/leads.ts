import type { Ranked } from '../../../wire/manager-protocol.ts';
import type { Context } from '../../context.ts';
import type { Directory } from './directory.ts';
import type { TreeMessage } from './messages.ts';
import type { Neighbours } from './neighbours.ts';
import type { Peers } from './peers.ts';

/** How often the leads are asked again. */
export const ROUND_MS = 500;
/** How long a referral is followed. */
const LEAD_MS = 10_000;
/** How long a child that a full parent refers to has to take a call, beyond the round trips. */
const REFERRAL_MS = 1000;

/** How a cluster came to be worth asking. */
interface Errand {
  addresses?: string[];
  /** By the manager, or by a parent that is full. */
  sent?: boolean;
  /** It is on this cluster's own tree, and the parent has asked for the move. */
  moving?: boolean;
  forMs?: number;
}

interface Pursuit extends Errand {
  untilMs: number;
  insists?: boolean;
  /** The full parent to go back to, and when. */
  fallback?: { cluster: string; atMs: number };
}

/** The clusters that are being asked to insert this one. */
export class Leads {
  readonly #pursuits = new Map<string, Pursuit>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly peers: Peers,
    private readonly neighbours: Neighbours,
    /** The root of this cluster's tree, if that is known. */
    private readonly top: () => Ranked | undefined,
  ) {}

  has(cluster: string): boolean {
    return this.#pursuits.has(cluster);
  }

  /** Why the last call to one came to nothing. */
  failure(cluster: string): string | undefined {
    return this.has(cluster) ? this.peers.get(cluster).failure : undefined;
  }

  /** Whether this cluster wants that one for a parent. */
  wants(cluster: string): boolean {
    const pursuit = this.#pursuits.get(cluster);
    if (!pursuit || this.neighbours.has(cluster)) return false;
    return pursuit.moving || !this.directory.onTree(cluster);
  }

  follow(cluster: string, errand: Errand): void {
    if (cluster === this.context.self.cluster) return;
    const known = this.#pursuits.get(cluster);
    const untilMs = Math.max(known?.untilMs ?? 0, this.context.wheel.nowMs + (errand.forMs ?? LEAD_MS));
    this.#pursuits.set(cluster, { ...known, ...errand, untilMs });
    if (!known) this.ask(cluster);
  }

  referred(by: string, { cluster, addresses, sent }: Extract<TreeMessage, { type: 'refer' }>): void {
    const { moving } = this.#pursuits.get(by) ?? {};
    if (!this.#pursuits.delete(by)) return;
    this.follow(cluster, { addresses, sent, moving });
    const atMs = this.context.wheel.nowMs + REFERRAL_MS + 4 * (this.peers.linkTo(by)?.roundTripMs ?? 0);
    const pursuit = this.#pursuits.get(cluster);
    if (pursuit && sent && !moving) pursuit.fallback ??= { cluster: by, atMs };
  }

  tick(): void {
    const { wheel } = this.context;
    for (const [cluster, pursuit] of [...this.#pursuits]) {
      const { untilMs, fallback } = pursuit;
      if (wheel.nowMs >= untilMs) this.#pursuits.delete(cluster);
      else if (fallback && wheel.nowMs >= fallback.atMs && !this.peers.linkTo(cluster)) {
        pursuit.fallback = undefined;
        this.#pursuits.set(fallback.cluster, { sent: true, insists: true, untilMs: wheel.nowMs + LEAD_MS });
        this.ask(fallback.cluster);
      } else if (wheel.strikes(ROUND_MS)) this.ask(cluster);
    }
  }

  /** No answer is an answer too: it is asked again in the next round. */
  ask(cluster: string): void {
    const pursuit = this.#pursuits.get(cluster);
    const top = this.top();
    if (!pursuit || !top || !this.wants(cluster)) return;
    const { addresses, sent = false, insists = false } = pursuit;
    const peer = this.peers.get(cluster);
    peer.connect(addresses);
    if (!peer.link) return;
    pursuit.untilMs = Math.max(pursuit.untilMs, this.context.wheel.nowMs + ROUND_MS / 2 + peer.link.roundTripMs);
    this.peers.tell(cluster, { type: 'insert', top, sent, insists } satisfies TreeMessage);
  }

  clear(): void {
    this.#pursuits.clear();
  }
}
