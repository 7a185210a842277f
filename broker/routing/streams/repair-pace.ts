/** Paths differ by topic, so a gap is given this long to close by itself, and up to twice more where answers are slow. */
const GAP_MS = 200;
/** Asking again is cheap: the origin's representative does not queue an answer that is still on its way. */
const RETRY_MS = 700;
const MIN_PAGE_BYTES = 16 * 2 ** 10;
const MAX_PAGE_BYTES = 2 * 2 ** 20;
/** A page should take no longer than this beyond the round trip. */
const PAGE_MS = 500;

/** Decides when a stream with a gap asks its origin, and for how much: one page at a time, at the pace of the link. */
export class RepairPace {
  pageBytes = MIN_PAGE_BYTES;
  #dueAtMs: number | undefined;
  #firstAskedAtMs: number | undefined;
  #bestAnswerMs: number | undefined;

  /** Whether to ask now, given that there is a gap. */
  due(nowMs: number): boolean {
    this.#dueAtMs ??= nowMs + GAP_MS + Math.min(this.#bestAnswerMs ?? 0, 2 * GAP_MS);
    return nowMs >= this.#dueAtMs;
  }

  asked(nowMs: number): void {
    this.#firstAskedAtMs ??= nowMs;
    this.#dueAtMs = nowMs + RETRY_MS;
  }

  answered(nowMs: number): void {
    if (this.#firstAskedAtMs === undefined) return;
    const answerMs = nowMs - this.#firstAskedAtMs;
    this.#bestAnswerMs = Math.min(this.#bestAnswerMs ?? answerMs, answerMs);
    const pageBytes = answerMs < this.#bestAnswerMs + PAGE_MS ? this.pageBytes * 2 : this.pageBytes / 2;
    this.pageBytes = Math.min(MAX_PAGE_BYTES, Math.max(MIN_PAGE_BYTES, pageBytes));
    this.reset();
  }

  /** The stream has moved on. */
  reset(): void {
    this.#dueAtMs = this.#firstAskedAtMs = undefined;
  }
}
