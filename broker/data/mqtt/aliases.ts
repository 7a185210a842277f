import { Reason, Violation } from './codes.ts';

/** How many a client may give. */
export const MAX_ALIASES = 1024;
/** The topics that one client's aliases may stand for, in each direction. */
const MAX_ALIASED_BYTES = 16 * 2 ** 20;

/** The topic aliases that a client has given. */
export class ClientAliases {
  #topics: Map<number, string> | undefined;
  #bytes = 0;

  /** With a topic, the alias stands for that from now on [MQTT-3.3.2-8, MQTT-3.3.2-9]. */
  resolve(alias: number, topic: string): string {
    if (alias === 0 || alias > MAX_ALIASES) {
      throw new Violation(Reason.topicAliasInvalid, `its topic alias ${alias} is not from 1 to ${MAX_ALIASES}`);
    }
    this.#topics ??= new Map();
    const known = this.#topics.get(alias);
    if (topic === '') {
      if (known === undefined) throw new Violation(Reason.protocolError, `its topic alias ${alias} stands for nothing`);
      return known;
    }
    this.#bytes += topic.length - (known?.length ?? 0);
    if (this.#bytes > MAX_ALIASED_BYTES) throw new Violation(Reason.quotaExceeded, 'its aliased topics are too long');
    this.#topics.set(alias, topic);
    return topic;
  }
}

/** The topic aliases that the broker has given to a client. Each stays for as long as the connection. */
export class BrokerAliases {
  readonly #aliases = new Map<string, number>();
  #bytes = 0;

  constructor(private readonly maximum: number) {}

  /** The next that is free, or 0. */
  get free(): number {
    return this.#aliases.size < this.maximum && this.#bytes < MAX_ALIASED_BYTES ? this.#aliases.size + 1 : 0;
  }

  /** 0 if it has none. */
  of(topic: string): number {
    return this.#aliases.get(topic) ?? 0;
  }

  give(topic: string): void {
    this.#aliases.set(topic, this.#aliases.size + 1);
    this.#bytes += topic.length;
  }
}
