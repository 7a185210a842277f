/** Paths differ by topic, so a gap is given this long to close by itself, and longer where answers are slow. */
const GAP_MS = 200;
const RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;
const MIN_PAGE_BYTES = 16 * 2 ** 10;
const MAX_PAGE_BYTES = 2 * 2 ** 20;
/** A page should take no longer than this beyond the round trip. */
const PAGE_MS = 500;

/** Decides when a stream with a gap asks its origin, and for how much: one page at a time, at the pace of the link. */
export class RepairPace {
  pageBytes = 4 * MIN_PAGE_BYTES;
  #gapSinceMs: number | undefined;
  #askedAtMs: number | undefined;
  #retryMs = RETRY_MS;
  #bestAnswerMs: number | undefined;

  /** Whether to ask now, given that there is a gap. */
  due(nowMs: number): boolean {
    this.#gapSinceMs ??= nowMs;
    if (this.#askedAtMs === undefined) return nowMs - this.#gapSinceMs >= GAP_MS + (this.#bestAnswerMs ?? 0);
    if (nowMs - this.#askedAtMs < this.#retryMs) return false;
    this.#retryMs = Math.min(MAX_RETRY_MS, 2 * this.#retryMs);
    return true;
  }

  asked(nowMs: number): void {
    this.#askedAtMs = nowMs;
  }

  answered(nowMs: number): void {
    if (this.#askedAtMs === undefined) return;
    const answerMs = nowMs - this.#askedAtMs;
    this.#bestAnswerMs = Math.min(this.#bestAnswerMs ?? answerMs, answerMs);
    const pageBytes = answerMs < this.#bestAnswerMs + PAGE_MS ? this.pageBytes * 2 : this.pageBytes / 2;
    this.pageBytes = Math.min(MAX_PAGE_BYTES, Math.max(MIN_PAGE_BYTES, pageBytes));
    this.#retryMs = RETRY_MS + 2 * answerMs;
    this.#askedAtMs = undefined;
  }

  /** The stream has moved on by itself, or the way to the origin is a new one. */
  reset(): void {
    this.#gapSinceMs = this.#askedAtMs = undefined;
    this.#retryMs = RETRY_MS + 2 * (this.#bestAnswerMs ?? 0);
  }
}
