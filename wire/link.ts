import { ByteWriter, MalformedError, NO_BYTES } from './bytes.ts';
import { type Clock, oncePerTurn, type Timer } from './clock.ts';
import { Fifo } from './fifo.ts';
import {
  CHUNK_HEADER_BYTES,
  CONTROL,
  chunkKind,
  encodeControl,
  FrameAssembler,
  type FrameKind,
  FrameQueue,
  PING,
  PONG,
  RELIABLE,
  RETRACT,
  SIGNAL,
  writeChunkHeader,
} from './frames.ts';
import type { Stream } from './network.ts';

const CHECK_MS = 250;
const HEARTBEAT_MS = 1000;
const SILENCE_MS = 3000;
const PROBE_MS = 500;
const CLOSING_MS = 5000;
/** Assumed until one is measured: long enough for a satellite. */
const UNKNOWN_ROUND_TRIP_MS = 2000;

const MIN_WINDOW_BYTES = 4096;
const MAX_WINDOW_BYTES = 8 * 2 ** 20;
/** The window shrinks when the path queues for longer than this. */
const QUEUEING_MS = 200;

export interface LinkListener {
  frame(frame: Buffer): void;
  /** The other end retracted the link: it takes no new frames, and closes when both ends have finished. */
  retracted?(): void;
  closed(reason: string): void;
}

/**
 * Frames over one stream, with heartbeats. Every ping is answered by a pong, which shows that the other end lives,
 * measures the round trip and acknowledges all bytes before it. Only about a round trip's worth of bytes is
 * unacknowledged, so the backlog stays here, where control frames can overtake it.
 */
export class Link {
  roundTripMs = UNKNOWN_ROUND_TRIP_MS;
  /** On the wire. */
  bytesSent = 0;
  /** By compression. */
  bytesSaved = 0;

  #queue = new FrameQueue();
  readonly #out = new ByteWriter();
  readonly #assembler = new FrameAssembler();
  #unread = NO_BYTES;
  #arrivingSinceMs: number | undefined;

  readonly #unconfirmed = new Map<Buffer, () => void>();

  readonly #pings = new Fifo<{ atMs: number; awakeMs: number; bytes: number; arrivals: (() => void)[] }>();
  #unackedBytes = 0;
  #unpingedBytes = 0;
  #windowBytes = MIN_WINDOW_BYTES;
  #bestRoundTripMs = Number.POSITIVE_INFINITY;

