const MAX_CHARACTERS = 4 * 2 ** 20;
const ENTRY_CHARACTERS = 64;

/** Remembers what was worked out for each topic, until the revision of its source changes. */
export class MatchCache<T> {
  readonly #matches = new Map<string, T>();
  #characters = 0;
  #revision = 0;

  constructor(private readonly match: (topic: string) => T) {}

  get(topic: string, revision: number): T {
    if (revision !== this.#revision || this.#characters > MAX_CHARACTERS) {
      this.#matches.clear();
      this.#characters = 0;
      this.#revision = revision;
    }
    let matched = this.#matches.get(topic);
    if (matched === undefined) {
      matched = this.match(topic);
      this.#matches.set(topic, matched);
      this.#characters += topic.length + ENTRY_CHARACTERS;
    }
    return matched;
  }
}
