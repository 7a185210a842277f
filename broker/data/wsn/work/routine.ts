import { jitteredBackoffMs } from '../../../../wire/backoff.ts';
import type { Clock, Timer } from '../../../../wire/clock.ts';
import { SetupError } from '../../../../wire/errors.ts';
import type { Turns } from './turns.ts';

const FIRST_RETRY_MS = 200;
const LAST_RETRY_MS = 30_000;

interface Duty {
  /** False if there was nothing to do. If it rejects, it is called again after a pause. */
  step(signal: AbortSignal): Promise<boolean>;
  failed(reason: string): void;
}

/** Takes one step after another while there is something to do, and backs off when one fails. */
export class Routine {
  readonly #cancelling = new AbortController();
  #state: 'new' | 'on' | 'off' = 'new';
  #due = false;
  #running: Promise<void> | undefined;
  #retry: Timer | undefined;
  #retries = 0;

  constructor(
    private readonly clock: Clock,
    private readonly turns: Turns,
    private readonly duty: Duty,
  ) {}

  start(): void {
    if (this.#state === 'new') this.#state = 'on';
    this.wake();
  }

  /** There may be something to do. A pause after a failure is sat out. */
  wake(): void {
    this.#due = true;
    if (this.#state === 'on' && !this.#retry) this.#running ??= this.#run();
  }

  /** The same, but there is reason to hope that the failure is over. */
  hurry(): void {
    this.#retry?.cancel();
    this.#retry = undefined;
    this.wake();
  }

  /** The next failure is a first one again. */
  succeeded(): void {
    this.#retries = 0;
  }

  /** Resolves once the step in progress is over. */
  async stop(): Promise<void> {
    this.#state = 'off';
    this.#retry?.cancel();
    await this.#running;
  }

  /** Breaks that step off too. */
  cancel(): void {
    this.stop();
    this.#cancelling.abort();
  }

  async #run(): Promise<void> {
    try {
      while (this.#due) {
        await this.turns.take();
        this.#due = false;
        if (this.#state === 'on' && (await this.duty.step(this.#cancelling.signal))) this.#due = true;
      }
    } catch (error) {
      if (this.#state === 'on') this.#backOff(error as Error);
    } finally {
      this.#running = undefined;
    }
  }

  #backOff(error: Error): void {
    // The database cannot be read, which ends the broker.
    if (error instanceof SetupError) throw error;
    const pauseMs = jitteredBackoffMs(this.#retries++, FIRST_RETRY_MS, LAST_RETRY_MS);
    this.#retry = this.clock.after(pauseMs, () => this.hurry());
    this.duty.failed(error.message);
  }
}
