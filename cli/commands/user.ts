import { type Command, Option } from 'commander';
import { hashPassword } from '../../broker/access/hashes.ts';
import { isUserName, NAME_FORM } from '../../broker/access/records.ts';
import { SetupError } from '../../wire/errors.ts';
import { formatTable } from '../output/table.ts';
import { counted, describeRights, rulesOf } from '../users/describe.ts';
import { addDeskFlags, type DeskFlags, openDesk } from '../users/desk.ts';
import { readAclFile, readPasswordFile } from '../users/mosquitto.ts';
import { newPassword } from '../users/secrets.ts';

const EXAMPLES = `
A change at any broker reaches the whole network. Without --port, --data or --config it goes to the broker on this
host, or to its data directory if it does not run.

Examples:
  skerry user add alice
  skerry user add crane-2 --no-password --data /var/lib/skerry
  skerry user import --password-file /etc/mosquitto/passwd --acl-file /etc/mosquitto/acl`;

interface AddFlags extends DeskFlags {
  password?: string | false;
  keepPassword?: boolean;
  admin?: boolean;
}

interface ImportFlags extends DeskFlags {
  passwordFile?: string;
  aclFile?: string;
  merge?: boolean;
}

export function define(command: Command): void {
  command.description('Manage the users of the network.').addHelpText('after', EXAMPLES);
  const subcommand = (usage: string, description: string): Command =>
    addDeskFlags(command.command(usage).description(description));
  subcommand('add <NAME>', 'add a user, or change one')
    .option('--password <PASSWORD>', 'the password (default: ask, or read a line of standard input)')
    .option('--no-password', 'the user logs in by client certificate only')
    .addOption(new Option('--keep-password', "leave an existing user's password as it is").conflicts('password'))
    .option('--admin', 'the user may change users and rules over HTTP')
    .option('--no-admin', 'take that right away')
    .action(add);
  subcommand('remove <NAME>', 'remove a user and its rules, and disconnect its clients').action(remove);
  subcommand('list', 'list the users').option('--json', 'print JSON').action(list);
  subcommand('import', "import Mosquitto's users and rules")
    .option('--password-file <FILE>', 'adds its users, or changes their passwords')
    .option('--acl-file <FILE>', 'replaces all rules')
    .option('--merge', "add the ACL file's rules to those that there are")
    .action(importFiles);
}

async function add(name: string, { password, keepPassword, admin, ...flags }: AddFlags): Promise<void> {
  if (!isUserName(name)) throw new SetupError(`${JSON.stringify(name)} cannot be a name: give ${NAME_FORM}`);
  const desk = await openDesk(flags);
  const newHash = async () => (password === false ? null : hashPassword(await newPassword(name, password)));
  const listing = await desk.change({
    action: 'add-user',
    name,
    admin,
    hash: keepPassword ? undefined : await newHash(),
  });
  const verb = desk.listing.users.some((user) => user.name === name) ? 'changed' : 'added';
  console.log(`${verb} ${name}, who may use ${describeRights(rulesOf(listing), name)}`);
  if (desk.listing.users.length === 0)
    console.error('clients must now log in, except at brokers with --allow-anonymous');
}

async function remove(name: string, flags: DeskFlags): Promise<void> {
  const { users } = await (await openDesk(flags)).change({ action: 'remove-user', name });
  console.log(`removed ${name}`);
  if (users.length === 0) console.error('no user is left, so listeners on loopback let anybody in again');
}

async function list(flags: DeskFlags & { json?: boolean }): Promise<void> {
  const { listing } = await openDesk(flags);
  const rules = rulesOf(listing);
  const rows = listing.users.map(({ name, password, admin }) => [
    name,
    password ? 'password' : 'certificate',
    admin ? 'yes' : 'no',
    describeRights(rules, name),
  ]);
  if (flags.json) console.log(JSON.stringify(listing.users, null, 2));
  else if (rows.length === 0) console.error('there are no users: add one with "skerry user add NAME"');
  else console.log(formatTable([['NAME', 'LOGIN', 'ADMIN', 'MAY USE'], ...rows]));
}

async function importFiles({ passwordFile, aclFile, merge, ...flags }: ImportFlags): Promise<void> {
  if (passwordFile === undefined && aclFile === undefined) {
    throw new SetupError('there is nothing to import: pass --password-file, --acl-file or both');
  }
  const users = passwordFile === undefined ? [] : readPasswordFile(passwordFile);
  const rules = aclFile === undefined ? undefined : readAclFile(aclFile);
  const listing = await (await openDesk(flags)).change({ action: 'import', users, rules, merge });
  if (passwordFile !== undefined) console.log(`imported ${counted(users.length, 'user')}`);
  if (!rules) return;
  const count = rules.flatMap((list) => list.rules).length;
  console.log(`imported ${counted(count, 'rule')}: what no rule allows is now denied to everybody`);
  const names = new Set(listing.users.map(({ name }) => `user ${name}`));
  const missing = rules.filter(({ subject }) => subject.startsWith('user ') && !names.has(subject));
  if (missing.length === 0) return;
  console.error(
    `${missing[0]?.subject}${missing.length > 1 ? ` and ${missing.length - 1} more` : ''} of ${aclFile} cannot log in yet: ` +
      'import the password file, or for a certificate use "skerry user add NAME --no-password"',
  );
}
