import { BufferFullError, type SkerryError, TimeoutError } from './errors.ts';
import type { Settings } from './options.ts';
import { bufferedBytes, type Publication } from './publication.ts';
import type { Transport } from './transport.ts';

interface Send {
  publication: Publication;
  timer: NodeJS.Timeout;
  timedOut: boolean;
  resolve(): void;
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
  #onEmpty: (() => void) | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  send(publication: Publication): Promise<void> {
    return new Promise((resolve, reject) => {
      const { sendBufferBytes, timeoutMs } = this.#settings;
      // A message that is larger than the buffer may still travel alone.
      if (this.#bytes > 0 && this.#bytes + bufferedBytes(publication) > sendBufferBytes) {
        const fault = `a message to ${publication.topic} does not fit the send buffer of ${sendBufferBytes} bytes`;
        throw new BufferFullError(`${fault}: await the earlier sends, or raise sendBufferBytes`);
      }
      const timer = setTimeout(() => this.#timeOut(send), timeoutMs);
      const send: Send = { publication, timer, timedOut: false, resolve, reject };
      this.#bytes += bufferedBytes(publication);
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
    for (const send of this.#inFlight) if (send.timedOut) this.#release(send);
    this.#inFlight.clear();
  }

  /** Gives the remaining messages this long to be acknowledged, then fails them. */
  async close(graceMs: number, error: SkerryError): Promise<void> {
    if (this.#bytes > 0) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, graceMs);
        this.#onEmpty = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
    this.detach();
    for (const send of this.#sends) {
      this.#release(send);
      send.reject(error);
    }
  }

  #fillWindow(): void {
    const transport = this.#transport;
    while (transport && this.#inFlight.size < Math.min(transport.sendWindow, this.#sends.size)) {
      const send = this.#waiting.next().value as Send;
      this.#inFlight.add(send);
      transport.publish(send.publication, (refusal) => {
        if (transport !== this.#transport) return;
        this.#inFlight.delete(send);
        this.#release(send);
        if (refusal) send.reject(refusal);
        else send.resolve();
        this.#fillWindow();
      });
    }
  }

  #timeOut(send: Send): void {
    send.timedOut = true;
    // One that is in flight keeps its place in the broker's window until it is answered.
    if (!this.#inFlight.has(send)) this.#release(send);
    const fault = `a message to ${send.publication.topic} was not acknowledged in ${this.#settings.timeoutMs} ms`;
    send.reject(new TimeoutError(`${fault}, and may or may not arrive: check the broker, or raise timeoutMs`));
  }

  #release(send: Send): void {
    clearTimeout(send.timer);
    this.#sends.delete(send);
    this.#bytes -= bufferedBytes(send.publication);
    if (this.#bytes === 0) this.#onEmpty?.();
  }
}
