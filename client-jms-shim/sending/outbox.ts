import { Condition } from '../condition.ts';
import { BufferFullError, SkerryError, TimeoutError, UnsupportedError } from '../errors.ts';
import type { Publication } from '../mqtt/publication.ts';
import type { Transport } from '../mqtt/transport.ts';
import type { Settings } from '../options.ts';

/** When messages leave, by the monotonic clock. */
export interface Departure {
  atMs: number;
  /** Only the time since this comes off a delay. With more, a message might be due before one that was sent earlier. */
  delaysFromMs: number;
}

/** A message, or a transaction of them, that is ready to leave. */
export interface Outgoing {
  /** For errors, as in "a message to plant/temp". */
  what: string;
  bytes: number;
  /** The name of a feature that it needs, and that only Skerry's brokers have. */
  extension: string | undefined;
  delayed: boolean;
  /** Its acknowledgement waits for a number in the sequence. */
  ordered: boolean;
  /** As it must leave at that moment. Undefined once it has expired. */
  publication(departure: Departure): Publication | undefined;
}

/** `unheard` is a message that nobody subscribes to. */
export type Outcome = 'taken' | 'unheard' | 'expired';

interface Send {
  outgoing: Outgoing;
  timer: NodeJS.Timeout;
  /** Whether it goes again if its connection is lost. */
  repeatable: boolean;
  resolve(outcome: Outcome): void;
  reject(error: SkerryError): void;
}

/** A connection's messages from `send` to their acknowledgement. They leave in order, and again after a reconnection. */
export class Outbox {
  readonly #settings: Settings;
  #transport: Transport | undefined;
  /** In the order of the calls, so those in flight come first. */
  readonly #sends = new Set<Send>();
  readonly #inFlight = new Set<Send>();
  /** Points past those in flight. A Set's iterator sees later additions, as long as it is never run to its end. */
  #waiting = this.#sends.values();
  #bytes = 0;
  #delayedInFlight = 0;
  /** By then the broker had begun the delay of each message that it has answered. */
  #delayedAnsweredAtMs = 0;
  readonly #releases = new Condition();
  #failure: SkerryError | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  send(outgoing: Outgoing): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      const { sendBufferBytes, timeoutMs } = this.#settings;
      if (this.#failure) throw this.#failure;
      // A message that is larger than the buffer may still travel alone.
      if (this.#bytes > 0 && this.#bytes + outgoing.bytes > sendBufferBytes) {
        const fault = `${outgoing.what} does not fit the send buffer of ${sendBufferBytes} bytes`;
        throw new BufferFullError(`${fault}: await the earlier sends, or raise sendBufferBytes`);
      }
      const timer = setTimeout(() => this.#timeOut(send), timeoutMs);
      const send: Send = { outgoing, timer, repeatable: true, resolve, reject };
      this.#bytes += outgoing.bytes;
      this.#sends.add(send);
      this.#fillWindow();
    });
  }

  attach(transport: Transport): void {
    this.#transport = transport;
    this.#waiting = this.#sends.values();
    this.#fillWindow();
  }

  detach(): void {
    this.#transport = undefined;
    for (const send of this.#inFlight) if (!send.repeatable) this.#settle(send, 'taken');
    this.#inFlight.clear();
    this.#delayedInFlight = 0;
  }

  /** Gives the remaining messages this long to be acknowledged, then fails them and all later ones. */
  async close(graceMs: number, error: SkerryError): Promise<void> {
    await this.#releases.until(() => this.#sends.size === 0, { timeoutMs: graceMs });
    this.#failure ??= error;
    for (const send of this.#sends) this.#settle(send, this.#failure);
    this.detach();
  }

  #fillWindow(): void {
    const transport = this.#transport;
    const atMs = performance.now();
    const departure = { atMs, delaysFromMs: this.#delayedInFlight > 0 ? atMs : this.#delayedAnsweredAtMs };
    while (transport && this.#inFlight.size < Math.min(transport.sendWindow, this.#sends.size)) {
      const send = this.#waiting.next().value as Send;
      const { extension } = send.outgoing;
      const publication = send.outgoing.publication(departure);
      if (extension && !transport.isSkerry) this.#settle(send, new UnsupportedError(extension));
      else if (publication) this.#publish(send, publication, transport);
      else this.#settle(send, 'expired');
    }
  }

  #publish(send: Send, publication: Publication, transport: Transport): void {
    // QoS 0 is at most once.
    send.repeatable = publication.qos > 0;
    this.#inFlight.add(send);
    if (send.outgoing.delayed) this.#delayedInFlight++;
    transport.publish(publication, (answer) => {
      if (transport !== this.#transport) return;
      this.#settle(send, answer);
      this.#fillWindow();
    });
  }

  #timeOut(send: Send): void {
    const fault = `${send.outgoing.what} was not acknowledged in ${this.#settings.timeoutMs} ms`;
    // Acknowledgements come in order, so an ordered message holds up those of all later ones.
    const [first] = this.#inFlight;
    const check = first?.outgoing.ordered ? 'ask "skerry ring" whether ordered topics wait' : 'check the broker';
    const error = new TimeoutError(`${fault}, and may or may not arrive: ${check}, or raise timeoutMs`);
    send.repeatable = false;
    // One that is in flight keeps its place in the broker's window until it is answered.
    if (this.#inFlight.has(send)) send.reject(error);
    else this.#settle(send, error);
  }

  #settle(send: Send, result: Outcome | SkerryError): void {
    clearTimeout(send.timer);
    if (this.#inFlight.delete(send) && send.outgoing.delayed) {
      this.#delayedInFlight--;
      this.#delayedAnsweredAtMs = performance.now();
    }
    this.#sends.delete(send);
    this.#bytes -= send.outgoing.bytes;
    if (result instanceof SkerryError) send.reject(result);
    else send.resolve(result);
    this.#releases.notify();
  }
}
