import { type ByteReader, ByteWriter, NO_BYTES } from '../../../wire/bytes.ts';
import type { Message, Qos } from '../../message.ts';
import type { LineLimits, LineTerms } from '../mqtt/line.ts';

// What the main thread and a lane's thread tell each other. A record is its kind, a number, and a body. The number is
// that of a line, unless it is said otherwise.

/** Where a lane's process finds the link. */
export const LINK_DESCRIPTOR = 4;

/** To a lane's thread. */
export const Down = {
  /** An `Opening`, and the bytes that followed CONNECT. */
  open: 1,
  /** Packets, as bytes. */
  packets: 2,
  /** The message of the sends that follow in this frame. It has no number. */
  message: 3,
  /** Flags, and a packet id. */
  send: 4,
  /** How many bytes of the line's events have been handled in all. */
  receipt: 5,
  end: 6,
  /** A topic, and the thread and line of each of its subscribers. */
  shortCut: 7,
  /** All short cuts are void. The number counts how often that was said. */
  revoke: 8,
  /** Answers the beat whose time is its number, with the broker's calendar. */
  echo: 9,
  /** A frame of the line's pipe. */
  pipe: 10,
} as const;

/** From a lane's thread. */
export const Up = {
  /** A socket that was handed over is here. */
  arrived: 1,
  /** A run of events, as bytes. */
  events: 2,
  /** The weight of all that the line was given to send, and the bytes that wait for its socket. */
  sent: 3,
  /** A count, and so many sends with their messages, for the thread with this number. */
  forward: 4,
  /** A `Beat`. It has no number. */
  beat: 5,
  pipe: 6,
} as const;

/** What has happened on a line. Each is its kind and a body. */
export const Event = {
  /** A packet id, any instructions, and the message. */
  publish: 1,
  /** Its type, packet id and reason. */
  acknowledgement: 2,
  /** A packet. */
  request: 3,
  /** A topic that the line would like a short cut for. */
  ask: 4,
  /** A `Fault`. */
  failed: 5,
  /** Whether the client was silent. */
  closed: 6,
} as const;

// The flags of a send, beside its QoS.
export const QOS = 3;
export const DUPLICATE = 4;
export const RETAIN = 8;
/** It has taken a short cut, so the main thread has not counted it. */
export const DIRECT = 16;

export interface Opening {
  /** JSON has null for a size without a limit. */
  terms: LineTerms;
  limits: LineLimits;
  /** The main thread keeps the socket. */
  piped: boolean;
  /** The thread's own number, and the broker's calendar. */
  thread: number;
  calendarMs: number;
}

export interface Fault {
  name: string;
  message: string;
  stack: string | undefined;
  reason: number | undefined;
}

/** What a thread counts. */
export const TALLIES = ['published', 'delivered', 'dropped', 'bytesReceived', 'bytesSent'] as const;
export type Tallies = Record<(typeof TALLIES)[number], number>;

/** A thread takes short cuts for so long after it sent a beat that was echoed. So none must be waited for any longer. */
export const LEASE_MS = 500;

export interface Beat {
  /** By the thread's own clock. */
  atMs: number;
  /** The last `revoke` that it has read. */
  revoked: number;
  sockets: number;
  /** Since the last beat. */
  tallies: Tallies;
  cpuMs: number;
  memoryBytes: number;
}

/** Writes records. A message that goes to many lines in a row is written once. */
export class Records {
  readonly out = new ByteWriter();
  // What tells the last message from others.
  #buffer = NO_BYTES;
  #start = 0;
  #identifiers = NO_BYTES;
  #expiresAtMs = 0;

  begin(kind: number, number: number): ByteWriter {
    this.out.byte(kind);
    this.out.varint(number);
    return this.out;
  }

  send(line: number, message: Message, flags: number, packetId: number): void {
    const { buffer, topicStart, identifiers, expiresAtMs } = message;
    const same = buffer === this.#buffer && topicStart === this.#start;
    if (!same || identifiers !== this.#identifiers || expiresAtMs !== this.#expiresAtMs) {
      message.write(this.begin(Down.message, 0), 0);
      this.#buffer = buffer;
      this.#start = topicStart;
      this.#identifiers = identifiers;
      this.#expiresAtMs = expiresAtMs;
    }
    const out = this.begin(Down.send, line);
    out.byte(flags);
    out.uint16(packetId);
  }

  /** Those that another has written. */
  append(records: Buffer): void {
    this.out.bytes(records);
    this.#buffer = NO_BYTES;
  }

  take(): Buffer {
    this.#buffer = NO_BYTES;
    return this.out.take();
  }
}

export function flagsOf({ retain }: Message, qos: Qos, duplicate: boolean): number {
  return qos | (duplicate ? DUPLICATE : 0) | (retain ? RETAIN : 0);
}

/** About its size, and the same in every format. */
export function weightOf({ topicStart, topicEnd, propertiesStart, end }: Message): number {
  return topicEnd - topicStart + end - propertiesStart;
}

export function writeBytes(out: ByteWriter, bytes: Buffer): void {
  out.varint(bytes.length);
  out.bytes(bytes);
}

export function readBytes(reader: ByteReader): Buffer {
  return reader.bytes(reader.varint());
}
