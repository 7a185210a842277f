import type { Clock } from '../../../../wire/clock.ts';
import type { OrderedRouting } from '../../../boundary.ts';

/** Longer than it takes to change the ring, and shorter than clients wait for an answer. */
const PATIENCE_MS = 10_000;
const MAX_BYTES = 32 * 2 ** 20;
/** What a request costs in memory beyond its body. */
const SEAT_BYTES = 8 * 2 ** 10;

/** Where a Notify waits for the numbers of its ordered messages. It has its own limit, so an outage costs no others. */
export class WaitingRoom {
  readonly #seats = new Set<(numbered: boolean) => void>();
  #bytes = 0;
  #closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly ordered: Pick<OrderedRouting, 'whenOrdered'>,
  ) {}

  /** Whether all that has been published so far has got its number in time. With no room, it does not wait. */
  wait(bytes: number): Promise<boolean> {
    if (this.#closed || this.#bytes >= MAX_BYTES) return Promise.resolve(false);
    let leave!: (numbered: boolean) => void;
    const outcome = new Promise<boolean>((resolve) => {
      leave = resolve;
    });
    const timer = this.clock.after(PATIENCE_MS, () => leave(false));
    const callOff = this.ordered.whenOrdered(() => leave(true));
    this.#seats.add(leave);
    this.#bytes += SEAT_BYTES + bytes;
    return outcome.finally(() => {
      timer.cancel();
      callOff();
      this.#seats.delete(leave);
      this.#bytes -= SEAT_BYTES + bytes;
    });
  }

  close(): void {
    this.#closed = true;
    for (const leave of this.#seats) leave(false);
  }
}
