import type { Context } from '../../context.ts';
import { lineageOf, type Ring, supersedes } from './ring.ts';

interface Saved {
  /** The latest ring that is known to have begun. */
  established?: Ring;
  /** A later one that this broker has agreed to, and that may have begun. */
  accepted?: Ring;
  /** No ring of a lower epoch gets anything from this broker. */
  promised: number;
  promisedTo?: string;
  /** Set by a restore, and until a ring has begun that this broker has made a promise to since. */
  forgetful?: boolean;
}

/** This broker's word in view changes. It must be on disk before anybody is told of it. */
export class Vote {
  readonly #state: Saved;

  constructor(private readonly context: Context) {
    const fact = context.store.fact<string>('vote');
    this.#state = fact ? JSON.parse(fact) : { promised: 0 };
  }

  get established(): Ring | undefined {
    return this.#state.established;
  }

  get accepted(): Ring | undefined {
    return this.#state.accepted;
  }

  get promised(): number {
    return Math.max(this.#state.promised, this.established?.epoch ?? 0);
  }

  /** It may have agreed to rings that it no longer knows of. */
  get forgetful(): boolean {
    return this.#state.forgetful === true;
  }

  /** The epoch check: whether this broker may still store, order or vouch for anything in a ring. */
  allows({ epoch }: Pick<Ring, 'epoch'>): boolean {
    return epoch >= this.promised;
  }

  /** An epoch is promised to one proposer, which may ask again. */
  promise(epoch: number, proposer: string): boolean {
    if (epoch <= this.promised) return this.#isPromised(epoch, proposer);
    this.#change({ promised: epoch, promisedTo: proposer });
    return true;
  }

  accept(ring: Ring, proposer: string): boolean {
    if (!this.#isPromised(ring.epoch, proposer)) return false;
    if (ring.epoch !== this.accepted?.epoch) this.#change({ accepted: ring });
    return true;
  }

  /** False if that is no news. */
  establish(ring: Ring): boolean {
    const { established, accepted, promised, promisedTo, forgetful } = this.#state;
    if (!supersedes(ring, established)) return false;
    const open = lineageOf(accepted) === lineageOf(ring) && (accepted?.epoch ?? 0) > ring.epoch;
    this.#change({
      established: { ...ring, former: [] },
      accepted: open ? accepted : undefined,
      // Whoever was promised meant to go on from another lineage.
      promisedTo: lineageOf(established) === lineageOf(ring) ? promisedTo : undefined,
      forgetful: promisedTo !== undefined && ring.epoch === promised ? undefined : forgetful,
    });
    return true;
  }

  #isPromised(epoch: number, proposer: string): boolean {
    const { established, promised, promisedTo } = this.#state;
    return epoch === promised && proposer === promisedTo && epoch > (established?.epoch ?? 0);
  }

  #change(changes: Partial<Saved>): void {
    this.context.store.saveFact('vote', JSON.stringify(Object.assign(this.#state, changes)));
  }
}
