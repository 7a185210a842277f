import { MAX_IN_FLIGHT } from '../../topics/extensions.ts';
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

  /** Whether the broker can send no more, and so no reply either. */
  get full(): boolean {
    return this.#held.size >= MAX_IN_FLIGHT;
  }

  /** Acknowledges a message that is not for the handler. So that these keep coming, no other is held for too long. */
  pass({ packetId }: Incoming): void {
    if (packetId === undefined) return;
    this.#arrivals++;
    this.#transport.acknowledge([packetId]);
    this.#releaseOverdue();
  }

  hold(message: Incoming): void {
    if (message.packetId === undefined) return;
    this.#held.set(message, ++this.#arrivals);
    this.#releaseOverdue();
  }

  acknowledge(message: Incoming): void {
    if (this.#held.delete(message)) this.#transport.acknowledge([message.packetId as number]);
  }

  /** Its sender gets a notice. */
  decline(message: Incoming, reasonCode: number): void {
    if (this.#held.delete(message)) this.#transport.decline(message.packetId as number, reasonCode);
  }

  #releaseOverdue(): void {
    for (const [message, arrival] of this.#held) {
      if (this.#arrivals - arrival < MAX_SPAN) return;
      this.acknowledge(message);
    }
  }
}
