import { type Clock, oncePerTurn } from '../../../wire/clock.ts';
import { Fifo } from '../../../wire/fifo.ts';

/** Of each turn of the main thread's event loop, a lane gets no more than this. */
const SLICE_MS = 0.3;

export interface Taker {
  /** It is waiting for its turn. */
  queued: boolean;
  /** Works until about that time. True if there is more to do. */
  work(untilMs: number): boolean;
}

/** A lane's share of the main thread, which its connections use in turn. */
export class Turns {
  readonly #waiting = new Fifo<Taker>();
  #leftMs = SLICE_MS;
  #serving = false;
  readonly #renewSoon: () => void;

  constructor(private readonly clock: Clock) {
    this.#renewSoon = oncePerTurn(clock, () => {
      this.#leftMs = SLICE_MS;
      if (this.#waiting.length > 0) this.#serve();
    });
  }

  offer(taker: Taker): void {
    this.#enqueue(taker);
    if (!this.#serving && this.#leftMs > 0) this.#serve();
  }

  #enqueue(taker: Taker): void {
    if (!taker.queued) this.#waiting.push(taker);
    taker.queued = true;
  }

  #serve(): void {
    const untilMs = this.clock.nowMs() + this.#leftMs;
    this.#serving = true;
    while (this.#leftMs > 0 && this.#waiting.length > 0) {
      const taker = this.#waiting.shift() as Taker;
      taker.queued = false;
      if (taker.work(untilMs)) this.#enqueue(taker);
      this.#leftMs = untilMs - this.clock.nowMs();
    }
    this.#serving = false;
    this.#renewSoon();
  }
}
