import { ByteReader } from '../../../wire/bytes.ts';
import { type Clock, oncePerTurn } from '../../../wire/clock.ts';
import { Pipe } from '../../../wire/link/pipe.ts';
import type { Stream } from '../../../wire/net/network.ts';
import { PacketSplitter } from '../mqtt/packet-splitter.ts';
import { Records, readBytes, writeBytes } from './records.ts';

/** A frame has the form of an MQTT packet, with a length of four bytes that is filled in last. */
const BLANK_HEAD = Buffer.from([0, 128, 128, 128, 0]);
const FULL_FRAME_BYTES = 60 * 2 ** 10;

interface LaneLinkListener {
  /** It must read the whole body. */
  record(kind: number, number: number, reader: ByteReader): void;
  /** The last chance to write in this turn. */
  flushing(): void;
}

/** One end of the stream between the main thread and a lane's. It carries records, and pipes among them. */
export class LaneLink {
  readonly pipes = new Map<number, Pipe>();
  readonly flushSoon: () => void;
  readonly #records = new Records();
  readonly #splitter = new PacketSplitter(Number.POSITIVE_INFINITY);

  constructor(
    private readonly clock: Clock,
    private readonly stream: Stream,
    private readonly listener: LaneLinkListener,
  ) {
    this.flushSoon = oncePerTurn(clock, () => {
      listener.flushing();
      this.#flush();
    });
  }

  get backlogBytes(): number {
    return this.stream.writableLength;
  }

  /** Where to write one record, which goes out in this turn. */
  get records(): Records {
    const { out } = this.#records;
    if (out.length >= FULL_FRAME_BYTES) this.#flush();
    if (out.length === 0) {
      out.bytes(BLANK_HEAD);
      this.flushSoon();
    }
    return this.#records;
  }

  receive(bytes: Buffer): void {
    const splitter = this.#splitter;
    splitter.push(bytes);
    while (splitter.next()) {
      const reader = new ByteReader(splitter.buffer, splitter.bodyStart, splitter.end);
      while (!reader.done) this.listener.record(reader.byte(), reader.varint(), reader);
    }
  }

  /** Its frames leave in records of this kind. */
  openPipe(kind: number, line: number): Pipe {
    const send = (frame: Buffer): void => writeBytes(this.records.begin(kind, line), frame);
    const pipe: Pipe = new Pipe(line, send, () => {
      this.pipes.delete(line);
      this.clock.defer(() => pipe.emit('close'));
    });
    this.pipes.set(line, pipe);
    return pipe;
  }

  readPipe(reader: ByteReader): void {
    const frame = new ByteReader(readBytes(reader));
    const kind = frame.byte();
    this.pipes.get(frame.varint())?.receive(kind, frame.buffer.subarray(frame.offset));
  }

  #flush(): void {
    if (this.#records.out.length === 0) return;
    const frame = this.#records.take();
    const length = frame.length - BLANK_HEAD.length;
    for (let at = 1; at < BLANK_HEAD.length; at++) frame[at] = (frame[at] as number) | ((length >> (7 * at - 7)) & 127);
    this.stream.write(frame);
  }
}
