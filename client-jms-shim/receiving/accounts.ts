import { Header } from '../../topics/extensions.ts';
import { numericHeader } from '../message/decode.ts';
import type { Incoming } from '../mqtt/publication.ts';
import type { Transport } from '../mqtt/transport.ts';
import { Delivery } from './delivery.ts';
import { keyOf, RecentKeys } from './recent-keys.ts';

const LAZY_MS = 50;
/** Lazy acknowledgements leave when they fill this part of the window, so that the broker never has to wait. */
const LAZY_SHARE = 1 / 4;

/**
 * What a consumer owes its broker, across reconnections. A message that comes again is matched with its first copy, so
 * the application sees it once, and its acknowledgement goes out under the packet id that the broker now waits for.
 */
export class Accounts {
  readonly #dupsOk: boolean;
  readonly #window: number;
  readonly #onWritten: () => void;
  #transport: Transport | undefined;
  /** Those whose PUBACK the broker's session waits for. */
  readonly #byPacketId = new Map<number, Delivery>();
  /** Those that the consumer has, and has not acknowledged. */
  readonly #byKey = new Map<string, Delivery>();
  readonly #recent = new RecentKeys();
  /** The packet ids of the acknowledgements that are about to be written. */
  #due: number[] = [];
  #lazyTimer: NodeJS.Timeout | undefined;
  #arrivals = 0;

  constructor(dupsOk: boolean, window: number, onWritten: () => void) {
    this.#dupsOk = dupsOk;
    this.#window = window;
    this.#onWritten = onWritten;
  }

  /** Whether an acknowledgement waits for the broker to send its message again. */
  get inArrears(): boolean {
    return [...this.#byPacketId.values()].some(({ acknowledged }) => acknowledged);
  }

  /** How often each unacknowledged message was given out beyond what the broker knows, as `Extension.given` has it. */
  get given(): string {
    return [...this.#byPacketId]
      .map(([packetId, { count, sent }]) => [packetId, count - (sent?.count ?? 0)] as const)
      .filter(([, times]) => times > 0)
      .map((pair) => pair.join('='))
      .join(',');
  }

  attach(transport: Transport): void {
    this.#transport = transport;
    if (!transport.sessionPresent) this.#byPacketId.clear();
  }

  detach(): void {
    this.#transport = undefined;
    this.flush();
  }

  /** Whether it came at QoS 1 on a connection that is gone, and has not come again. */
  isStranded({ sent }: Delivery): boolean {
    return sent !== undefined && sent.transport !== this.#transport;
  }

  /** Undefined for a copy of a message that the consumer has, or has had. */
  admit(incoming: Incoming): Delivery | undefined {
    const key = this.#keyOf(incoming);
    const earlier = this.#resentFrom(incoming) ?? (key === undefined ? undefined : this.#byKey.get(key));
    if (earlier && this.isStranded(earlier)) {
      this.#record(earlier, incoming);
      if (earlier.acknowledged) this.#write(earlier);
      return undefined;
    }
    const delivery = new Delivery(incoming, ++this.#arrivals);
    this.#record(delivery, incoming);
    if (earlier || (key !== undefined && this.#recent.has(key))) {
      delivery.acknowledged = true;
      this.#write(delivery);
      return undefined;
    }
    if (key !== undefined) this.#byKey.set(key, delivery);
    return delivery;
  }

  acknowledge(delivery: Delivery): void {
    const key = this.#keyOf(delivery.publication);
    if (key !== undefined && this.#byKey.delete(key)) this.#recent.add(key);
    delivery.acknowledged = true;
    this.#write(delivery);
  }

  /** The consumer lets go of a message unacknowledged. If it comes again, it is a new one. */
  forget({ publication }: Delivery): void {
    const key = this.#keyOf(publication);
    if (key !== undefined) this.#byKey.delete(key);
  }

  flush(): void {
    clearTimeout(this.#lazyTimer);
    this.#lazyTimer = undefined;
    const due = this.#due;
    this.#due = [];
    if (due.length === 0 || !this.#transport?.acknowledge(due)) return;
    for (const packetId of due) this.#byPacketId.delete(packetId);
    this.#onWritten();
  }

  #keyOf(incoming: Incoming): string | undefined {
    return this.#dupsOk ? undefined : keyOf(incoming);
  }

  /** Another consumer may have had the session meanwhile, so a packet id alone proves nothing. */
  #resentFrom({ resent, packetId, topic, payload }: Incoming): Delivery | undefined {
    const earlier = resent && packetId !== undefined ? this.#byPacketId.get(packetId) : undefined;
    return earlier?.publication.topic === topic && earlier.publication.payload.equals(payload) ? earlier : undefined;
  }

  #record(delivery: Delivery, incoming: Incoming): void {
    const transport = this.#transport;
    const { packetId, resent } = incoming;
    if (!transport || packetId === undefined) return;
    const attempt = numericHeader(incoming, Header.deliveryCount) || (resent && !transport.isSkerry ? 2 : 1);
    if (delivery.sent && this.#byPacketId.get(delivery.sent.packetId) === delivery) {
      this.#byPacketId.delete(delivery.sent.packetId);
    }
    delivery.sent = { transport, packetId, count: attempt - 1 };
    // The broker counts a lost connection against all that it had sent, but this consumer knows what it has given out.
    if (delivery.publication === incoming) delivery.count = attempt - 1;
    this.#byPacketId.set(packetId, delivery);
  }

  #write(delivery: Delivery): void {
    if (!delivery.sent || this.isStranded(delivery)) return;
    const due = this.#due.push(delivery.sent.packetId);
    // A microtask gathers a session's whole batch into one write, and still runs before the application goes on.
    if (due === (this.#dupsOk ? Math.ceil(this.#window * LAZY_SHARE) : 1)) queueMicrotask(() => this.flush());
    else if (this.#dupsOk) this.#lazyTimer ??= setTimeout(() => this.flush(), LAZY_MS);
  }
}
