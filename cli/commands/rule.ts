import { Argument, type Command } from 'commander';
import { isUserName, type Listing, NAME_FORM, RIGHTS, type Rule, type Subject } from '../../broker/access/records.ts';
import { isFilter, isShared } from '../../topics/filters.ts';
import { SetupError } from '../../wire/errors.ts';
import { formatTable } from '../output/table.ts';
import { describeRights, rulesOf } from '../users/describe.ts';
import { addDeskFlags, type DeskFlags, openDesk } from '../users/desk.ts';

const EXAMPLES = `
A user may use all topics until there is a rule for it, or one for everybody. From then on it may do only what a rule
allows. In a filter, %u stands for the user's name and %c for the client id.

Examples:
  skerry rule add read "plant/#" --user alice
  skerry rule add readwrite "devices/%u/#" --everybody`;

interface RuleFlags extends DeskFlags {
  user?: string;
  everybody?: boolean;
  anonymous?: boolean;
}

export function define(command: Command): void {
  command.description('Say who may publish and subscribe to what.').addHelpText('after', EXAMPLES);
  for (const verb of ['add', 'remove'] as const) {
    addDeskFlags(command.command(verb).description(`${verb} a rule`))
      .addArgument(new Argument('<RIGHT>', 'read is to subscribe, and write to publish').choices(RIGHTS))
      .argument('<FILTER>', 'a topic filter')
      .option('--user <NAME>', 'the rule is for this user')
      .option('--everybody', 'the rule is for all clients')
      .option('--anonymous', 'the rule is for clients that do not log in')
      .action((right: Rule['right'], filter: string, flags: RuleFlags) => change(verb, { right, filter }, flags));
  }
  addDeskFlags(command.command('list').description('list the rules')).option('--json', 'print JSON').action(list);
}

async function change(verb: 'add' | 'remove', rule: Rule, flags: RuleFlags): Promise<void> {
  const subject = subjectIn(flags);
  if (!isFilter(rule.filter)) {
    throw new SetupError(`"${rule.filter}" is no topic filter: + and # fill a level, and # only the last`);
  }
  if (verb === 'add' && isShared(rule.filter)) {
    throw new SetupError('rules are about topics, also in a shared subscription: leave out "$share/GROUP/"');
  }
  const desk = await openDesk(flags);
  const listing = await desk.change({ action: `${verb}-rule`, subject, rule });
  console.log(`${verb === 'add' ? 'added' : 'removed'} ${rule.right} ${rule.filter} for ${subject}`);
  const note = noteOn(desk.listing, listing, flags);
  if (note) console.error(note);
}

function subjectIn({ user, everybody, anonymous }: RuleFlags): Subject {
  if ([user, everybody, anonymous].filter((flag) => flag !== undefined).length !== 1) {
    throw new SetupError('say whom the rule is for: pass one of --user NAME, --everybody and --anonymous');
  }
  if (user === undefined) return everybody ? 'everybody' : 'anonymous';
  if (!isUserName(user)) throw new SetupError(`${JSON.stringify(user)} cannot be a name: give ${NAME_FORM}`);
  return `user ${user}`;
}

/** The first rule takes away all that it does not give, which is worth saying. */
function noteOn(before: Listing, after: Listing, { user, everybody }: RuleFlags): string | undefined {
  if (user !== undefined && !after.users.some(({ name }) => name === user)) {
    return `there is no user ${user} yet: check the spelling, or add it with "skerry user add"`;
  }
  if (!everybody) return `${user ?? 'anonymous clients'} may now use ${describeRights(rulesOf(after), user ?? null)}`;
  const first = !rulesOf(before).has('everybody');
  return first ? 'what no rule allows is now denied to everybody' : undefined;
}

async function list(flags: DeskFlags & { json?: boolean }): Promise<void> {
  const lists = (await openDesk(flags)).listing.rules;
  const rows = lists.flatMap(({ subject, rules }) =>
    rules.length === 0
      ? [[subject, 'none', '']]
      : rules.map(({ right, filter, literal }) => [subject, right, literal ? `${filter}  (no placeholders)` : filter]),
  );
  if (flags.json) console.log(JSON.stringify(lists, null, 2));
  else if (rows.length === 0) console.error('there are no rules, so whoever is let in may use all topics');
  else console.log(formatTable([['FOR', 'RIGHT', 'FILTER'], ...rows]));
}
