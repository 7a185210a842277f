import type { Incoming } from '../mqtt/publication.ts';
import type { Transport } from '../mqtt/transport.ts';

/** A broker sends nothing that is 8,192 messages behind an unacknowledged one. */
const MAX_SPAN = 8000;

/** The messages that one connection of a login has not acknowledged. */
export class Window {
  readonly #transport: Transport;
  /** In the order of arrival, each with the count of arrivals up to it. */
  readonly #held = new Map<Incoming, number>();
  #arrivals = 0;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Acknowledges a message that is not for the handler. Those have a queue of their own at the broker. */
  pass({ packetId }: Incoming): void {
    if (packetId !== undefined) this.#transport.acknowledge([packetId]);
  }

  /** None is held for so long that one slow handler would stop all the others. */
  hold(message: Incoming): void {
    if (message.packetId === undefined) return;
    this.#held.set(message, ++this.#arrivals);
    this.#releaseOverdue();
  }

  acknowledge(message: Incoming): void {
    if (!this.#held.delete(message)) return;
    this.#transport.gather();
    this.#transport.acknowledge([message.packetId as number]);
  }

  /** Its sender gets a notice. False if it is not held: it has been acknowledged, or has QoS 0. */
  decline(message: Incoming, reasonCode: number): boolean {
    if (!this.#held.delete(message)) return false;
    this.#transport.decline(message.packetId as number, reasonCode);
    return true;
  }

  #releaseOverdue(): void {
    for (const [message, arrival] of this.#held) {
      if (this.#arrivals - arrival < MAX_SPAN) return;
      this.acknowledge(message);
    }
  }
}
