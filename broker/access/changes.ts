import { SetupError } from '../../wire/errors.ts';
import { type Change, type Rule, type RuleList, subjectOf } from './records.ts';
import type { Roster } from './roster.ts';

/** Makes all of a change, or throws a SetupError and makes none of it. */
export function applyChange(roster: Roster, change: Change): void {
  switch (change.action) {
    case 'add-user':
      addUser(roster, change);
      break;
    case 'remove-user':
      removeUser(roster, change.name);
      break;
    case 'add-rule':
      addRules(roster, { subject: change.subject, rules: [change.rule] });
      break;
    case 'remove-rule': {
      const { subject, rule } = change;
      const rules = roster.rules(subject) ?? [];
      const rest = rules.filter(({ right, filter }) => right !== rule.right || filter !== rule.filter);
      if (rest.length === rules.length) {
        throw new SetupError(`there is no such rule for ${subject}: "skerry rule list" shows the rules`);
      }
      roster.setRules(subject, rest);
      break;
    }
    case 'import':
      // Other brokers take entries in this order, so none has a user before it has the user's rules.
      if (change.rules) importRules(roster, change.rules, change.merge ?? false);
      for (const user of change.users) addUser(roster, user);
  }
}

function addUser(roster: Roster, { name, hash, admin }: { name: string; hash?: string | null; admin?: boolean }): void {
  const former = roster.user(name);
  if (!former && hash === undefined) throw noSuchUser(name);
  roster.setUser(name, {
    hash: hash === null ? undefined : (hash ?? former?.hash),
    admin: admin ?? former?.admin ?? false,
  });
}

function removeUser(roster: Roster, name: string): void {
  if (!roster.user(name)) throw noSuchUser(name);
  roster.setUser(name, undefined);
  // A change at a site that is away may bring the user back, and it must not then be free of rules.
  if (roster.rules(subjectOf(name))) roster.setRules(subjectOf(name), []);
}

function addRules(roster: Roster, { subject, rules }: RuleList): void {
  const all = [...(roster.rules(subject) ?? []), ...rules];
  const spell = ({ right, filter, literal }: Rule): string => `${right} ${literal} ${filter}`;
  roster.setRules(subject, [...new Map(all.map((rule) => [spell(rule), rule])).values()]);
}

/** An ACL file confines everybody, whether or not it has a pattern. */
function importRules(roster: Roster, lists: RuleList[], merge: boolean): void {
  if (!merge) for (const subject of roster.subjects) roster.setRules(subject, []);
  for (const list of lists) addRules(roster, list);
  if (!roster.rules('everybody')) roster.setRules('everybody', []);
}

function noSuchUser(name: string): SetupError {
  return new SetupError(`there is no user ${JSON.stringify(name)}: "skerry user list" shows the users`);
}
