import type { IPublishPacket } from 'mqtt-packet';
import { MalformedError } from '../../../wire/bytes.ts';
import { Fifo } from '../../../wire/fifo.ts';
import { EVERYTHING } from '../../access/client-permit.ts';
import type { Message } from '../../message.ts';
import { Violation } from '../mqtt/codes.ts';
import { mayPublish } from '../rights.ts';
import type { Line } from './line.ts';
import { isPublishable } from './mapping.ts';
import { messageOf } from './packets.ts';
import type { Parts } from './parts.ts';
import { MAX_TRAIL, readTrail, TRAIL } from './trail.ts';

const MAX_WAITING_BYTES = 32 * 2 ** 20;
/** What a message costs in memory beyond its bytes. */
const ARRIVAL_BYTES = 256;
const REFUSED_MS = 1000;

interface Arrival {
  /** Undefined for one that is only to be acknowledged. */
  message: Message | undefined;
  remoteTopic: string;
  /** Undefined at QoS 0. */
  packetId: number | undefined;
}

/**
 * Publishes what one connection brings. A message is acknowledged once it is synced, and those that find no room wait
 * unacknowledged, which holds the remote back. Reading never stops: room may come only from the answers to what goes out.
 */
export class Inflow {
  problem: string | undefined;
  /** The remote's identity, if it is a Skerry broker. */
  broker: string | undefined;
  /** The network time since which messages may have waited at the remote. */
  behindSince = 0;
  retainedAtMs: number;
  /** The last connection broke off its replay, so until then the rest of that comes as well as the new one. */
  repeatsUntilMs = 0;
  /** Published, and waiting for the disk. */
  unsynced = 0;
  readonly #waiting = new Fifo<Arrival>();
  #waitingBytes = 0;
  /** A remote that sends without a limit has been ignored from some message on. */
  #overrun = false;
  #retryAtMs = 0;

  constructor(
    private readonly parts: Parts,
    private readonly line: () => Line,
  ) {
    this.retainedAtMs = parts.context.wheel.nowMs;
  }

  /** The remote must send the rest again, which it does only on a new connection. */
  get needsResend(): boolean {
    return this.#overrun && this.#waiting.length === 0 && this.unsynced === 0;
  }

  /** The remote keeps all that comes from now on. */
  halt(): void {
    this.#overrun = true;
  }

  take(packet: IPublishPacket): void {
    const { counters } = this.parts.context;
    const full = this.#waitingBytes >= MAX_WAITING_BYTES;
    if (packet.qos === 0 && (full || this.#overrun)) counters.dropped++;
    else if (full) this.#overrun = true;
    if (full || this.#overrun) return;
    const message = this.#admit(packet);
    this.#waiting.push({
      message,
      remoteTopic: packet.topic,
      packetId: packet.qos === 1 ? packet.messageId : undefined,
    });
    this.#waitingBytes += ARRIVAL_BYTES + (message?.bytes ?? 0);
    if (this.#waiting.length === 1) this.flow();
  }

  flow(): void {
    const { counters, store, wheel } = this.parts.context;
    const { crossings, data } = this.parts;
    if (wheel.nowMs < this.#retryAtMs) return;
    for (let next = this.#waiting.at(0); next && !store.congested; next = this.#waiting.at(0)) {
      const { message, remoteTopic, packetId } = next;
      const outcome = message && data.distributor.publish(message, undefined);
      if (outcome === 'deferred') return;
      if (outcome === 'refused' && packetId !== undefined) {
        this.problem = 'this broker has no room for what comes in, so that waits at the remote';
        this.#retryAtMs = wheel.nowMs + REFUSED_MS;
        return;
      }
      this.problem = undefined;
      this.#waiting.shift();
      this.#waitingBytes -= ARRIVAL_BYTES + (message?.bytes ?? 0);
      if (packetId !== undefined) this.#acknowledge(packetId);
      if (!message || outcome === 'refused') continue;
      counters.bridgedIn++;
      if (message.retain) crossings.received(remoteTopic, message.payload);
      // Even if nobody here subscribes, or the remote might be given an older one for it.
      if (message.stamp > 0) data.retained.noteLive(message);
    }
  }

  #acknowledge(packetId: number): void {
    const { remote } = this.line();
    this.unsynced++;
    this.parts.context.store.afterCommit(() => {
      this.unsynced--;
      remote.acknowledge(packetId);
    });
  }

  /** Undefined if it is not to be published. */
  #admit(packet: IPublishPacket): Message | undefined {
    const { address, context, crossings, data, echoes, giveUp, mapping, spans } = this.parts;
    const { dialect } = this.line();
    const { topic: remoteTopic, retain, qos, dup, properties } = packet;
    const payload = packet.payload as Buffer;
    const trail = readTrail(properties?.userProperties?.[TRAIL], remoteTopic, payload);
    if (retain) this.retainedAtMs = context.wheel.nowMs;
    const repeated = dialect === 'plain' || dup || context.wheel.nowMs < this.repeatsUntilMs;
    if (retain && (crossings.isReplay(remoteTopic, payload) || (repeated && crossings.mayHave(remoteTopic, payload)))) {
      return undefined;
    }
    const mayEcho = dialect === 'private' || (dialect === 'plain' && !retain);
    const looped = trail.length >= MAX_TRAIL || trail.some((name) => data.routing.site.knows(name));
    if (looped || (mayEcho && echoes.isEcho(remoteTopic, payload))) {
      context.counters.looped++;
      return undefined;
    }
    const topic = mapping.inward(remoteTopic);
    if (topic === undefined) return undefined;
    if (spans.bringsIn(address, remoteTopic, Math.min(qos, 1), this.behindSince)) {
      if (retain) crossings.received(remoteTopic, payload);
      return undefined;
    }
    if (mapping.isOvergrown(topic)) return void giveUp(topic, 'its topic grows in a loop; narrow the filters');
    if (!isPublishable(topic) || !mayPublish(EVERYTHING, topic))
      return void giveUp(topic, 'its topic is not allowed here');
    if (payload.length > context.limits.maxPacketBytes) return void giveUp(topic, 'it is past --max-packet-bytes');
    try {
      return messageOf(context, packet, topic, [...trail, address.remote, ...(this.broker ? [this.broker] : [])]);
    } catch (error) {
      if (!(error instanceof MalformedError || error instanceof Violation)) throw error;
      return void giveUp(topic, error.message);
    }
  }
}
