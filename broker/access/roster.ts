import { createHash } from 'node:crypto';
import { decodeJson } from '../ledger/entry.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Account, account, type Listing, type Rule, rule, type Subject } from './records.ts';

const ruleList = rule.array();

export interface User extends Account {
  /** Names the password, and tells nothing of it. */
  proof: string;
}

/** The ledger's users and rules, in memory. */
export class Roster {
  revision = 0;
  changed: (() => void) | undefined;
  readonly #users = new Map<string, User>();
  readonly #rules = new Map<Subject, Rule[]>();
  #hashes: string[] | undefined;

  constructor(private readonly ledger: Ledger) {
    for (const kind of ['user', 'rules'] as const) {
      for (const { key, value } of ledger.all(kind)) this.#take(kind, key, value);
      ledger.watch(kind, ({ key, value }) => this.#take(kind, key, value));
    }
  }

  get hasUsers(): boolean {
    return this.#users.size > 0;
  }

  get hashes(): readonly string[] {
    this.#hashes ??= [...this.#users.values()].flatMap(({ hash }) => hash ?? []);
    return this.#hashes;
  }

  get subjects(): Subject[] {
    return [...this.#rules.keys()];
  }

  user(name: string): User | undefined {
    return this.#users.get(name);
  }

  /** Undefined if it never had any, which is not the same as having none left. */
  rules(subject: Subject): Rule[] | undefined {
    return this.#rules.get(subject);
  }

  list(): Listing {
    const users = [...this.#users].map(([name, { hash, admin }]) => ({ name, password: hash !== undefined, admin }));
    return {
      users: users.sort((a, b) => (a.name < b.name ? -1 : 1)),
      rules: this.subjects.sort().map((subject) => ({ subject, rules: this.rules(subject) ?? [] })),
    };
  }

  setUser(name: string, user: Account | undefined): void {
    this.#take('user', name, this.#put('user', name, user ? JSON.stringify(user) : ''));
  }

  setRules(subject: Subject, rules: Rule[]): void {
    this.#put('rules', subject, JSON.stringify(rules));
    this.#rules.set(subject, rules);
    this.#revise();
  }

  /** It writes even what is there already, since that overrules an earlier change at a site that is away. */
  #put(kind: 'user' | 'rules', key: string, text: string): Buffer {
    const value = Buffer.from(text);
    this.ledger.put({ kind, key, value });
    return value;
  }

  /** An entry that cannot be read grants nothing. */
  #take(kind: 'user' | 'rules', key: string, value: Buffer): void {
    if (kind === 'rules') this.#rules.set(key as Subject, decodeJson(ruleList, { value }) ?? []);
    else if (value.length === 0) this.#users.delete(key);
    else this.#users.set(key, userOf(decodeJson(account, { value }) ?? { admin: false }));
    this.#revise();
  }

  #revise(): void {
    this.#hashes = undefined;
    this.revision++;
    this.changed?.();
  }
}

function userOf({ hash, admin }: Account): User {
  const proof = createHash('sha256')
    .update(hash ?? '')
    .digest('base64url');
  return { hash, admin, proof };
}
