import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { isHash } from '../../broker/access/hashes.ts';
import {
  hasPlaceholder,
  isUserName,
  NAME_FORM,
  RIGHTS,
  type Rule,
  type RuleList,
  type Subject,
  subjectOf,
} from '../../broker/access/records.ts';
import { isFilter } from '../../topics/filters.ts';
import { SetupError } from '../../wire/errors.ts';

interface Line {
  text: string;
  number: number;
  fault(problem: string): SetupError;
}

/** Reads what `mosquitto_passwd` writes. No message quotes a line, which may hold a password. */
export function readPasswordFile(file: string): { name: string; hash: string }[] {
  const users = new Map<string, { hash: string; number: number }>();
  for (const { text, number, fault } of linesOf(file)) {
    const colon = text.indexOf(':');
    if (colon === -1) throw fault('is not NAME:HASH: correct or remove it, or pass an ACL file as --acl-file');
    const [name, hash] = [trim(text.slice(0, colon)), trim(text.slice(colon + 1))];
    if (!isUserName(name)) throw fault(`has no usable name: give one of ${NAME_FORM}`);
    if (!isHash(hash)) throw fault(describeBadHash(hash));
    const earlier = users.get(name);
    if (earlier && earlier.hash !== hash) {
      throw fault(`gives ${JSON.stringify(name)} another password than line ${earlier.number} does: remove one`);
    }
    users.set(name, { hash, number });
  }
  if (users.size === 0) throw new SetupError(`${file} has no users: pass the password_file of mosquitto.conf`);
  return [...users].map(([name, { hash }]) => ({ name, hash }));
}

function describeBadHash(hash: string): string {
  if (/^\$(6|7|argon2id)\$/.test(hash)) {
    return 'has a hash that is damaged, or too costly to check: set that password again with mosquitto_passwd';
  }
  return 'has no hash of the kind $6$, $7$ or $argon2id$: if its passwords are plain, run "mosquitto_passwd -U" on it';
}

export function readAclFile(file: string): RuleList[] {
  const lists = new Map<Subject, Rule[]>();
  let user: string | null = null;
  for (const { text, fault } of linesOf(file)) {
    const [keyword, rest] = firstWord(text);
    if (keyword === 'user') {
      if (!isUserName(rest)) throw fault(`has no usable name: give one of ${NAME_FORM}`);
      user = rest;
    } else if (keyword === 'topic' || keyword === 'pattern') {
      const rule = ruleOf(rest, fault);
      if (keyword === 'topic' && hasPlaceholder(rule.filter)) rule.literal = true;
      const subject = keyword === 'topic' ? subjectOf(user) : 'everybody';
      lists.set(subject, lists.get(subject) ?? []);
      lists.get(subject)?.push(rule);
    } else throw fault('does not start with user, topic, pattern or #: correct or remove it');
  }
  // Most likely a copy that failed, and it would shut out every client of the network.
  if (lists.size === 0) throw new SetupError(`${file} has no rules: pass the acl_file of mosquitto.conf`);
  return [...lists].map(([subject, rules]) => ({ subject, rules }));
}

/** A single word is the filter, even if it spells a right. */
function ruleOf(text: string, fault: Line['fault']): Rule {
  const [first, rest] = firstWord(text);
  const [word, filter] = rest === '' ? ['readwrite', first] : [first, rest];
  const right = RIGHTS.find((known) => known === word);
  if (!right) {
    throw fault(`has ${JSON.stringify(word)} where read, write, readwrite or deny belongs: put one before the topic`);
  }
  if (!isFilter(filter)) {
    throw fault(`has ${JSON.stringify(filter)}, which is no topic filter: + and # fill a level, and # only the last`);
  }
  return { right, filter };
}

/** Those that are neither empty nor comments. A comment may be in any encoding. */
function linesOf(file: string): Line[] {
  const lines = read(file).split(/\r\n|\n|\r/);
  return lines.flatMap((raw, index) => {
    const fault = (problem: string): SetupError => new SetupError(`line ${index + 1} of ${file} ${problem}`);
    const bytes = Buffer.from(raw, 'latin1');
    const text = trim(new TextDecoder().decode(bytes));
    if (text === '' || text.startsWith('#')) return [];
    if (!isUtf8(bytes) || bytes.includes(0)) throw fault('is not UTF-8: save the file as UTF-8');
    return [{ text, number: index + 1, fault }];
  });
}

function read(file: string): string {
  try {
    return readFileSync(file, 'latin1');
  } catch (error) {
    throw new SetupError(
      `cannot read ${file} (${(error as NodeJS.ErrnoException).code}): check its path and permissions`,
    );
  }
}

function firstWord(text: string): [word: string, rest: string] {
  const end = text.search(/[ \t]|$/);
  return [text.slice(0, end), trim(text.slice(end))];
}

/** Other kinds of space are part of a name or topic, as they are to Mosquitto. */
function trim(text: string): string {
  return text.replace(/^[ \t\v\f]+|[ \t\v\f]+$/g, '');
}
