import { explain, type Query, Refusal } from './api.ts';
import { byId, type Child, patch } from './dom.ts';
import { Poll } from './poll.ts';

/** A search may go through a million filters. */
const EVERY_MS = 2000;

interface Source<Answer> {
  query(search: string): Query;
  render(answer: Answer, search: string): Child[];
}

/** A section with a search field and a table, named as its page of the API is. */
export class Listing<Answer> {
  readonly #poll: Poll<Answer>;

  constructor(name: string, { query, render }: Source<Answer>) {
    const search = byId<HTMLInputElement>(`${name}-search`);
    const rows = byId(`${name}-rows`);
    const note = byId(`${name}-note`);
    this.#poll = new Poll({
      page: name,
      everyMs: EVERY_MS,
      query: () => query(search.value),
      show(answer) {
        patch(note);
        patch(rows, ...render(answer, search.value));
      },
      fail(error) {
        patch(note, explain(error));
        if (error instanceof Refusal) patch(rows);
      },
    });
    byId(`${name}-section`).addEventListener('input', () => this.#poll.startAfterTyping());
  }

  open(): void {
    this.#poll.start();
  }

  close(): void {
    this.#poll.stop();
  }
}
