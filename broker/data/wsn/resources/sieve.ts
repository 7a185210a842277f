import { TopicExpression } from '../../../../topics/topic-expression.ts';
import type { Letter } from '../../mailbox.ts';
import { payloadOf } from '../messages.ts';
import type { Parts } from '../parts.ts';
import type { XPathFilter } from '../xpath/filter.ts';

/** The filters of a subscription that its mailbox cannot apply. */
export interface Sieving {
  /** Canonical. A topic must be in each of them too. */
  moreTopics: string[];
  contentFilters: XPathFilter[];
}

/** Keeps from a subscription's consumer the letters that fail those filters. */
export class Sieve {
  readonly #topics: TopicExpression[];
  /** A letter that waits behind others, or is tried again, is not judged again. */
  readonly #passed = new WeakSet<Letter>();

  constructor(
    private readonly parts: Parts,
    private readonly owner: string,
    private readonly sieving: Sieving,
  ) {
    this.#topics = sieving.moreTopics.map(TopicExpression.fromCanonical);
  }

  /** Gives those that pass. */
  async sift(letters: Letter[], signal: AbortSignal): Promise<Letter[]> {
    const { renderer, filters, turns } = this.parts;
    const { contentFilters } = this.sieving;
    const onTopic = letters.filter(({ message }) => this.#topics.every((topics) => topics.matches(message.topic)));
    if (contentFilters.length === 0) return onTopic;

    const unjudged = onTopic.filter((letter) => !this.#passed.has(letter));
    const payloads: string[] = [];
    for (const { message } of unjudged) payloads.push((await renderer.element(payloadOf(message))).source);
    if (payloads.length === 0) return onTopic;
    const verdicts = await filters.select(this, contentFilters, payloads, signal);
    await turns.take();
    for (const [index, verdict] of verdicts.entries()) {
      if (verdict !== false) this.#passed.add(unjudged[index] as Letter);
      if (typeof verdict === 'object') this.#report(verdict.gaveUp);
    }
    return onTopic.filter((letter) => this.#passed.has(letter));
  }

  /** A consumer can drop a message that it did not want, but cannot get back one that it was not sent. */
  #report(cause: string): void {
    this.parts.context.counters.unfiltered++;
    this.parts.warnings.warn(`unfiltered ${this.owner}`, `${this.owner} gets a message unfiltered: ${cause}`);
  }
}
