import type { Clock } from '../wire/clock.ts';
import type { Link } from '../wire/link/link.ts';
import type { FromManager, Outcome, Query, ToManager } from '../wire/manager-protocol.ts';

const PATIENCE_MS = 30_000;
/** Anybody who reaches the HTTP port can cause one, and each takes a little of a link. */
const MAX_PENDING = 64;
/** A page is kept for so many times as long as it took to cross, so that polling it takes a fifth of a slow link. */
const REST_FACTOR = 4;
/** What crosses faster than this is not worth showing twice. */
const SLOW_MS = 200;

type Question = Pick<Query, 'page' | 'visitor'>;

interface Pending {
  link: Link;
  /** Undefined if the link has ended. */
  settle(outcome: Outcome | undefined, workMs?: number): void;
}

/** What the manager has asked representatives for its dashboard. */
export class Queries {
  readonly #pending = new Map<number, Pending>();
  #kept: { link: Link; page: string; outcome: Outcome; untilMs: number }[] = [];
  #tickets = 0;

  constructor(private readonly clock: Clock) {}

  /** Undefined if the link ends first. The visitor is checked each time, also for a page that is kept. */
  async ask(link: Link, question: Question): Promise<Outcome | undefined> {
    const page = JSON.stringify(question.page);
    this.#kept = this.#kept.filter(({ untilMs }) => untilMs > this.clock.nowMs());
    const kept = this.#kept.find((one) => one.link === link && one.page === page);
    const { outcome, crossingMs } = await this.#send(link, kept ? { ...question, page: null } : question);
    if (outcome?.code !== 200) return outcome;
    if (!kept && question.page && crossingMs > SLOW_MS) {
      this.#kept.push({ link, page, outcome, untilMs: this.clock.nowMs() + REST_FACTOR * crossingMs });
    }
    return kept?.outcome ?? outcome;
  }

  answered(link: Link, { ticket, workMs, code, body }: Extract<ToManager, { type: 'outcome' }>): void {
    const pending = this.#pending.get(ticket);
    if (pending?.link === link) pending.settle({ code, body }, workMs);
  }

  closed(link: Link): void {
    for (const pending of this.#pending.values()) if (pending.link === link) pending.settle(undefined);
  }

  #send(link: Link, question: Question): Promise<{ outcome: Outcome | undefined; crossingMs: number }> {
    const { clock } = this;
    const ticket = ++this.#tickets;
    const askedAtMs = clock.nowMs();
    return new Promise((resolve) => {
      const late = unavailable(`the representative has not answered in ${PATIENCE_MS / 1000} s: try again`);
      const deadline = clock.after(PATIENCE_MS, () => settle(late));
      const settle: Pending['settle'] = (outcome, workMs = 0) => {
        deadline.cancel();
        this.#pending.delete(ticket);
        resolve({ outcome, crossingMs: clock.nowMs() - askedAtMs - workMs });
      };
      if (this.#pending.size >= MAX_PENDING) return settle(unavailable('too many requests are waiting: try again'));
      this.#pending.set(ticket, { link, settle });
      link.sendControl({ type: 'query', ticket, ...question } satisfies FromManager);
    });
  }
}

function unavailable(error: string): Outcome {
  return { code: 503, body: { error } };
}
