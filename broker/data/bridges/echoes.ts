import { Fifo } from '../../../wire/fifo.ts';
import type { Line } from './line.ts';
import { digestOf } from './trail.ts';

/** How long an echo is waited for, in time that is spent connected and not behind a queue of other echoes. */
const PATIENCE_MS = 30_000;
const MAX_EXPECTED = 200_000;

export interface Expectation {
  key: string;
  sentAtMs: number;
  /** The remote keeps it for the next connection. */
  lasting: boolean;
  over: boolean;
}

/**
 * MQTT 3.1.1 gives a subscriber its own messages back, and has no place for a trail. So each message that goes out
 * cancels one equal message that comes in. Equal messages that were meant are left over, however many there are.
 */
export class Echoes {
  readonly #byKey = new Map<string, Set<Expectation>>();
  readonly #order = new Fifo<Expectation>();
  #nowMs = 0;
  /** Some brokers take the bridge bit and pay no heed to it. The first message of a connection shows which this is. */
  #remote: 'untried' | 'on-trial' | 'echoing' | 'silent' = 'silent';

  begin({ dialect }: Line, resumed: boolean): void {
    const known = dialect === 'plain' || this.#remote === 'echoing';
    this.#remote = dialect === 'v5' ? 'silent' : known ? 'echoing' : 'untried';
    this.#cancelAll(({ lasting }) => !(lasting && resumed && this.#remote === 'echoing'));
  }

  /** For a message that has just been sent. */
  expect(line: Line, topic: string, payload: Buffer, lasting: boolean): Expectation | undefined {
    if (this.#remote === 'silent') return undefined;
    if (this.#remote === 'untried') {
      this.#remote = 'on-trial';
      line.afterRoundTrip(() => line.afterRoundTrip(() => this.#acquit()));
    }
    const expectation = { key: keyOf(topic, payload), sentAtMs: this.#nowMs, lasting, over: false };
    this.#byKey.set(expectation.key, (this.#byKey.get(expectation.key) ?? new Set()).add(expectation));
    this.#order.push(expectation);
    if (this.#order.length > MAX_EXPECTED) this.cancel(this.#order.shift());
    return expectation;
  }

  /** The message may not have arrived. An echo that gets through is better than a message that is swallowed. */
  cancel(expectation: Expectation | undefined): void {
    if (!expectation || expectation.over) return;
    expectation.over = true;
    const equal = this.#byKey.get(expectation.key) as Set<Expectation>;
    equal.delete(expectation);
    if (equal.size === 0) this.#byKey.delete(expectation.key);
  }

  isEcho(topic: string, payload: Buffer): boolean {
    if (this.#byKey.size === 0) return false;
    const [expectation] = this.#byKey.get(keyOf(topic, payload)) ?? [];
    if (!expectation) return false;
    // Those that were sent later wait in the same queue.
    this.#nowMs = Math.min(this.#nowMs, expectation.sentAtMs + PATIENCE_MS / 2);
    this.#remote = 'echoing';
    this.cancel(expectation);
    return true;
  }

  /** So much time has been spent connected. */
  pass({ dialect }: Line, durationMs: number): void {
    this.#nowMs += durationMs;
    for (let first = this.#order.at(0); first; first = this.#order.at(0)) {
      if (!first.over && this.#nowMs - first.sentAtMs < PATIENCE_MS) return;
      if (!first.over && dialect === 'private' && this.#remote === 'echoing') this.#remote = 'untried';
      this.cancel(this.#order.shift());
    }
  }

  #acquit(): void {
    if (this.#remote !== 'on-trial') return;
    this.#remote = 'silent';
    this.#cancelAll(() => true);
  }

  #cancelAll(test: (expectation: Expectation) => boolean): void {
    for (const equal of this.#byKey.values()) for (const one of equal) if (test(one)) this.cancel(one);
  }
}

function keyOf(topic: string, payload: Buffer): string {
  return digestOf(payload) + digestOf(topic);
}
