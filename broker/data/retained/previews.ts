import { isOrdered } from '../../../topics/ordered.ts';
import type { OrderedRouting } from '../../boundary.ts';
import type { Entry } from '../../ledger/entry.ts';
import type { Ledger } from '../../ledger/ledger.ts';

/** Pulled values of ordered topics that are passed over, since they are to come in their turn. A gap may take them. */
export class Previews {
  /** By topic. */
  readonly #stamps = new Map<string, number>();
  #newest = 0;

  constructor(
    private readonly ledger: Ledger,
    private readonly ordered: Pick<OrderedRouting, 'isAhead'>,
  ) {}

  /** True if it is one. */
  note({ key, stamp }: Entry): boolean {
    if (!isOrdered(key) || !this.ordered.isAhead(stamp)) return false;
    this.#stamps.set(key, Math.max(stamp, this.#stamps.get(key) ?? 0));
    this.#newest = Math.max(stamp, this.#newest);
    return true;
  }

  /** Once the sequence has passed them all, gives the topics whose values it has not brought. */
  takeMissed(): string[] {
    if (this.#stamps.size === 0 || this.ordered.isAhead(this.#newest)) return [];
    const missed = [...this.#stamps].filter(([topic, stamp]) => (this.ledger.get('known', topic)?.stamp ?? 0) < stamp);
    this.#stamps.clear();
    this.#newest = 0;
    return missed.map(([topic]) => topic);
  }
}
