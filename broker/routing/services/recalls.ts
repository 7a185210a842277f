import type { Delivery, Site } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { REPORT } from '../../postmark.ts';
import { isOwed, isServiceLot, type LoggedPicks, type Lot } from '../streams/logged-picks.ts';

/** A broker that has just started has yet to find the others. */
const STARTING_MS = 10_000;
/** An origin may not have noticed that it was away, and then still waits for its reports. */
const REPORT_MS = 600_000;

/** Takes out of the log what waits there for an instance whose broker is away, so that it does not arrive hours later. */
export class Recalls {
  readonly #strandedAtMs = new WeakMap<Lot, number>();
  readonly #inherited: WeakSet<Lot>;

  constructor(
    private readonly context: Context,
    private readonly site: Site,
    private readonly picks: LoggedPicks,
    private readonly withdrawn: Delivery['withdrawn'],
  ) {
    this.#inherited = new WeakSet(picks.all);
  }

  tick(): void {
    const { store, wheel } = this.context;
    for (const lot of this.picks.all.filter(isServiceLot)) {
      if (!isOwed(lot) || this.site.isPresent(lot.cluster, lot.broker)) {
        this.#strandedAtMs.delete(lot);
        continue;
      }
      const sinceMs = this.#strandedAtMs.get(lot) ?? wheel.nowMs;
      this.#strandedAtMs.set(lot, sinceMs);
      const patienceMs = lot.party === REPORT ? REPORT_MS : this.#inherited.has(lot) ? STARTING_MS : 0;
      if (wheel.nowMs - sinceMs < patienceMs || store.congested) continue;
      this.picks.withdraw(lot, (message, pick) => {
        if (lot.party !== REPORT) this.withdrawn(message, pick);
        return true;
      });
    }
  }
}
