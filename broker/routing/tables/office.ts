import type { Timer } from '../../../wire/clock.ts';
import type { Context } from '../../context.ts';
import type { Member } from '../cluster/messages.ts';
import type { ClusterRecord, Placement } from './cluster-record.ts';
import type { Confirmations } from './confirmations.ts';
import type { Partners } from './partners.ts';
import type { Change } from './record.ts';

const GATHER_MS = 100;

/** Where the cluster is in the tree, which only its representative knows. */
export interface Standing {
  readonly placement: Placement;
  readonly settled: boolean;
}

interface OfficeListener {
  spread(change: Change): void;
  reviewSoon(): void;
}

/**
 * The representative's part of the books, for one tenure: it writes the cluster's record, and answers those who wait.
 * Each version costs every broker of the network a commit. So a change goes at once if the one before it has been
 * confirmed, and otherwise gathers others for a moment.
 */
export class Office {
  #gathering: Timer | undefined;
  /** The members and neighbours as of the last version. */
  #listed: string[] = [];

  constructor(
    private readonly context: Context,
    readonly record: ClusterRecord,
    private readonly standing: Standing,
    private readonly partners: Partners,
    private readonly confirmations: Confirmations,
    private readonly listener: OfficeListener,
  ) {}

  /** `allTouched`: no change of the brokers' records has yet to be told to the cluster's. */
  review(members: readonly Member[], allTouched: boolean): void {
    const { record, standing, confirmations, listener } = this;
    if (this.#gathering && !this.#anyDropped && !confirmations.isKnown(record.tenure)) return;
    this.#stopGathering();
    const change = record.commit(members, standing.placement, allTouched);
    if (change) listener.spread(change);
    if (record.behind) listener.reviewSoon();
    else {
      if (change && this.partners.neighbours.size > 0) this.#gather();
      if (allTouched) confirmations.answerRequests(record.tenure, standing.settled);
    }
  }

  leave(): void {
    this.#stopGathering();
    this.record.resign();
    this.confirmations.dropRequests();
  }

  /** Confirmations no longer wait for one who is gone, and must not overtake the version that says so. */
  get #anyDropped(): boolean {
    const { members, neighbours } = this.partners;
    return this.#listed.some((key) => !members.has(key) && !neighbours.has(key));
  }

  #gather(): void {
    this.#listed = [...this.partners.members.keys(), ...this.partners.neighbours.keys()];
    this.#gathering = this.context.clock.after(GATHER_MS, () => {
      this.#gathering = undefined;
      this.listener.reviewSoon();
    });
  }

  #stopGathering(): void {
    this.#gathering?.cancel();
    this.#gathering = undefined;
  }
}