  /** Counted in checks, which a stalled event loop misses. */
  #awakeMs = 0;
  #silentMs = 0;
  #closingMs = 0;
  #probes: ((alive: boolean) => void)[] = [];
  #state: 'open' | 'closing' | 'ended' | 'closed' = 'open';
  readonly #checks: Timer;
  readonly #flushSoon: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly stream: Stream,
    public listener: LinkListener,
  ) {
    this.#flushSoon = oncePerTurn(clock, () => this.#flush());
    this.#checks = clock.every(CHECK_MS, () => this.#check());
    stream.on('data', (bytes) => this.#receive(bytes));
    stream.on('close', () => this.destroy('the connection closed'));
    this.#ping();
  }

  get open(): boolean {
    return this.#state === 'open';
  }

  get queuedBytes(): number {
    return this.#queue.bytes;
  }

  /** For how long the reliable frame that is now arriving has been doing so. */
  get arrivingMs(): number {
    return this.#arrivingSinceMs === undefined ? 0 : this.clock.nowMs() - this.#arrivingSinceMs;
  }

  /** False if the frame was dropped. */
  send(frame: Buffer, kind: FrameKind, _flow = ''): boolean {
    this.#flushSoon();
    return this.open && this.#queue.push(frame, kind);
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
    this.#queue.drainInto(this.#out, Number.POSITIVE_INFINITY);
    this.#queue = queue;
    this.#flushSoon();
  }

  /** Finds out, sooner than heartbeats would, whether the other end is still there. */
  probe(verdict: (alive: boolean) => void): void {
    this.#probes.push(verdict);
    this.#ping();
  }

  /** Sends what is queued, then closes. Frames that are on their way here still arrive. */
  close(): void {
    if (this.open) this.#state = 'closing';
    this.#flushSoon();
  }

  /** Neither end takes new frames. Both finish what they have queued, and then the link closes. */
  retract(): void {
    if (this.open) writeChunkHeader(this.#out, SIGNAL, 0, RETRACT);
    this.close();
  }

  destroy(reason: string): void {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    this.#checks.cancel();
    this.stream.destroy();
    this.listener.closed(reason);
    for (const verdict of this.#probes.splice(0)) verdict(false);
  }

  #check(): void {
    this.#awakeMs += CHECK_MS;
    this.#silentMs += CHECK_MS;
    if (!this.open) this.#closingMs += CHECK_MS;
    const patienceMs = (this.#probes.length > 0 ? HEARTBEAT_MS + PROBE_MS : SILENCE_MS) + 4 * this.roundTripMs;
    if (this.#silentMs > patienceMs || this.#closingMs > CLOSING_MS) this.destroy('it fell silent');
    else if (this.#silentMs >= HEARTBEAT_MS && this.#pings.length === 0) this.#ping();
  }

  #ping(arrivals: (() => void)[] = []): void {
    writeChunkHeader(this.#out, SIGNAL, 0, PING);
    this.#pings.push({ atMs: this.clock.nowMs(), awakeMs: this.#awakeMs, bytes: this.#unpingedBytes, arrivals });
    this.#unpingedBytes = 0;
    this.#flushSoon();
  }

  #pong(): void {
    const ping = this.#pings.shift();
    if (!ping) throw new MalformedError('it answered a ping that was not sent');
    const sampleMs = Math.min(this.clock.nowMs() - ping.atMs, this.#awakeMs - ping.awakeMs + CHECK_MS);
    const first = this.#bestRoundTripMs === Number.POSITIVE_INFINITY;
    this.roundTripMs = first ? sampleMs : 0.8 * this.roundTripMs + 0.2 * sampleMs;
    // The best round trip creeps up, so that a path that became longer is not taken for a full one for ever.
    this.#bestRoundTripMs = Math.min(this.#bestRoundTripMs + 1, sampleMs);
    if (sampleMs > this.#bestRoundTripMs + QUEUEING_MS) {
      this.#windowBytes = Math.max(MIN_WINDOW_BYTES, this.#windowBytes - Math.floor(ping.bytes / 2));
    } else if (this.#queue.bytes > 0) {
      this.#windowBytes = Math.min(MAX_WINDOW_BYTES, this.#windowBytes + ping.bytes);
    }
    this.#unackedBytes -= ping.bytes;
    for (const arrived of ping.arrivals) arrived();
    this.#flushSoon();
  }

  #flush(): void {
    if (this.#state === 'ended' || this.#state === 'closed') return;
    const before = this.#out.length;
    const arrivals: (() => void)[] = [];
    this.#queue.drainInto(this.#out, before + this.#windowBytes - this.#unackedBytes, (frame) => {
      const arrived = this.#unconfirmed.get(frame);
      if (arrived) arrivals.push(arrived);
      this.#unconfirmed.delete(frame);
    });
    this.#unackedBytes += this.#out.length - before;
    this.#unpingedBytes += this.#out.length - before;
    if (this.#unpingedBytes >= this.#windowBytes / 4 || arrivals.length > 0) this.#ping(arrivals);
    this.bytesSent += this.#out.length;
    if (this.#out.length > 0) this.stream.write(this.#out.take());
    if (this.#state === 'closing' && this.#queue.bytes === 0) {
      this.#state = 'ended';
      this.stream.end();
    }
  }

  #receive(bytes: Buffer): void {
    this.#silentMs = 0;
    const input = this.#unread.length > 0 ? Buffer.concat([this.#unread, bytes]) : bytes;
    let offset = 0;
    try {
      while (this.#state !== 'closed' && offset + CHUNK_HEADER_BYTES <= input.length) {
        const end = offset + CHUNK_HEADER_BYTES + input.readUInt16BE(offset + 1);
        if (end > input.length) break;
        this.#chunk(input.readUInt8(offset), input.subarray(offset + CHUNK_HEADER_BYTES, end));
        offset = end;
      }
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.destroy(error.message);
    }
    this.#unread = offset < input.length ? input.subarray(offset) : NO_BYTES;
    if (this.#probes.length > 0) for (const verdict of this.#probes.splice(0)) verdict(true);
  }

  #chunk(tag: number, chunk: Buffer): void {
    if (chunkKind(tag) !== SIGNAL) {
      const frame = this.#assembler.add(tag, chunk);
      if (chunkKind(tag) === RELIABLE)
        this.#arrivingSinceMs = frame ? undefined : (this.#arrivingSinceMs ?? this.clock.nowMs());
      if (frame) this.listener.frame(frame);
    } else if ((tag & 3) === RETRACT) {
      if (!this.open) return;
      this.close();
      this.listener.retracted?.();
    } else if (tag & PONG) this.#pong();
    else {
      writeChunkHeader(this.#out, SIGNAL, 0, PONG);
      this.#flushSoon();
    }
  }
}
