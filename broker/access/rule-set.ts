import { hasWildcard } from '../../topics/filters.ts';
import { FilterList, intersect } from './filter-list.ts';
import { hasPlaceholder, type Rule } from './records.ts';

/** The rules of one subject, with their placeholders filled. */
export class RuleSet {
  readonly deny: FilterList;
  readonly read: FilterList;
  readonly write: FilterList;

  constructor(rules: Rule[]) {
    const having = (...rights: Rule['right'][]): FilterList =>
      new FilterList(rules.filter(({ right }) => rights.includes(right)).map(({ filter }) => filter));
    this.deny = having('deny');
    this.read = having('read', 'readwrite');
    this.write = having('write', 'readwrite');
  }

  /** Whether it lets some of the filter's topics be read, that no single rule denies. */
  readsPartOf(filter: string, overruling: RuleSet): boolean {
    return this.read.filters.some((readable) => {
      const part = intersect(readable, filter);
      if (part === undefined) return false;
      const covers = (denied: string): boolean => intersect(denied, part) === part;
      return !this.deny.filters.some(covers) && !overruling.deny.filters.some(covers);
    });
  }

  /** Whether one rule lets all of the filter's topics be read, and none denies any. */
  readsAllOf(filter: string, overruling: RuleSet): boolean {
    const denials = [...this.deny.filters, ...overruling.deny.filters];
    return (
      this.read.filters.some((readable) => intersect(readable, filter) === filter) &&
      denials.every((denied) => intersect(denied, filter) === undefined)
    );
  }
}

export const NO_RULES = new RuleSet([]);

const shared = new WeakMap<Rule[], RuleSet>();

/** Clients share a set that has no placeholders. Undefined if a denial cannot be spelt with these names. */
export function ruleSetFor(rules: Rule[], user: string | null, clientId: string): RuleSet | undefined {
  const known = shared.get(rules);
  if (known) return known;
  if (!rules.some(isTemplate)) return shared.set(rules, new RuleSet(rules)).get(rules);

  const nameFor = (placeholder: string): string => (placeholder === '%u' ? (user ?? '') : clientId);
  const filled: Rule[] = [];
  for (const rule of rules) {
    if (!isTemplate(rule)) {
      filled.push(rule);
      continue;
    }
    const names = (rule.filter.match(/%[uc]/g) ?? []).map(nameFor);
    if (names.includes('')) continue;
    const filter = rule.filter.replace(/%[uc]/g, nameFor);
    if (rule.right === 'deny' && names.some(hasWildcard)) return undefined;
    const widens = names.some((name) => /[+#/]/.test(name)) || (filter.startsWith('$') && !rule.filter.startsWith('$'));
    if (rule.right === 'deny' || !widens) filled.push({ right: rule.right, filter });
  }
  return new RuleSet(filled);
}

function isTemplate({ filter, literal }: Rule): boolean {
  return !literal && hasPlaceholder(filter);
}
