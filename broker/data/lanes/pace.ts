import { Fifo } from '../../../wire/fifo.ts';
import { TICK_MS } from '../../heartbeat/timing-wheel.ts';

/** Holds a lane's publishers to a rate, with a second's worth to spare. Those who have to wait get equal shares. */
export class Pace {
  /** How many messages may be published now. It is negative while a transaction is being paid for. */
  #spare: number;
  readonly #waiting = new Fifo<(count: number) => void>();

  constructor(public perS: number) {
    this.#spare = perS;
  }

  /** Whether one more message may be published now. */
  take(): boolean {
    if (this.#spare < 1 || this.#waiting.length > 0) return false;
    this.#spare--;
    return true;
  }

  /** For the further messages of a transaction. Whoever comes next waits until they are paid for. */
  charge(count: number): void {
    this.#spare -= count;
  }

  /** `allow` is told how many messages its publisher may send then. */
  wait(allow: (count: number) => void): void {
    this.#waiting.push(allow);
  }

  /** The limit is gone. */
  release(): void {
    while (this.#waiting.length > 0) this.#waiting.shift()?.(0);
  }

  tick(): void {
    this.#spare = Math.min(this.perS, this.#spare + (this.perS * TICK_MS) / 1000);
    const share = Math.max(1, Math.floor(this.#spare / this.#waiting.length));
    for (; this.#spare >= share && this.#waiting.length > 0; this.#spare -= share) this.#waiting.shift()?.(share);
  }
}
