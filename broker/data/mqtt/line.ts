import type { Packet } from 'mqtt-packet';
import type { ByteWriter } from '../../../wire/bytes.ts';
import type { Message, Qos } from '../../message.ts';
import type { Version } from './codes.ts';
import type { Instructions } from './instructions.ts';

// A connection has two halves. Its line reads and writes packets, in a lane's thread or else here. The other half acts
// on them, beside the sessions.

/** What a line needs to know of its client. */
export interface LineTerms {
  version: Version;
  keepAliveS: number;
  maxAliases: number;
  /** Of those that the client takes. */
  maxPacketBytes: number;
}

export interface LineLimits {
  /** Of those that the client sends. */
  maxPacketBytes: number;
  /** With this much unsent, QoS 0 is dropped. */
  maxBacklogBytes: number;
}

export interface PacketHandler {
  /** Comes before each run of packets. */
  heard(): void;
  /** False if the line has been paused instead, and is to offer the message again. */
  publish(message: Message, packetId: number, instructions: Instructions | undefined): boolean;
  acknowledgement(type: number, packetId: number, reason: number): void;
  /** Any other packet. */
  request(packet: Packet): void;
  /** A run of packets is over, or there may be room to write. */
  drained(): void;
  /** A packet was wrong, or its handler has thrown. */
  failed(error: unknown): void;
  /** The client has left, and all that it sent has been handled. Or it has been `silent` past its keep-alive. */
  closed(silent: boolean): void;
}

/** It begins paused. */
export interface Line {
  readonly backlogBytes: number;
  /** Where to write a packet other than PUBLISH, which goes out in this turn. */
  readonly now: ByteWriter;
  /** Calls `ready` once packets can be written. */
  open(handler: PacketHandler, ready: () => void): void;
  /** False if the message was dropped. */
  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean;
  pause(): void;
  resume(): void;
  /** Sends what has been written, and closes. */
  end(): void;
}
