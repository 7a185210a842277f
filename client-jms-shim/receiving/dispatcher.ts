import { AsyncLocalStorage } from 'node:async_hooks';
import { Condition } from '../condition.ts';

/** One call of a listener, and the consumer and session that it belongs to. */
interface Call {
  consumer: object;
  session: object;
  running: boolean;
}

/** Tells whether code was started by a listener, however many awaits ago. */
const currentCall = new AsyncLocalStorage<Call>();

/** Runs a connection's listeners, one at a time in each session, and knows which are running. */
export class Dispatcher {
  /** Whether consumers give out messages. */
  started = true;
  readonly #timeoutMs: number;
  readonly #calls = new Set<Call>();
  readonly #returns = new Condition();
  /** For each session, the end of the last call that is running or waiting. */
  readonly #lastTurns = new WeakMap<object, Promise<unknown>>();

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** `job` must not reject. */
  inTurn<T>(consumer: object, session: object, job: () => Promise<T>): Promise<T> {
    const turn = Promise.resolve(this.#lastTurns.get(session)).then(() => this.run(consumer, session, job));
    this.#lastTurns.set(session, turn);
    return turn;
  }

  /** Out of turn. `job` must not reject. */
  async run<T>(consumer: object, session: object, job: () => Promise<T>): Promise<T> {
    const call = { consumer, session, running: true };
    this.#calls.add(call);
    const result = await currentCall.run(call, job);
    call.running = false;
    this.#calls.delete(call);
    this.#returns.notify();
    return result;
  }

  /** Waits, for a limited time, until no listener runs: of this consumer or session, or of the whole connection. */
  async idle(owner?: object): Promise<void> {
    await this.#returns.until(() => !this.#isBusy(owner), { timeoutMs: this.#timeoutMs });
  }

  /** For work that begins with `idle(owner)`. A listener does not wait for that, since it might wait for itself. */
  async unlessDeadlocked(work: Promise<void>, owner?: object): Promise<void> {
    if (!(currentCall.getStore()?.running && this.#isBusy(owner))) await work;
  }

  #isBusy(owner: object | undefined): boolean {
    return [...this.#calls].some(({ consumer, session }) => !owner || owner === consumer || owner === session);
  }
}
