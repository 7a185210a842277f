import type { Clock } from '../../../wire/clock.ts';
import type { Link } from '../../../wire/link/link.ts';
import { Redialer } from '../../../wire/link/redialer.ts';
import type { Dialer, Stream } from '../../../wire/net/network.ts';
import { call } from './calls.ts';
import type { Answer, Hello, Knock } from './messages.ts';

/** One for TCP, and one for TLS. */
const ROUND_TRIPS_PER_DIAL = 2;

interface CallerListener {
  opening(): Hello | Knock;
  answered(link: Link, answer: Answer, address: string): void;
  failed(reason: string): void;
}

/**
 * Calls the brokers of one cluster. All of a broker's addresses are dialled at once, so that a dead one delays nothing.
 * Only the first to connect is spoken on: of two calls that were both welcomed, each end might keep another.
 */
export class Caller {
  /** A broker goes by the first of its addresses. */
  readonly #brokerAt = new Map<string, string>();
  readonly #calls = new Map<string, { link: Link; passedOver: Set<string> }>();
  readonly #redialer: Redialer;

  constructor(
    private readonly clock: Clock,
    dialer: Dialer,
    private readonly listener: CallerListener,
  ) {
    this.#redialer = new Redialer(clock, dialer, {
      connected: (stream, address, tookMs) => this.#call(stream, address, tookMs),
      failed: (reason) => listener.failed(reason),
    });
  }

  /** Whether this broker has been spoken to, and has not answered yet. */
  awaits([broker = '']: readonly string[]): boolean {
    return this.#calls.has(broker);
  }

  /** May be called at any rate. */
  dial(addresses: readonly string[], chosen = addresses): void {
    if (this.awaits(addresses)) return;
    for (const address of chosen) {
      this.#brokerAt.set(address, addresses[0] as string);
      this.#redialer.dial(address);
    }
  }

  hurry(): void {
    this.#redialer.hurry();
  }

  cancel(): void {
    const calls = [...this.#calls.values()];
    this.#redialer.cancel();
    this.#brokerAt.clear();
    this.#calls.clear();
    for (const { link } of calls) link.destroy('it is no longer needed');
  }

  #call(stream: Stream, address: string, tookMs: number): void {
    const broker = this.#brokerAt.get(address) as string;
    const underWay = this.#calls.get(broker);
    if (underWay) {
      underWay.passedOver.add(address);
      stream.destroy();
      return;
    }
    const passedOver = new Set<string>();
    const link = call(this.clock, stream, this.listener.opening(), (answer) => {
      if (!this.#calls.delete(broker)) return;
      // A private address of another site may well be a broker's here, which is quick to answer.
      if (typeof answer === 'string' || answer.type === 'elsewhere')
        for (const other of passedOver) this.#dialNow(other);
      if (typeof answer === 'string') this.listener.failed(answer);
      else this.listener.answered(link, answer, address);
    });
    // Until the call ends no other address is dialled, so a path that dies now must not be taken for a long one.
    link.expectRoundTrip(tookMs / ROUND_TRIPS_PER_DIAL);
    this.#calls.set(broker, { link, passedOver });
  }

  #dialNow(address: string): void {
    this.#redialer.hurry(address);
    this.#redialer.dial(address);
  }
}
