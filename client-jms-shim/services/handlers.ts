import { Fifo } from '../../wire/fifo.ts';
import { Condition } from '../condition.ts';
import type { Context } from '../context.ts';
import { BufferFullError } from '../errors.ts';
import { listenerError } from '../listener-error.ts';
import { lifeMsOf } from '../message/decode.ts';
import { bufferedBytes, type Incoming } from '../mqtt/publication.ts';
import { QUOTA_EXCEEDED, UNSPECIFIED_ERROR } from '../reasons.ts';
import { keyOf, RecentKeys } from '../receiving/recent-keys.ts';
import type { Caller } from './caller.ts';
import { serviceMessageOf } from './service-message.ts';
import type { Terms } from './terms.ts';
import type { Window } from './window.ts';

interface Job {
  message: Incoming;
  window: Window;
  bytes: number;
  /** By the monotonic clock. */
  expiresAtMs: number;
}

/** Runs an instance's handler for each of its messages. The socket is always read, since answers come on it too. */
export class Handlers {
  /** How many messages have come. */
  arrivals = 0;
  readonly #terms: Terms;
  readonly #context: Context;
  readonly #caller: Caller;
  readonly #waiting = new Fifo<Job>();
  readonly #recent = new RecentKeys();
  readonly #returns = new Condition();
  #started = false;
  #running = 0;
  #bytes = 0;
  /** An instance that is too slow hovers at its limit, so that is said once until it has caught up. */
  #reportedFull = false;

  constructor(terms: Terms, context: Context, caller: Caller) {
    this.#terms = terms;
    this.#context = context;
    this.#caller = caller;
  }

  add(message: Incoming, window: Window): void {
    this.arrivals++;
    window.hold(message);
    const key = keyOf(message);
    const bytes = bufferedBytes(message);
    if (key !== undefined && this.#recent.has(key)) window.acknowledge(message);
    // A message that is larger than the buffer may still come alone.
    else if (this.#bytes > 0 && this.#bytes + bytes > this.#context.settings.unacknowledgedBytes) {
      this.#refuse(message, window);
    } else {
      if (key !== undefined) this.#recent.add(key);
      this.#bytes += bytes;
      this.#waiting.push({ message, window, bytes, expiresAtMs: performance.now() + lifeMsOf(message) });
      this.wake();
    }
  }

  /** Messages wait until this is called. */
  start(): void {
    this.#started = true;
    this.wake();
  }

  wake(): void {
    const { dispatcher } = this.#context;
    if (!this.#started) return;
    while (dispatcher.started && this.#running < this.#terms.concurrency && this.#waiting.length > 0) {
      const job = this.#waiting.shift() as Job;
      this.#running++;
      void dispatcher.run(this, this, () => this.#handle(job)).then(() => this.#finish(job));
    }
  }

  /** Resolves to false if handlers are still running after this long. */
  idle(timeoutMs: number): Promise<boolean> {
    return this.#returns.until(() => this.#running === 0, { timeoutMs });
  }

  /** Declines the messages that have not been started. */
  clear(): void {
    for (let job = this.#waiting.shift(); job; job = this.#waiting.shift()) {
      job.window.decline(job.message, UNSPECIFIED_ERROR);
    }
  }

  async #handle({ message, window, expiresAtMs }: Job): Promise<void> {
    if (expiresAtMs <= performance.now()) return void window.decline(message, UNSPECIFIED_ERROR);
    const { service, onMessage } = this.#terms;
    try {
      await onMessage(serviceMessageOf(message, this.#caller, () => window.acknowledge(message)));
      window.acknowledge(message);
    } catch (cause) {
      const told = window.decline(message, UNSPECIFIED_ERROR);
      const outcome = told ? 'so its message is rejected' : 'and its sender cannot be told';
      this.#context.settings.onError(listenerError(`the handler of ${service}`, cause, outcome));
    }
  }

  #finish({ bytes }: Job): void {
    this.#running--;
    this.#bytes -= bytes;
    this.#reportedFull &&= this.#bytes > 0;
    this.wake();
    this.#returns.notify();
  }

  #refuse(message: Incoming, window: Window): void {
    window.decline(message, QUOTA_EXCEEDED);
    if (this.#reportedFull) return;
    this.#reportedFull = true;
    const fault = `an instance of ${this.#terms.service} holds all the messages that it may, and rejects some`;
    this.#context.settings.onError(new BufferFullError(`${fault}: run more instances, or raise unacknowledgedBytes`));
  }
}
