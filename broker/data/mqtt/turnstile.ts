import { type Clock, oncePerTurn } from '../../../wire/clock.ts';
import { Fifo } from '../../../wire/fifo.ts';

const PER_TURN = 64;

/** Lets only so many clients come or go in one turn of the event loop, so that a crowd cannot silence the heartbeats. */
export class Turnstile {
  readonly #waiting = new Fifo<() => void>();
  #passed = 0;
  readonly #turnSoon: () => void;

  constructor(clock: Clock) {
    this.#turnSoon = oncePerTurn(clock, () => {
      this.#passed = 0;
      while (this.#passed < PER_TURN && this.#waiting.length > 0) this.#admit(this.#waiting.shift() as () => void);
    });
  }

  pass(action: () => void): void {
    if (this.#passed < PER_TURN && this.#waiting.length === 0) this.#admit(action);
    else this.#waiting.push(action);
  }

  #admit(action: () => void): void {
    this.#passed++;
    this.#turnSoon();
    action();
  }
}
