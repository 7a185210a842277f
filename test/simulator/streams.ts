import { EventEmitter } from 'node:events';
import { Fifo } from '../../wire/fifo.ts';

const FIRST_RETRY_MS = 200;
const MAX_RETRY_MS = 120_000;
const SEGMENT_BYTES = 1400;

/** One end of a TCP connection. What a cut drops is sent again, with TCP's backoff. */
class End extends EventEmitter {
  other: End;
  /** While set, what it has not read backs up at the other end. */
  #stalled = false;
  #closed = false;
  #ended = false;
  #paused = false;
  #unread = new Fifo();
  #segments = new Fifo();
  #busyUntilMs = 0;
  #retryMs = FIRST_RETRY_MS;

  /** `path` has `delayMs()`, `open()`, `bytesPerMs` and `carried(count)`, and may have `written(bytes)`. */
  constructor(
    private readonly timeline,
    readonly process,
    private readonly path,
  ) {
    super();
  }

  get writableLength() {
    const { other } = this;
    let bytes = 0;
    for (let index = 0; other.#stalled && index < other.#unread.length; index++)
      bytes += other.#unread.at(index)?.length ?? 0;
    return bytes;
  }

  write(bytes) {
    if (this.#closed || this.#ended) return false;
    this.path.written?.(bytes);
    this.#send(Buffer.from(bytes));
    return true;
  }

  end() {
    if (!this.#closed && !this.#ended) this.#send(null);
    this.#ended = true;
  }

  destroy() {
    this.end();
    this.#close();
  }

  /** A host that lost power sends nothing more, not even what its programs had written. */
  vanish() {
    this.#closed = true;
    this.#segments = new Fifo();
  }

  pause() {
    this.#paused = true;
  }

  resume() {
    this.#paused = false;
    this.process.defer(() => this.#read());
  }

  /** As a socket is given to another process. What it has not read goes with it, and this end is dead. */
  moveTo(process) {
    const moved = new End(this.timeline, process, this.path);
    [moved.other, this.other.other] = [this.other, moved];
    [moved.#unread, moved.#paused] = [this.#unread, true];
    this.#closed = this.#ended = true;
    return moved;
  }

  setStalled(stalled) {
    this.#stalled = stalled;
    this[stalled ? 'pause' : 'resume']();
    if (!stalled) this.other.process.defer(() => this.other.emit('drain'));
  }

  #close() {
    if (!this.#closed) this.process.defer(() => this.emit('close'));
    this.#closed = true;
  }

  #send(bytes) {
    this.#segments.push({ bytes, sentAtMs: this.timeline.nowMs });
    if (this.#segments.length === 1) this.#transmit();
  }

  /** Puts the next segment on the path, at the speed that the path has now. */
  #transmit() {
    const { bytes, sentAtMs } = this.#segments.at(0);
    const { bytesPerMs } = this.path;
    const length = Math.min(bytes?.length ?? 0, Number.isFinite(bytesPerMs) ? SEGMENT_BYTES : bytesPerMs);
    this.#busyUntilMs = Math.max(sentAtMs, this.#busyUntilMs) + length / bytesPerMs;
    this.#arriveLater(this.#busyUntilMs + this.path.delayMs() - this.timeline.nowMs, length);
  }

  #arriveLater(delayMs, length) {
    this.timeline.after(Math.max(0, delayMs), () => {
      const segment = this.#segments.at(0);
      if (!segment) return;
      if (!this.path.open()) {
        if (!this.#closed || this.#retryMs < 5000) this.#arriveLater(this.#retryMs, length);
        this.#retryMs = Math.min(MAX_RETRY_MS, 2 * this.#retryMs);
        return;
      }
      this.#retryMs = FIRST_RETRY_MS;
      const bytes = segment.bytes?.subarray(0, length);
      segment.bytes = segment.bytes?.subarray(length);
      if (!segment.bytes?.length) this.#segments.shift();
      if (this.#segments.length > 0) this.#transmit();
      this.path.carried(length);
      this.other.#arrive(bytes);
    });
  }

  #arrive(bytes) {
    if (this.#closed) {
      // A reset.
      if (bytes && this.#segments.length === 0) this.#send(null);
      return;
    }
    this.#unread.push(bytes);
    this.process.run(() => this.#read());
  }

  #read() {
    while (!this.#paused && !this.#closed && this.#unread.length > 0) {
      const bytes = this.#unread.shift();
      if (bytes) this.emit('data', bytes);
      else this.destroy();
    }
  }
}

export function streamPair(timeline, near, far) {
  const ends = [new End(timeline, near.process, near.path), new End(timeline, far.process, far.path)];
  [ends[0].other, ends[1].other] = [ends[1], ends[0]];
  return ends;
}

export const LOCAL_PATH = { delayMs: () => 0.1, open: () => true, bytesPerMs: Number.POSITIVE_INFINITY, carried() {} };
