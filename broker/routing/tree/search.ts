import type { Lead } from '../../../wire/manager-protocol.ts';
import type { Context } from '../../context.ts';
import type { Directory } from './directory.ts';
import { type Leads, ROUND_MS } from './leads.ts';
import type { ManagerLink } from './manager-link.ts';
import type { Neighbours } from './neighbours.ts';

/** Of the clusters that it remembers, it tries the likeliest hubs in every round, and so many of the rest. */
const HUBS = 2;
const REMEMBERED_PER_ROUND = 6;
/** Whoever is away for longer may be gone for good, and a root then tries only one of the rest. */
const EAGER_MS = 30_000;
/** A cluster that is only a guess is tried briefly, and then makes room for another. */
const GUESS_MS = 2 * ROUND_MS;
/** How long a root leaves it to the manager's first word. */
const MANAGER_FIRST_MS = 1000;
/** How long the others leave it to their root, and their shortest pause between tries. */
const ROOT_FIRST_MS = 5000;
const LONGEST_PAUSE_MS = 60_000;
const EAGER_ROUNDS = 30;
const COMPLAINT_MS = 15_000;

/**
 * Looks for a senior tree: where the manager says, and among the clusters that it remembers. That is the root's job.
 * The others join in after a while, since theirs may be the only link there is to the other tree.
 */
export class Search {
  #rootSinceMs: number;
  #guesses = 0;
  #guessedAtMs = 0;
  /** While the manager's root is not on this tree. */
  #stranded: { sinceMs: number; rounds: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly neighbours: Neighbours,
    private readonly manager: ManagerLink,
    private readonly leads: Leads,
  ) {
    this.#rootSinceMs = context.wheel.nowMs;
  }

  get problem(): string | undefined {
    const { root } = this.manager;
    const { self, wheel } = this.context;
    if (!root || wheel.nowMs - (this.#stranded?.sinceMs ?? wheel.nowMs) < COMPLAINT_MS) return undefined;
    const failure = this.leads.failure(root.cluster);
    const where = root.addresses.join(' or ') + (failure ? ` (${failure})` : '');
    return (
      `cluster ${self.cluster} finds no link to ${root.cluster} at ${where}, nor to a cluster below it: ` +
      'open the link port one way or the other to a site that is no leaf, and check --advertise'
    );
  }

  orphaned(): void {
    this.#rootSinceMs = this.context.wheel.nowMs;
    this.#stranded = undefined;
  }

  /** Now and in every round. */
  seek(): void {
    const { root } = this.manager;
    if (root && this.#rootless) this.leads.follow(root.cluster, { addresses: root.addresses, sent: true });
  }

  round(): void {
    const { wheel } = this.context;
    const { root } = this.manager;
    if (!root || this.directory.reachable(root.cluster)) this.#stranded = undefined;
    else this.#stranded ??= { sinceMs: wheel.nowMs, rounds: 0 };
    this.seek();
    this.#remember();

    const stranded = this.#stranded;
    if (stranded && this.#desperate && wheel.strikes(stranded.rounds < EAGER_ROUNDS ? GUESS_MS : ROOT_FIRST_MS)) {
      this.manager.tell({ type: 'stranded', round: stranded.rounds++ });
    }
  }

  introduced(leads: Lead[]): void {
    for (const { cluster, addresses } of leads) this.#try(cluster, addresses);
  }

  /** It may be one that the manager has asked to call. */
  linkUp(cluster: string): void {
    if (this.leads.has(cluster)) this.leads.ask(cluster);
    else if (this.#desperate) this.#try(cluster);
  }

  get #rootless(): boolean {
    return this.neighbours.parent === undefined;
  }

  get #desperate(): boolean {
    const { nowMs } = this.context.wheel;
    return nowMs - (this.#stranded?.sinceMs ?? nowMs) >= (this.#rootless ? MANAGER_FIRST_MS : ROOT_FIRST_MS);
  }

  #remember(): void {
    const { nowMs } = this.context.wheel;
    const calmMs = nowMs - Math.max(this.#rootSinceMs, this.directory.disruptedAtMs);
    if (this.#rootless) {
      const waiting = this.manager.root && nowMs - this.#rootSinceMs < MANAGER_FIRST_MS;
      if (!waiting) this.#guess(calmMs < EAGER_MS ? REMEMBERED_PER_ROUND : 1);
      return;
    }
    const pauseMs = Math.min(LONGEST_PAUSE_MS, Math.max(ROOT_FIRST_MS, calmMs / 4));
    if (Math.min(calmMs, nowMs - this.#guessedAtMs) >= pauseMs) this.#guess(REMEMBERED_PER_ROUND);
  }

  #guess(count: number): void {
    this.#guessedAtMs = this.context.wheel.nowMs;
    const away = this.directory.known
      .filter(({ cluster }) => !this.directory.onTree(cluster) && !this.directory.current(cluster)?.forgotten)
      .sort((a, b) => b.children.length - a.children.length)
      .map(({ cluster }) => cluster);
    for (const hub of away.splice(0, HUBS)) this.#try(hub);
    for (let tried = 0; tried < Math.min(away.length, count); tried++) {
      this.#try(away[this.#guesses++ % away.length] as string);
    }
  }

  /** A leaf that has a parent could take nobody along. */
  #try(cluster: string, addresses?: string[]): void {
    if (this.leads.has(cluster) || (this.directory.policy.leaf && !this.#rootless)) return;
    this.leads.follow(cluster, { addresses, forMs: GUESS_MS });
  }
}
