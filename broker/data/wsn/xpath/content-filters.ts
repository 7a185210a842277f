import { allowance } from './allowance.ts';
import { Evaluator } from './evaluator.ts';
import type { XPathFilter } from './filter.ts';
import type { Job, Verdict } from './filter-thread.ts';

const TURN_JOBS = 64;
const TURN_CHARS = 2 ** 16;

/** Evaluates XPath filters off the broker's thread, and the costly ones on other threads than the rest. */
export class ContentFilters {
  readonly #evaluators = { quick: new Evaluator(), medium: new Evaluator(), slow: new Evaluator() };

  /**
   * Says for each payload whether it passes all of the filters. The owner, who has one call pending at most, pays
   * for the time. Rejects without a verdict after `close`, on the signal, or if a thread cannot run.
   */
  async select(owner: object, filters: XPathFilter[], payloads: string[], signal?: AbortSignal): Promise<Verdict[]> {
    if (filters.length === 0) return payloads.map(() => true);
    const verdicts: Verdict[] = [];
    let attempt = 0;
    while (verdicts.length < payloads.length) {
      signal?.throwIfAborted();
      const jobs = nextJobs(payloads, verdicts.length, attempt);
      const evaluator = this.#evaluators[jobs[0]?.allowed.pace ?? 'quick'];
      const { verdicts: reached, overrun } = await evaluator.take(owner, { filters, jobs });
      verdicts.push(...reached);
      const givenUp = overrun && jobs[reached.length]?.allowed.last;
      if (givenUp)
        verdicts.push({ gaveUp: `the XPath filter is too costly for the payload (${overrun}): simplify it` });
      attempt = overrun && !givenUp ? attempt + 1 : 0;
    }
    return verdicts;
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#evaluators).map((evaluator) => evaluator.close()));
  }
}

/** First attempts go several at a time, and a later one goes alone. */
function nextJobs(payloads: string[], from: number, attempt: number): Job[] {
  const jobs: Job[] = [];
  let chars = 0;
  for (const payload of payloads.slice(from, from + (attempt === 0 ? TURN_JOBS : 1))) {
    chars += payload.length;
    if (jobs.length > 0 && chars > TURN_CHARS) break;
    jobs.push({ payload, allowed: allowance(payload.length, attempt) });
  }
  return jobs;
}
