import { type Listing, type Rule, type Subject, subjectOf } from '../../broker/access/records.ts';

type RulesBySubject = Map<Subject, Rule[]>;

export function rulesOf(listing: Listing): RulesBySubject {
  return new Map(listing.rules.map(({ subject, rules }) => [subject, rules]));
}

export function counted(count: number, thing: string): string {
  return `${count} ${thing}${count === 1 ? '' : 's'}`;
}

/** What a user may do, or an anonymous client, to follow the words "may use". */
export function describeRights(rules: RulesBySubject, user: string | null): string {
  const lists = [rules.get(subjectOf(user)), rules.get('everybody')];
  if (lists.every((list) => list === undefined)) return 'all topics';
  const applying = lists.flatMap((list) => list ?? []);
  if (applying.every(({ right }) => right === 'deny')) return 'no topic until a rule allows one';
  return `the topics of ${counted(applying.length, 'rule')}`;
}
