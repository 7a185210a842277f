import { MalformedError } from '../bytes.ts';
import { type Clock, oncePerTurn, type Timer } from '../clock.ts';
import type { Stream } from '../net/network.ts';
import { ChunkReader, ChunkWriter, PING, PONG, RETRACT } from './chunks.ts';
import { CONTROL, encodeControl, FrameAssembler, type FrameKind, type FrameQueue, RELIABLE } from './frames.ts';
import { LinkHeartbeat } from './heartbeat.ts';
import { CHECK_MS, Pings } from './pings.ts';
import { LinkWindow } from './window.ts';

const CLOSING_MS = 5000;
/** A few milliseconds of work. */
const COMPRESSED_BYTES_PER_TURN = 256 * 2 ** 10;

export interface LinkListener {
  frame(frame: Buffer): void;
  /** The other end retracted the link: it takes no new frames, and closes when both ends have finished. */
  retracted?(): void;
  closed(reason: string): void;
}

/**
 * Frames over one stream, with heartbeats. Only about a round trip's worth of bytes is unacknowledged, so the backlog
 * stays here, where control frames can overtake it and flows can take turns.
 */
export class Link {
  /** On the wire. */
  bytesSent = 0;

  readonly #writer: ChunkWriter;
  readonly #reader: ChunkReader;
  readonly #assembler = new FrameAssembler();
  readonly #window = new LinkWindow();
  readonly #pings: Pings;
  readonly #heartbeat: LinkHeartbeat;

  readonly #unconfirmed = new Map<Buffer, () => void>();
  /** Whether the last flush left frames behind. */
  #heldUp = false;
  #heardAtMs = 0;

