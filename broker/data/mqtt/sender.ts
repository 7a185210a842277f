import type { Context } from '../../context.ts';
import type { Message, Qos } from '../../message.ts';
import { BrokerAliases } from './aliases.ts';
import type { Terms } from './handshake.ts';
import { goesUnchanged, type Head, publishBytes, writePublishHead } from './hot-packets.ts';
import type { SocketWriter } from './socket-writer.ts';

/** With this much unsent, QoS 0 is dropped. */
export const MAX_BACKLOG_BYTES = 32 * 2 ** 20;

/** Writes one client's PUBLISH packets, within the terms of its connection. */
export class Sender {
  readonly #head: Head;
  readonly #aliases: BrokerAliases | undefined;
  readonly maxPacketBytes: number;

  constructor(
    private readonly context: Context,
    private readonly writer: SocketWriter,
    { version, maxAliases, maxPacketBytes }: Terms,
  ) {
    this.#head = { version, qos: 0, packetId: 0, duplicate: false, alias: 0, nameless: false, expiryS: undefined };
    this.#aliases = maxAliases > 0 ? new BrokerAliases(maxAliases) : undefined;
    this.maxPacketBytes = maxPacketBytes;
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
    if (this.#isTooLarge(message) || (qos === 0 && this.writer.backlogBytes > MAX_BACKLOG_BYTES)) {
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
    return this.maxPacketBytes !== Number.POSITIVE_INFINITY && publishBytes(message, this.#head) > this.maxPacketBytes;
  }
}

export function secondsLeft(leftMs: number): number {
  return Math.min(Math.max(0, Math.round(leftMs / 1000)), 2 ** 32 - 1);
}
