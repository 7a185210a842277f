import { hasWildcard } from '../../topics/filters.ts';
import type { Permit } from './permit.ts';
import { subjectOf } from './records.ts';
import type { Roster } from './roster.ts';
import { NO_RULES, type RuleSet, ruleSetFor } from './rule-set.ts';

export const EVERYTHING = answering(true);
const NOTHING = answering(false);

function answering(answer: boolean): Permit {
  const always = (): boolean => answer;
  return { mayPublish: always, mayReceive: always, maySubscribe: always, mayShare: always };
}

/** Follows the roster. While that stays as it is, a question costs one comparison more than its answer. */
export class ClientPermit implements Permit {
  #revision = -1;
  #rights = NOTHING;

  constructor(
    private readonly roster: Roster,
    private readonly user: string | null,
    private readonly clientId: string,
  ) {}

  mayPublish(topic: string): boolean {
    return this.#current().mayPublish(topic);
  }

  mayReceive(topic: string): boolean {
    return this.#current().mayReceive(topic);
  }

  maySubscribe(filter: string): boolean {
    return this.#current().maySubscribe(filter);
  }

  mayShare(filter: string): boolean {
    return this.#current().mayShare(filter);
  }

  #current(): Permit {
    if (this.#revision !== this.roster.revision) {
      this.#revision = this.roster.revision;
      this.#rights = rightsOf(this.roster, this.user, this.clientId);
    }
    return this.#rights;
  }
}

function rightsOf(roster: Roster, user: string | null, clientId: string): Permit {
  if (user !== null && !roster.user(user)) return NOTHING;
  const [own, common] = [roster.rules(subjectOf(user)), roster.rules('everybody')];
  if (!own && !common) return EVERYTHING;
  const ownSet = own ? ruleSetFor(own, user, clientId) : NO_RULES;
  // Mosquitto gives such a client nothing from its patterns, not even from those without a placeholder.
  const suspect = hasWildcard(user ?? '') || hasWildcard(clientId);
  const commonSet = common && !suspect ? ruleSetFor(common, user, clientId) : NO_RULES;
  return ownSet && commonSet ? new Confined(ownSet, commonSet) : NOTHING;
}

/** As in Mosquitto, a client's own rules are asked before those for everybody, and in each a denial comes first. */
class Confined implements Permit {
  constructor(
    private readonly own: RuleSet,
    private readonly common: RuleSet,
  ) {}

  mayPublish(topic: string): boolean {
    const { own, common } = this;
    if (own.deny.matches(topic)) return false;
    return own.write.matches(topic) || (common.write.matches(topic) && !common.deny.matches(topic));
  }

  mayReceive(topic: string): boolean {
    const { own, common } = this;
    if (own.deny.matches(topic)) return false;
    return own.read.matches(topic) || (common.read.matches(topic) && !common.deny.matches(topic));
  }

  maySubscribe(filter: string): boolean {
    return this.own.readsPartOf(filter, NO_RULES) || this.common.readsPartOf(filter, this.own);
  }

  mayShare(filter: string): boolean {
    return this.own.readsAllOf(filter, NO_RULES) || this.common.readsAllOf(filter, this.own);
  }
}
