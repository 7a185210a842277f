import type { Clock } from '../wire/clock.ts';
import type { Link } from '../wire/link.ts';
import type { FromManager, Outcome, Query } from '../wire/manager-protocol.ts';

const PATIENCE_MS = 10_000;
/** Anybody who reaches the HTTP port can cause one, and each takes a little of a link. */
const MAX_PENDING = 64;

interface Pending {
  link: Link;
  settle(outcome: Outcome | undefined): void;
}

/** What the manager has asked representatives for its dashboard. */
export class Queries {
  readonly #pending = new Map<number, Pending>();
  #tickets = 0;

  constructor(private readonly clock: Clock) {}

  /** Undefined if the link ends first. */
  ask(link: Link, question: Pick<Query, 'page' | 'visitor'>): Promise<Outcome | undefined> {
    return new Promise((resolve) => {
      if (this.#pending.size >= MAX_PENDING) return resolve(unavailable('too many requests are waiting: try again'));
      const ticket = ++this.#tickets;
      const late = unavailable(`the representative has not answered in ${PATIENCE_MS / 1000} s: try again`);
      const deadline = this.clock.after(PATIENCE_MS, () => settle(late));
      const settle = (outcome: Outcome | undefined): void => {
        deadline.cancel();
        this.#pending.delete(ticket);
        resolve(outcome);
      };
      this.#pending.set(ticket, { link, settle });
      link.sendControl({ type: 'query', ticket, ...question } satisfies FromManager);
    });
  }

  answered(link: Link, ticket: number, outcome: Outcome): void {
    const pending = this.#pending.get(ticket);
    if (pending?.link === link) pending.settle(outcome);
  }

  closed(link: Link): void {
    for (const pending of this.#pending.values()) if (pending.link === link) pending.settle(undefined);
  }
}

function unavailable(error: string): Outcome {
  return { code: 503, body: { error } };
}
