import { EventEmitter } from 'node:events';
import { Fifo } from '../../wire/fifo.ts';

const FIRST_RETRY_MS = 200;
const MAX_RETRY_MS = 120_000;
const SEGMENT_BYTES = 1400;

/** One end of a TCP connection. What a cut drops is sent again, with TCP's backoff. */
class End extends EventEmitter {
  writableLength = 0;
  other: End;
  #closed = false;
  #ended = false;
  #paused = false;
  #unread = new Fifo();
  #segments = new Fifo();
  #busyUntilMs = 0;
  #retryMs = FIRST_RETRY_MS;

  /** `path` has `delayMs()`, `open()`, `bytesPerMs` and `carried(bytes)`. */
  constructor(
    private readonly timeline,
    readonly process,
    private readonly path,
  ) {
    super();
  }

  write(bytes) {
    if (this.#closed || this.#ended) return false;
    const step = Number.isFinite(this.path.bytesPerMs) ? SEGMENT_BYTES : bytes.length;
    for (let at = 0; at < bytes.length; at += step) this.#send(Buffer.from(bytes.subarray(at, at + step)));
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

  #close() {
    if (!this.#closed) this.process.defer(() => this.emit('close'));
    this.#closed = true;
  }

  #send(bytes) {
    const { nowMs } = this.timeline;
    this.#busyUntilMs = Math.max(nowMs, this.#busyUntilMs) + (bytes?.length ?? 0) / this.path.bytesPerMs;
    this.#segments.push({ bytes, dueMs: this.#busyUntilMs + this.path.delayMs() });
    if (this.#segments.length === 1) this.#arriveLater(this.#segments.at(0).dueMs - nowMs);
  }

  #arriveLater(delayMs) {
    this.timeline.after(Math.max(0, delayMs), () => {
      if (this.#segments.length === 0) return;
      if (!this.path.open()) {
        if (!this.#closed || this.#retryMs < 5000) this.#arriveLater(this.#retryMs);
        this.#retryMs = Math.min(MAX_RETRY_MS, 2 * this.#retryMs);
        return;
      }
      this.#retryMs = FIRST_RETRY_MS;
      const { bytes } = this.#segments.shift();
      if (this.#segments.length > 0) this.#arriveLater(this.#segments.at(0).dueMs - this.timeline.nowMs);
      this.path.carried(bytes?.length ?? 0);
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
