import type { Message, Qos } from '../../message.ts';
import { BrokerAliases } from './aliases.ts';
import { goesUnchanged, type Head, publishBytes, writePublishHead } from './hot-packets.ts';
import type { LineTerms } from './line.ts';
import type { LineContext } from './socket-line.ts';
import type { SocketWriter } from './socket-writer.ts';

/** With this much unsent QoS 0 is dropped, unless a lane has a lower limit. */
export const MAX_BACKLOG_BYTES = 32 * 2 ** 20;

/** Writes one client's PUBLISH packets, within the terms of its connection. */
export class Sender {
  readonly #head: Head;
  readonly #aliases: BrokerAliases | undefined;
  readonly #maxPacketBytes: number;

  constructor(
    private readonly context: LineContext,
    private readonly writer: SocketWriter,
    { version, maxAliases, maxPacketBytes }: LineTerms,
    private readonly maxBacklogBytes: number,
  ) {
    this.#head = { version, qos: 0, packetId: 0, duplicate: false, alias: 0, nameless: false, expiryS: undefined };
    this.#aliases = maxAliases > 0 ? new BrokerAliases(maxAliases) : undefined;
    this.#maxPacketBytes = maxPacketBytes;
  }

  /** False if the message was dropped. */
  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean {
    const { calendar, counters } = this.context;
    const head = this.#head;
    head.qos = qos;
    head.packetId = packetId;
    head.duplicate = duplicate;
    head.expiryS = message.expiresAtMs > 0 ? secondsLeft(message.expiresAtMs - calendar.nowMs) : undefined;
    if (this.#aliases) this.#chooseAlias(this.#aliases, message);
    if (this.#isTooLarge(message) || (qos === 0 && this.writer.backlogBytes > this.maxBacklogBytes)) {
      counters.dropped++;
      return false;
    }
    if (head.alias > 0 && !head.nameless) this.#aliases?.give(message.topic);
    const unchanged = goesUnchanged(message, head);
    if (!unchanged) writePublishHead(this.writer.now, message, head);
    this.writer.pass(message.buffer, unchanged ? message.packetStart : message.payloadStart, message.end);
    counters.delivered++;
    return true;
  }

  /** An alias is never what makes a packet too large. */
  #chooseAlias(aliases: BrokerAliases, message: Message): void {
    const head = this.#head;
    const known = aliases.of(message.topic);
    head.alias = known || aliases.free;
    head.nameless = known > 0;
    if (this.#isTooLarge(message)) Object.assign(head, { alias: 0, nameless: false });
  }

  /** [MQTT-3.1.2-25] */
  #isTooLarge(message: Message): boolean {
    const most = this.#maxPacketBytes;
    return most !== Number.POSITIVE_INFINITY && publishBytes(message, this.#head) > most;
  }
}

/** Whether a `Sender` would send it, also without an alias. */
export function isSmallEnough(message: Message, qos: Qos, { version, maxPacketBytes }: LineTerms): boolean {
  if (maxPacketBytes === Number.POSITIVE_INFINITY) return true;
  const expiryS = message.expiresAtMs > 0 ? 0 : undefined;
  const head = { version, qos, packetId: 0, duplicate: false, alias: 0, nameless: false, expiryS };
  return publishBytes(message, head) <= maxPacketBytes;
}

/** As a Message Expiry Interval. */
export function secondsLeft(leftMs: number): number {
  return Math.min(Math.max(0, Math.round(leftMs / 1000)), 2 ** 32 - 1);
}