  /** For a close, in the time that this end has been awake. */
  #deadlineMs = Number.POSITIVE_INFINITY;
  #probes: { verdict(alive: boolean): void; answered: boolean }[] = [];
  /** A retracting end has yet to say so, and a finished one answers pings until the other has finished too. */
  #state: 'open' | 'retracting' | 'finishing' | 'finished' | 'ended' | 'closed' = 'open';
  #otherFinished = false;
  readonly #checks: Timer;
  readonly #flushSoon: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly stream: Stream,
    public listener: LinkListener,
    end: 'calling' | 'answering' = 'calling',
  ) {
    this.#heartbeat = new LinkHeartbeat(end === 'calling');
    this.#writer = new ChunkWriter(clock, (frame) => this.#written(frame));
    this.#reader = new ChunkReader({
      chunk: (tag, chunk) => this.#chunk(tag, chunk),
      signal: (flags, value) => this.#signal(flags, value),
    });
    this.#pings = new Pings(clock, this.#writer, this.#window);
    this.#flushSoon = oncePerTurn(clock, () => this.#flush());
    this.#checks = clock.every(CHECK_MS, () => this.#check());
    stream.on('data', (bytes) => this.#receive(bytes));
    stream.on('close', () => this.destroy('the connection closed'));
    this.#pings.ping();
    this.#flushSoon();
  }

  get open(): boolean {
    return this.#state === 'open';
  }

  get roundTripMs(): number {
    return this.#window.roundTripMs;
  }

  get queuedBytes(): number {
    return this.#writer.queue.bytes;
  }

  get queuedControlBytes(): number {
    return this.#writer.queue.controlBytes;
  }

  /** What it sends in about one round trip. */
  get windowBytes(): number {
    return this.#window.bytes;
  }

  /** A frame waits to leave, or has begun to arrive. */
  get busy(): boolean {
    return this.queuedBytes > 0 || this.#assembler.busy;
  }

  /** By compression. */
  get bytesSaved(): number {
    return this.#writer.bytesSaved;
  }

  /** For how long a reliable frame of this flow has been arriving. Its later ones cannot come before that. */
  arrivingMsOf(flow: string): number {
    const sinceMs = this.#assembler.unfinishedSinceMs(RELIABLE, flow);
    return sinceMs === undefined ? 0 : this.clock.nowMs() - sinceMs;
  }

  /** False if the frame was dropped. Frames of one kind and flow keep their order. Only a flow's may be compressed. */
  send(frame: Buffer, kind: FrameKind, flow = ''): boolean {
    if (kind !== CONTROL) this.#heartbeat.used();
    this.#flushSoon();
    return this.open && this.#writer.queue.push(frame, kind, flow);
  }

  /** Calls back once the other end has the frame, and never if the link closes first. */
  sendConfirmed(frame: Buffer, arrived: () => void, flow = ''): boolean {
    const queued = this.send(frame, RELIABLE, flow);
    if (queued) this.#unconfirmed.set(frame, arrived);
    return queued;
  }

  sendControl(message: object): void {
    if (!this.send(encodeControl(message), CONTROL) && this.open) this.destroy('it does not keep up');
  }

  /** Goes on with frames that were queued before the link was there. */
  adopt(queue: FrameQueue): void {
    this.#writer.queue.drainInto(this.#writer.out, Number.POSITIVE_INFINITY);
    this.#writer.queue = queue;
    this.#flushSoon();
  }

  /** Leaves the data that it has not begun to send to a better link. */
  handOver(successor: Link): void {
    this.#writer.queue.takeUnsent((frame, kind, flow) => {
      this.#unconfirmed.delete(frame);
      successor.send(frame, kind, flow);
    });
    this.#flushSoon();
  }

  /** From now on a flow waits even less for the bytes of others. A path that is shared may then carry less of them. */
  keepQueueShort(): void {
    this.#window.keepQueueShort();
  }

  /** An upper bound, which holds until the first is measured. */
  expectRoundTrip(mostMs: number): void {
    this.#window.roundTripMs = Math.min(this.roundTripMs, mostMs);
  }

  /**
   * Finds out, sooner than heartbeats would, whether the other end is still there and keeps the link. Only its answer
   * shows that: other bytes may be the last of a program that is stopping.
   */
  probe(verdict: (alive: boolean) => void): void {
    const probe = { verdict, answered: false };
    this.#heartbeat.probed();
    this.#probes.push(probe);
    this.#pings.whenArrived(() => Object.assign(probe, { answered: true }));
    this.#pings.ping();
    this.#flushSoon();
  }

  /** Neither end takes new frames. Both finish what they have queued, however long that takes, and the link closes. */
  retract(): void {
    if (this.open) this.#state = 'retracting';
    this.#flushSoon();
  }

  /**
   * Retracts for one who cannot wait, such as a process that is stopping: what takes over 5 s is cut off. It says so at
   * once, ahead of anything that would have a successor call.
   */
  close(): void {
    this.#deadlineMs = Math.min(this.#deadlineMs, this.#pings.awakeMs + CLOSING_MS);
    this.retract();
    this.#flush();
  }

  destroy(reason: string): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    this.#checks.cancel();
    this.#reader.stop();
    this.stream.destroy();
    this.listener.closed(reason);
    for (const { verdict } of this.#probes.splice(0)) verdict(false);
  }

  #check(): void {
    this.#pings.check();
    this.#heartbeat.pass(CHECK_MS);
    if (this.#heartbeat.hasStopped(this.roundTripMs)) this.destroy('it fell silent');
    else if (this.#pings.awakeMs > this.#deadlineMs) this.destroy('it took too long to finish');
    else if (this.#heartbeat.due && this.#pings.allAnswered) {
      this.#pings.ping();
      this.#flushSoon();
    }
  }

  #written(frame: Buffer): void {
    const arrived = this.#unconfirmed.get(frame);
    if (!arrived) return;
    this.#unconfirmed.delete(frame);
    this.#pings.whenArrived(arrived);
  }

  #flush(): void {
    if (this.#state === 'ended' || this.#state === 'closed') return;
    this.#fillWindow();
    if (this.#pings.wanted) this.#pings.ping();
    if (this.#state === 'retracting' || (this.#state === 'finishing' && !this.#heldUp)) {
      this.#writer.signal(RETRACT, this.#heldUp ? 0 : 1);
      this.#state = this.#heldUp ? 'finishing' : 'finished';
    }
    const { out } = this.#writer;
    this.bytesSent += out.length;
    if (out.length > 0) {
      this.#heartbeat.wrote();
      this.stream.write(out.take());
    }
    if (this.#state === 'finished' && this.#otherFinished) {
      this.#state = 'ended';
      this.stream.end();
    }
  }

  #fillWindow(): void {
    const window = this.#window;
    const { queue, out } = this.#writer;
    const pathIsLimit = (this.#heldUp || queue.bytes > window.roomBytes) && window.pathIsSlow(this.clock.nowMs());
    let compressedBytes = 0;
    while (queue.bytes > 0 && window.roomBytes > 0 && compressedBytes < COMPRESSED_BYTES_PER_TURN) {
      const before = out.length;
      compressedBytes += this.#writer.slice(window.sliceBytes, pathIsLimit);
      this.#pings.wrote(out.length - before);
      if (queue.bytes > 0 && this.#pings.unpingedBytes >= window.sliceBytes / 2) this.#pings.ping();
    }
    this.#heldUp = queue.bytes > 0;
    if (this.#heldUp && window.roomBytes > 0) this.#flushSoon();
  }

  #receive(bytes: Buffer): void {
    this.#heartbeat.heard();
    this.#heardAtMs = this.clock.nowMs();
    try {
      this.#reader.read(bytes);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.destroy(error.message);
    }
    while (this.#probes[0]?.answered) this.#probes.shift()?.verdict(this.open);
    // The end of the stream may come within this turn, and the last pongs must leave before it.
    if (this.#otherFinished) this.#flush();
  }

  #chunk(tag: number, chunk: Buffer): void {
    if (this.#otherFinished) throw new MalformedError('it sent a frame after it had finished');
    const frame = this.#assembler.add(tag, chunk, this.#heardAtMs);
    if (frame) this.listener.frame(frame);
  }

  #signal(flags: number, value: number): void {
    this.#flushSoon();
    if (flags === PONG) this.#pings.heardPong(value);
    else if (flags === PING) this.#pings.heardPing();
    else {
      this.#otherFinished ||= value > 0;
      if (!this.open) return;
      this.#state = 'finishing';
      this.listener.retracted?.();
    }
  }
}
