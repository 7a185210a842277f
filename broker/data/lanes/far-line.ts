import { ByteReader, ByteWriter, MalformedError } from '../../../wire/bytes.ts';
import { Fifo } from '../../../wire/fifo.ts';
import { ignore } from '../../../wire/ignore.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import { Message, type Qos } from '../../message.ts';
import type { ClientSocket } from '../mqtt/client-socket.ts';
import { Violation } from '../mqtt/codes.ts';
import type { Connection } from '../mqtt/connection.ts';
import type { Line } from '../mqtt/line.ts';
import { isSmallEnough } from '../mqtt/sender.ts';
import { Splice } from '../mqtt/splice.ts';
import { Down, Event, type Fault, flagsOf, type Opening, weightOf, writeBytes } from './records.ts';
import type { Thread } from './thread.ts';
import type { Taker } from './turns.ts';

/** Acknowledgements alone get a receipt only once they are this many bytes. */
const RECEIPT_BYTES = 16 * 2 ** 10;
const EVENTS_PER_LOOK_AT_THE_CLOCK = 8;
/** A socket never arrives in a process that may open no more files. */
const HAND_OVER_MS = 10_000;
const CLOSED = Buffer.of(Event.closed, 0);

/** A line whose socket is in a lane's thread, as its connection sees it. */
export class FarLine implements Line, Taker {
  queued = false;
  connection!: Connection;
  readonly #packets = new ByteWriter();
  readonly #events = new Fifo<ByteReader>();
  /** Undefined once the thread has it. */
  #socket: ClientSocket | undefined;
  #ready: (() => void) | undefined;
  #handOver: Watch | undefined;
  #paused = true;
  #ended = false;
  #sentWeight = 0;
  /** What the thread has had of that, less what waits there. */
  #goneWeight = 0;
  #handledBytes = 0;
  #receiptedBytes = 0;
  /** The thread takes no short cut before it knows that all publishes and requests have been handled. */
  #receiptDue = false;

  constructor(
    private readonly context: Context,
    readonly thread: Thread,
    readonly number: number,
    socket: ClientSocket,
    private readonly opening: Pick<Opening, 'terms' | 'limits'>,
  ) {
    this.#socket = socket;
  }

  get backlogBytes(): number {
    return this.#sentWeight - this.#goneWeight;
  }

