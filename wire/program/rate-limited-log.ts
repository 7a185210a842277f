import type { Clock } from '../clock.ts';
import type { Logger } from './logger.ts';

const QUIET_MS = 60_000;
const MAX_SUBJECTS = 256;

/** Warns about each subject once a minute, however often it comes up. */
export class RateLimitedLog {
  readonly #warnedAtMs = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  warn(subject: string, message: string): void {
    const nowMs = this.clock.nowMs();
    for (const [known, atMs] of this.#warnedAtMs) {
      if (nowMs - atMs < QUIET_MS) break;
      this.#warnedAtMs.delete(known);
    }
    if (this.#warnedAtMs.has(subject) || this.#warnedAtMs.size >= MAX_SUBJECTS) return;
    this.#warnedAtMs.set(subject, nowMs);
    this.logger.warn(message);
  }
}
