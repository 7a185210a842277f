import { Late, type Query, Refusal, request } from './api.ts';

const LATE_MS = 4000;
const TIMEOUT_MS = 30_000;
const TYPING_MS = 150;

interface Question<Answer> {
  page: string;
  everyMs: number;
  query(): Query;
  show(answer: Answer): void;
  fail(error: unknown): void;
}

/** Asks again and again, one request at a time, while the page is in sight. */
export class Poll<Answer> {
  #run: AbortController | undefined;
  #answered = false;

  constructor(private readonly question: Question<Answer>) {
    document.addEventListener('visibilitychange', () => this.#run && this.start());
  }

  /** Starts afresh, so that the answer to an earlier query is never shown. */
  start(delayMs = 0): void {
    this.stop();
    this.#run = new AbortController();
    this.#schedule(this.#run.signal, delayMs);
  }

  startAfterTyping(): void {
    this.start(TYPING_MS);
  }

  stop(): void {
    this.#run?.abort();
    this.#run = undefined;
  }

  #schedule(stopped: AbortSignal, delayMs: number): void {
    setTimeout(() => stopped.aborted || document.hidden || this.#ask(stopped), delayMs);
  }

  async #ask(stopped: AbortSignal): Promise<void> {
    const { page, everyMs, query, show, fail } = this.question;
    const late = setTimeout(() => fail(new Late()), LATE_MS);
    // The first request has no deadline, which would close the browser's prompt while a password is typed.
    const signal = this.#answered ? AbortSignal.any([stopped, AbortSignal.timeout(TIMEOUT_MS)]) : stopped;
    await request(page, query(), signal)
      .then((response) => {
        this.#answered = true;
        return response.json();
      })
      .finally(() => clearTimeout(late))
      .then(show, (error) => {
        if (stopped.aborted) return;
        // The browser would prompt for a password each time.
        if (error instanceof Refusal && error.needsLogin) this.stop();
        fail(error);
      })
      .finally(() => this.#schedule(stopped, everyMs));
  }
}
