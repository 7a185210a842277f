import { Fifo } from '../../../wire/fifo.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';

/** With the wheel's rounding, 5 s. */
const PATIENCE_MS = 4900;

/** Those who wait for the network to know this broker's interest. All who arrive in one turn share a ticket. */
export class WaitingRoom {
  readonly #waiters = new Fifo<{ ticket: number; patience: Watch; action(confirmed: boolean): void }>();
  #issued = 0;

  constructor(private readonly context: Context) {}

  add(action: (confirmed: boolean) => void): void {
    const ticket = this.#issued + 1;
    const patience = this.context.wheel.watch(PATIENCE_MS, () => this.#release(ticket, false));
    this.#waiters.push({ ticket, patience, action });
  }

  /** The ticket to ask with, if somebody has come since the last one or, with `again`, if anybody waits. */
  issue(again: boolean): number | undefined {
    const newest = this.#waiters.at(this.#waiters.length - 1)?.ticket;
    return newest !== undefined && (again || newest > this.#issued) ? ++this.#issued : undefined;
  }

  confirm(ticket: number): void {
    this.#release(ticket, true);
  }

  #release(ticket: number, confirmed: boolean): void {
    for (let waiter = this.#waiters.at(0); waiter && waiter.ticket <= ticket; waiter = this.#waiters.at(0)) {
      this.#waiters.shift();
      waiter.patience.cancel();
      waiter.action(confirmed);
    }
  }
}
