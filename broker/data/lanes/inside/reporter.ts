import type { Packet } from 'mqtt-packet';
import { ByteWriter } from '../../../../wire/bytes.ts';
import type { Message, Qos } from '../../../message.ts';
import { Reason, Violation } from '../../mqtt/codes.ts';
import type { Instructions } from '../../mqtt/instructions.ts';
import type { Line, PacketHandler } from '../../mqtt/line.ts';
import type { LaneLink } from '../lane-link.ts';
import { DIRECT, DUPLICATE, Event, type Fault, QOS, RETAIN, Up, weightOf, writeBytes } from '../records.ts';
import type { Courier, ShortCut } from './courier.ts';

/** With so many bytes of its events unhandled, a line reads no more. */
const WINDOW_BYTES = 128 * 2 ** 10;
/** The main thread hears of a line's backlog when that has changed by this much. */
const BACKLOG_STEP_BYTES = 64 * 2 ** 10;
/** After so many messages in a row that could have taken a short cut, it is worth waiting until they may. */
const STREAK = 64;
/** No frame could hold much more. */
const MAX_REQUEST_BYTES = 128 * 2 ** 20;

/** Handles a line's packets in a lane's thread: by a short cut, or else by telling the main thread. */
export class Reporter implements PacketHandler {
  readonly #events = new ByteWriter();
  // Places in all the bytes of its events.
  #writtenBytes = 0;
  #handledBytes = 0;
  /** No message may overtake what lies before this. */
  #barrierBytes = 0;
  /** The line is paused until this much has been handled. */
  #awaitedBytes = 0;
  #streak = 0;
  #weight = 0;
  #reportedWeight = 0;
  #mayCut = false;
  #over = false;

  constructor(
    readonly number: number,
    readonly line: Line,
    private readonly link: LaneLink,
    private readonly courier: Courier,
  ) {}

  send(message: Message, flags: number, packetId: number): void {
    if (!(flags & DIRECT)) this.#weight += weightOf(message);
    message.retain = (flags & RETAIN) !== 0;
    this.line.send(message, (flags & QOS) as Qos, packetId, (flags & DUPLICATE) !== 0);
  }

  receipted(handledBytes: number): void {
    const paused = this.#handledBytes < this.#awaitedBytes;
    this.#handledBytes = handledBytes;
    if (paused) this.goOn();
  }

  goOn(): void {
    if (this.#handledBytes >= this.#awaitedBytes && !this.#over) this.line.resume();
  }

  heard(): void {
    this.#mayCut = this.courier.open;
  }

  publish(message: Message, packetId: number, instructions: Instructions | undefined): boolean {
    const plain = message.qos === 0 && !message.retain && !message.special && !instructions;
    const shortCut = plain && this.#mayCut ? this.#shortCutFor(message.topic) : undefined;
    if (shortCut && this.#handledBytes >= this.#barrierBytes) {
      this.#streak = 0;
      if (this.courier.carry(this, message, shortCut)) return true;
      this.line.pause();
      return false;
    }
    this.#streak = shortCut ? this.#streak + 1 : 0;
    if (this.#streak > STREAK) {
      this.#pauseUntil(this.#barrierBytes);
      return false;
    }
    const out = this.#begin(Event.publish);
    out.uint16(packetId);
    out.byte(instructions ? 1 : 0);
    if (instructions) out.text(JSON.stringify([...instructions]));
    message.write(out, message.qos);
    this.#raiseBarrier();
    return true;
  }

  acknowledgement(type: number, packetId: number, reason: number): void {
    const out = this.#begin(Event.acknowledgement);
    out.byte(type);
    out.uint16(packetId);
    out.byte(reason);
  }

  request(packet: Packet): void {
    const json = JSON.stringify(packet);
    if (Buffer.byteLength(json) > MAX_REQUEST_BYTES)
      throw new Violation(Reason.packetTooLarge, 'its request is too long');
    this.#begin(Event.request).text(json);
    this.#raiseBarrier();
  }

  drained(): void {
    this.#flush();
    const { backlogBytes } = this.line;
    if (Math.abs(this.#weight - backlogBytes - this.#reportedWeight) < BACKLOG_STEP_BYTES) return;
    this.#reportedWeight = this.#weight - backlogBytes;
    const out = this.link.records.begin(Up.sent, this.number);
    out.varint(this.#weight);
    out.varint(backlogBytes);
  }

  failed(error: unknown): void {
    const { name, message, stack, reason } = error as Violation;
    this.#begin(Event.failed).text(JSON.stringify({ name, message, stack, reason } satisfies Fault));
    this.#finish();
  }

  closed(silent: boolean): void {
    this.#begin(Event.closed).byte(Number(silent));
    this.#finish();
  }

  #shortCutFor(topic: string): ShortCut | undefined {
    const shortCut = this.courier.find(this, topic);
    if (!shortCut && this.courier.mayAsk(this, topic)) this.#begin(Event.ask).text(topic);
    return shortCut;
  }

  #begin(event: number): ByteWriter {
    this.#events.byte(event);
    return this.#events;
  }

  #raiseBarrier(): void {
    this.#barrierBytes = this.#writtenBytes + this.#events.length;
  }

  #pauseUntil(bytes: number): void {
    this.#awaitedBytes = Math.max(this.#awaitedBytes, bytes);
    this.line.pause();
  }

  #finish(): void {
    this.#over = true;
    this.line.pause();
    this.#flush();
  }

  #flush(): void {
    if (this.#events.length === 0) return;
    this.#writtenBytes += this.#events.length;
    // What has taken a short cut to another thread came first.
    this.courier.flush();
    writeBytes(this.link.records.begin(Up.events, this.number), this.#events.take());
    if (this.#writtenBytes - this.#handledBytes > WINDOW_BYTES) this.#pauseUntil(this.#writtenBytes - WINDOW_BYTES);
  }
}
