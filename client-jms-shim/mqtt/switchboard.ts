import { Condition } from '../condition.ts';
import type { Target } from '../dial.ts';
import { ConnectionError, IllegalStateError, type SkerryError, TimeoutError } from '../errors.ts';
import type { Settings } from '../options.ts';
import { AddressBook } from './address-book.ts';
import { Line, type LineUser } from './line.ts';

const GAP = 'consumers that are not durable miss what was still waiting at the broker, and what is published meanwhile';
/** A broker answers SUBSCRIBE within this. */
const RESUBSCRIBE_MS = 5000;

/**
 * The lines of one connection: the lead, which carries its sends, and one for each consumer and login. The others
 * wait for the lead to find a broker, and the application hears of an outage once, however many lines it breaks.
 */
export class Switchboard {
  readonly addresses: AddressBook;
  readonly settings: Settings;
  readonly lead: Line;
  readonly #lines = new Set<Line>();
  readonly #down = new Set<Line>();
  /** The messages of the faults that have been reported in this outage. */
  readonly #reported = new Set<string>();
  readonly #changes = new Condition();
  #muted = false;

  constructor(targets: readonly Target[], settings: Settings, leader: LineUser) {
    this.addresses = new AddressBook(targets);
    this.settings = settings;
    this.lead = this.add(leader);
  }

  add(user: LineUser): Line {
    const line = new Line(this, user);
    this.#lines.add(line);
    return line;
  }

  /** Opens a line within `timeoutMs`, or closes it. `what` names its task in the error. */
  async open(line: Line, what: string, signal?: AbortSignal): Promise<void> {
    const { timeoutMs } = this.settings;
    let reason: unknown;
    const giveUp = (why: unknown): void => {
      reason = why;
      void line.close();
    };
    const abort = (): void => giveUp(signal?.reason);
    const timer = setTimeout(() => {
      const cause = line.lastFault;
      const fault = `${what} was not confirmed in ${timeoutMs} ms${cause ? ` (${cause.message})` : ''}`;
      giveUp(new TimeoutError(`${fault}: check the broker, or raise timeoutMs`, { cause }));
    }, timeoutMs);
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
    try {
      await line.open();
    } catch (error) {
      throw error instanceof IllegalStateError ? (reason ?? error) : error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }

  /** Waits a while for the consumers that would miss what is sent now. */
  async awaitConsumers(): Promise<void> {
    const areBack = (): boolean => this.#muted || [...this.#down].every((line) => line.persistent);
    await this.#changes.until(areBack, { timeoutMs: RESUBSCRIBE_MS });
  }

  /** The connection is closing, so there is no more to tell. */
  mute(): void {
    this.#muted = true;
    this.#changes.notify();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#lines].map((line) => line.close()));
  }

  async awaitTurn(line: Line, signal: AbortSignal): Promise<void> {
    await this.#changes.until(() => line === this.lead || !this.#down.has(this.lead), { signal });
  }

  lost(line: Line, { message, cause }: SkerryError): void {
    this.#down.add(line);
    if (this.#down.size > 1 || this.#muted) return;
    const error = new ConnectionError(`${message}: reconnecting; ${GAP}`, { cause });
    this.settings.onStatus({ type: 'disconnected', error });
    this.settings.onError(error);
  }

  report(fault: SkerryError): void {
    if (this.#muted || this.#reported.has(fault.message)) return;
    this.#reported.add(fault.message);
    this.settings.onError(fault);
  }

  connected(line: Line): void {
    if (!this.#down.delete(line)) return;
    this.#changes.notify();
    if (this.#down.size > 0 || this.#muted) return;
    this.#reported.clear();
    this.settings.onStatus({ type: 'reconnected' });
  }

  /** A line that has closed no longer prolongs an outage. */
  forget(line: Line): void {
    this.#lines.delete(line);
    this.connected(line);
  }
}
