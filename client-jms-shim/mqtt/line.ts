import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../../wire/ignore.ts';
import { backoffMs, LONGEST_RETRY_MS } from '../backoff.ts';
import { CertificateError, ConnectionError, IllegalStateError, RefusedError, type SkerryError } from '../errors.ts';
import { refusesForNow, refusesLogin } from '../reasons.ts';
import type { Switchboard } from './switchboard.ts';
import { type Farewell, type Greeting, Transport } from './transport.ts';

/** How long an address is waited for at first, while there are others to try. */
const FIRST_PATIENCE_MS = 2000;
/** More would have the broker count this host as one that guesses passwords. */
const MAX_REFUSED_LOGINS = 3;

/** What a line is for. */
export interface LineUser {
  readonly greeting: Greeting;
  /** `open` gives up at any refusal, even at one that asks for patience. */
  readonly impatient?: boolean;
  /** Sets up a new transport. If that rejects while the transport lasts, the line ends. */
  attach(transport: Transport): Promise<void>;
  /** The transport is gone. An error that this returns ends the line. */
  detach?(transport: Transport): SkerryError | undefined;
  /** The line had been open, and has ended for good. */
  fail?(error: SkerryError): void;
  farewell?(): Farewell;
}

/** Throws to give up. `round` counts from 0, and `last` is the last address of that round. */
type OnFault = (fault: SkerryError, attempt: { round: number; last: boolean }) => void;

/** An MQTT connection that is made again whenever it is lost, at any of the known brokers, until it is closed. */
export class Line {
  /** Whether the broker keeps this line's messages while it is away. */
  readonly persistent: boolean;
  /** Why the last attempt failed. */
  lastFault: SkerryError | undefined;
  readonly #board: Switchboard;
  readonly #user: LineUser;
  readonly #stop = new AbortController();
  #transport: Transport | undefined;
  #retries = 0;

  constructor(board: Switchboard, user: LineUser) {
    this.persistent = user.greeting.persistent === true;
    this.#board = board;
    this.#user = user;
  }

  /** For a connection's first line. Each address is tried briefly, and then, in case it is only slow, in full. */
  async openFirst(): Promise<void> {
    const { addresses } = this.#board;
    await this.#open((fault, { round, last }) => {
      const exhausted = last && (round > 0 || addresses.targets.length === 1);
      if (exhausted || isRefusedLogin(fault)) throw this.lastFault;
    }, Infinity);
  }

  /** Keeps trying for as long as the faults may pass. */
  async open(): Promise<void> {
    await this.#open((fault) => {
      if (fault instanceof RefusedError && (this.#user.impatient || !refusesForNow(fault.reasonCode))) throw fault;
    });
  }

  async close(): Promise<void> {
    this.#stop.abort(
      new IllegalStateError('the consumer or login, its session or the connection has closed: create another'),
    );
    await this.#transport?.close(this.#user.farewell?.());
    this.#board.forget(this);
  }

  async #open(onFault: OnFault, patienceGrowth?: number): Promise<void> {
    try {
      void this.#stayConnected(await this.#establish(onFault, patienceGrowth));
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async #stayConnected(first: Transport): Promise<void> {
    const { signal } = this.#stop;
    try {
      for (let transport = first; ; transport = await this.#reestablish()) {
        this.#board.connected(this);
        const connectedAtMs = performance.now();
        const error = await transport.ended;
        this.#detach(transport);
        this.#board.lost(this, error);
        // A broker that accepts and then drops each connection is not dialled in a tight loop.
        if (performance.now() - connectedAtMs > LONGEST_RETRY_MS) this.#retries = 0;
        await this.#backOff();
      }
    } catch (error) {
      if (!signal.aborted) this.#user.fail?.(error as SkerryError);
    }
  }

  #reestablish(): Promise<Transport> {
    let refusedLogins = 0;
    return this.#establish((fault) => {
      if (isVerdict(fault)) this.#board.report(fault);
      if (isRefusedLogin(fault) && ++refusedLogins === MAX_REFUSED_LOGINS) throw fault;
    });
  }

  /**
   * Tries one address at a time, since two connections with one client id would take each other over. With each round,
   * the time that an address is given grows by a factor.
   */
  async #establish(onFault: OnFault, patienceGrowth = 2): Promise<Transport> {
    const { addresses, settings } = this.#board;
    const { signal } = this.#stop;
    this.lastFault = undefined;
    for (let round = 0; ; round++) {
      await this.#board.awaitTurn(this, signal);
      const { targets } = addresses;
      const patienceMs = targets.length > 1 ? FIRST_PATIENCE_MS * patienceGrowth ** round : Infinity;
      const timing = { connectTimeoutMs: Math.min(patienceMs, settings.timeoutMs), keepAliveS: settings.keepAliveS };
      for (const target of targets) {
        signal.throwIfAborted();
        const transport = new Transport(target, this.#user.greeting, timing);
        const fault = await this.#try(transport);
        signal.throwIfAborted();
        if (!fault) return transport;
        if (isVerdict(fault) || !isVerdict(this.lastFault)) this.lastFault = fault;
        onFault(fault, { round, last: target === targets.at(-1) });
      }
      await this.#backOff();
    }
  }

  /** Returns a fault that another attempt may mend, and throws any other. */
  async #try(transport: Transport): Promise<SkerryError | undefined> {
    this.#transport = transport;
    try {
      await transport.opened;
    } catch (fault) {
      return fault as SkerryError;
    }
    this.#stop.signal.throwIfAborted();
    this.#board.addresses.reached(transport.target);
    try {
      await this.#user.attach(transport);
      return undefined;
    } catch (error) {
      if (error instanceof ConnectionError) {
        this.#detach(transport);
        return error;
      }
      // A session that was begun for nothing would never expire.
      if (!transport.sessionPresent) await transport.close({ sessionExpiryInterval: 0 });
      throw error;
    }
  }

  async #backOff(): Promise<void> {
    await sleep(backoffMs(this.#retries++), undefined, { signal: this.#stop.signal }).catch(ignore);
  }

  #detach(transport: Transport): void {
    const final = this.#user.detach?.(transport);
    this.#stop.signal.throwIfAborted();
    if (final) throw final;
  }
}

/** Whether the other end has said no, which tells more than its silence. */
function isVerdict(fault: SkerryError | undefined): boolean {
  return fault instanceof RefusedError || fault instanceof CertificateError;
}

function isRefusedLogin(fault: SkerryError): boolean {
  return fault instanceof RefusedError && refusesLogin(fault.reasonCode);
}
