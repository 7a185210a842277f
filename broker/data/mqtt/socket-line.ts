import type { TopicNames } from '../../../topics/topic-names.ts';
import { ByteReader, type ByteWriter } from '../../../wire/bytes.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import { Message, type Qos } from '../../message.ts';
import type { ClientSocket, SocketContext, SocketHandler } from './client-socket.ts';
import { PUBACK, PUBCOMP, PUBLISH, Reason, Violation } from './codes.ts';
import { parsePacket } from './cold-packets.ts';
import { DUP, readAcknowledgement, readPublish, readReason, type Source } from './hot-packets.ts';
import type { Line, LineLimits, LineTerms, PacketHandler } from './line.ts';
import { checkRequest } from './packet-shape.ts';
import { MAX_BACKLOG_BYTES, Sender } from './sender.ts';

export interface LineContext extends SocketContext {
  topics: TopicNames;
  calendar: Source['calendar'];
}

/** Reads and writes the packets of a client whose socket is in this thread. */
export class SocketLine implements Line, SocketHandler {
  readonly #source: Source;
  readonly #sender: Sender;
  #handler!: PacketHandler;
  #paused = true;
  #ended = false;
  #watch: Watch | undefined;

  constructor(
    private readonly context: LineContext,
    private readonly socket: ClientSocket,
    terms: LineTerms,
    { maxPacketBytes, maxBacklogBytes }: LineLimits,
  ) {
    const { topics, calendar } = context;
    this.#source = { topics, calendar, version: terms.version, aliases: undefined, instructions: undefined };
    this.#sender = new Sender(context, socket.writer, terms, maxBacklogBytes);
    socket.splitter.maxPacketBytes = maxPacketBytes;
    if (terms.keepAliveS > 0) this.#keepAlive(terms.keepAliveS * 1500);
  }

  get backlogBytes(): number {
    return this.socket.writer.backlogBytes;
  }

  get now(): ByteWriter {
    return this.socket.writer.now;
  }

  open(handler: PacketHandler, ready: () => void): void {
    this.#handler = handler;
    this.socket.handler = this;
    ready();
  }

  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean {
    return this.#sender.send(message, qos, packetId, duplicate);
  }

  pause(): void {
    this.#paused = true;
    if (!this.#ended) this.socket.stream.pause();
  }

  resume(): void {
    if (this.#ended) return;
    this.#paused = false;
    this.read();
    if (!this.#paused) this.socket.stream.resume();
    if (this.socket.gone) this.closed();
  }

  end(): void {
    this.#ended = this.#paused = true;
    this.#watch?.cancel();
    this.socket.end();
  }

  read(): void {
    const { splitter, writer } = this.socket;
    const message = new Message();
    this.#watch?.touch();
    if (splitter.hasMore) this.#handler.heard();
    try {
      while (!this.#paused && splitter.next()) this.#packet(message);
      this.#handler.drained();
      if (writer.backlogBytes > 4 * MAX_BACKLOG_BYTES) {
        throw new Violation(Reason.quotaExceeded, 'it sends and does not read the answers');
      }
    } catch (error) {
      this.#handler.failed(error);
    }
  }

  drained(): void {
    this.#handler.drained();
  }

  closed(): void {
    if (!this.#paused) this.#handler.closed(false);
  }

  /** [MQTT-3.1.2-22] */
  #keepAlive(timeoutMs: number): void {
    this.#watch = this.context.wheel.watch(timeoutMs, () => {
      if (this.#paused) this.#keepAlive(timeoutMs);
      else this.#handler.closed(true);
    });
  }

  #packet(message: Message): void {
    const { splitter } = this.socket;
    const { buffer, start, bodyStart, end } = splitter;
    const source = this.#source;
    const { version } = source;
    const type = (buffer[start] as number) >> 4;
    // MQTT 3.1 marks any packet that it sends again.
    if (version === 3 && type !== PUBLISH) buffer[start] = (buffer[start] as number) & ~DUP;
    const header = buffer[start] as number;
    if (type === PUBLISH) {
      const packetId = readPublish(header, new ByteReader(buffer, bodyStart, end), source, message);
      if (!this.#handler.publish(message, packetId, source.instructions)) splitter.unread();
    } else if (type >= PUBACK && type <= PUBCOMP) {
      const reader = new ByteReader(buffer, bodyStart, end);
      this.#handler.acknowledgement(type, readAcknowledgement(header, reader), readReason(type, reader, version));
    } else {
      const bytes = buffer.subarray(start, end);
      checkRequest(bytes, version);
      this.#handler.request(parsePacket(bytes, version));
    }
  }
}