  get now(): ByteWriter {
    if (this.#packets.length === 0) this.thread.flushSoon(this);
    return this.#packets;
  }

  open(connection: Connection, ready: () => void): void {
    const socket = this.#socket as ClientSocket;
    this.connection = connection;
    this.#ready = ready;
    if (!socket.gone && this.thread.worker.handOver(this.number, socket.stream)) {
      this.#handOver = this.context.wheel.watch(HAND_OVER_MS, () => this.#giveUp());
      return;
    }
    const pipe = this.thread.link.openPipe(Down.pipe, this.number);
    socket.metered = false;
    this.#begin(true);
    new Splice(socket, pipe, ignore);
  }

  /** The thread has the socket. */
  arrived(): void {
    const { stream } = this.#socket as ClientSocket;
    this.#handOver?.cancel();
    this.#handOver = undefined;
    this.#begin(false);
    stream.destroy();
  }

  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean {
    const { terms, limits } = this.opening;
    if (!isSmallEnough(message, qos, terms) || (qos === 0 && this.backlogBytes > limits.maxBacklogBytes)) {
      this.thread.count('dropped', 1);
      return false;
    }
    this.flush();
    this.thread.link.records.send(this.number, message, flagsOf(message, qos, duplicate), packetId);
    this.#sentWeight += weightOf(message);
    return true;
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = this.#ended;
    this.thread.lane.turns.offer(this);
  }

  end(): void {
    if (this.#ended) return;
    this.#ended = this.#paused = true;
    if (!this.#socket) this.#finish();
  }

  /** Puts the packets that were written into the thread's records. */
  flush(): void {
    if (this.#packets.length === 0 || this.#socket) return;
    writeBytes(this.thread.link.records.begin(Down.packets, this.number), this.#packets.take());
  }

  receive(events: Buffer): void {
    this.#events.push(new ByteReader(events));
    if (!this.#paused) this.thread.lane.turns.offer(this);
  }

  sent(weight: number, backlogBytes: number): void {
    this.#goneWeight = weight - backlogBytes;
    this.connection.drained();
  }

  /** Its thread has died. What the client sent before still counts, if it had been let in. */
  lost(): void {
    this.#handOver?.cancel();
    this.#socket?.stream.destroy();
    if (this.#socket) this.connection.closed(false);
    else this.receive(CLOSED);
  }

  work(untilMs: number): boolean {
    const { connection, context } = this;
    const message = new Message();
    try {
      for (let count = 1; !this.#paused && this.#events.length > 0; count++) {
        const reader = this.#events.at(0) as ByteReader;
        if (reader.offset === 0) connection.heard();
        this.#handle(reader, message);
        if (reader.done) this.#handled(this.#events.shift() as ByteReader);
        if (count % EVENTS_PER_LOOK_AT_THE_CLOCK === 0 && context.clock.nowMs() >= untilMs) break;
      }
      connection.drained();
    } catch (error) {
      connection.failed(error);
    }
    return !this.#paused && this.#events.length > 0;
  }

  #giveUp(): void {
    const { lane, lines } = this.thread;
    const cure = 'give it more threads, or raise the limit of open files';
    this.context.warnings.warn(`hand-over ${lane.name}`, `a thread of lane ${lane.name} takes no connections: ${cure}`);
    lines.delete(this.number);
    this.lost();
  }

  #begin(piped: boolean): void {
    const { splitter } = this.#socket as ClientSocket;
    const out = this.thread.link.records.begin(Down.open, this.number);
    const place = { piped, thread: this.thread.number, calendarMs: this.context.calendar.nowMs };
    out.text(JSON.stringify({ ...this.opening, ...place } satisfies Opening));
    const rest = splitter.takeRest();
    writeBytes(out, rest);
    this.thread.lane.counters.bytesReceived += rest.length;
    const ready = this.#ready as () => void;
    this.#socket = this.#ready = undefined;
    if (this.#ended) this.#finish();
    else ready();
  }

  #finish(): void {
    this.flush();
    this.thread.link.records.begin(Down.end, this.number);
    this.thread.lines.delete(this.number);
  }

  #handle(reader: ByteReader, message: Message): void {
    const { connection } = this;
    const start = reader.offset;
    const kind = reader.byte();
    this.#receiptDue ||= kind !== Event.acknowledgement;
    if (kind === Event.acknowledgement) connection.acknowledgement(reader.byte(), reader.uint16(), reader.byte());
    else if (kind === Event.publish) {
      const packetId = reader.uint16();
      const instructions = reader.byte() ? new Map<string, string>(JSON.parse(reader.text())) : undefined;
      reader.offset = message.read(reader.buffer, reader.offset, this.context.topics).end;
      message.delayMs = 0;
      if (!connection.publish(message, packetId, instructions)) reader.offset = start;
    } else if (kind === Event.request) connection.request(JSON.parse(reader.text()));
    else if (kind === Event.ask) this.thread.asked(this, reader.text());
    else if (kind === Event.failed) connection.failed(errorOf(JSON.parse(reader.text())));
    else connection.closed(reader.byte() === 1);
  }

  #handled({ end }: ByteReader): void {
    this.#handledBytes += end;
    if (!this.#receiptDue && this.#handledBytes - this.#receiptedBytes < RECEIPT_BYTES) return;
    this.#receiptDue = false;
    this.#receiptedBytes = this.#handledBytes;
    this.thread.link.records.begin(Down.receipt, this.number).varint(this.#handledBytes);
  }
}

function errorOf({ name, message, stack, reason }: Fault): Error {
  if (reason !== undefined) return new Violation(reason, message);
  return name === 'MalformedError' ? new MalformedError(message) : Object.assign(new Error(message), { stack });
}
