const MAX_BYTES = 32 * 2 ** 20;
/** What an entry costs beyond its topic, and each item of its match. */
const ENTRY_BYTES = 128;
const ITEM_BYTES = 64;

/** Remembers what was worked out for each topic, until the revision of its source changes. */
export class MatchCache<T extends readonly unknown[]> {
  readonly #matches = new Map<string, T>();
  #bytes = 0;
  #revision = 0;

  constructor(private readonly match: (topic: string) => T) {}

  get(topic: string, revision: number): T {
    if (revision !== this.#revision || this.#bytes > MAX_BYTES) {
      this.#matches.clear();
      this.#bytes = 0;
      this.#revision = revision;
    }
    let matched = this.#matches.get(topic);
    if (matched === undefined) {
      matched = this.match(topic);
      this.#matches.set(topic, matched);
      this.#bytes += ENTRY_BYTES + topic.length + ITEM_BYTES * matched.length;
    }
    return matched;
  }
}
