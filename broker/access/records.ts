import { z } from 'zod';
import { isFilter } from '../../topics/filters.ts';
import { isHash } from './hashes.ts';

// Users and rules, as the ledger keeps them and as the HTTP port takes changes to them.

export const NAME_FORM = '1 to 1024 characters, with no control character and no space at either end';
export const RIGHTS = ['read', 'write', 'readwrite', 'deny'] as const;

export function isUserName(name: string): boolean {
  return /^(?! )[^\p{Cc}\p{Cs}]{1,1024}(?<! )$/u.test(name);
}

const name = z.string().refine(isUserName, NAME_FORM);
const hash = z.string().refine(isHash, 'a password hash');

/** Without a hash, the user logs in by certificate only. */
export const account = z.object({ hash: z.string().optional(), admin: z.boolean() });

export const rule = z.object({
  right: z.enum(RIGHTS),
  filter: z.string().max(65_535).refine(isFilter, 'a topic filter'),
  /** `%u` and `%c` stand for themselves, as in a `topic` line of Mosquitto's. */
  literal: z.literal(true).optional(),
});

/** Whom rules are for. It is also their key in the ledger. */
const subject = z.union([z.enum(['everybody', 'anonymous']), z.templateLiteral(['user ', z.string().min(1)])]);

export const change = z.discriminatedUnion('action', [
  // What is left out stays as it is. A null hash removes the password.
  z.object({ action: z.literal('add-user'), name, hash: hash.nullish(), admin: z.boolean().optional() }),
  z.object({ action: z.literal('remove-user'), name }),
  z.object({ action: z.literal('add-rule'), subject, rule }),
  z.object({ action: z.literal('remove-rule'), subject, rule }),
  z.object({
    action: z.literal('import'),
    users: z.array(z.object({ name, hash })),
    rules: z.array(z.object({ subject, rules: z.array(rule) })).optional(),
    /** Adds to the rules that there are, in place of replacing them. */
    merge: z.boolean().optional(),
  }),
]);

export type Account = z.infer<typeof account>;
export type Rule = z.infer<typeof rule>;
export type Subject = z.infer<typeof subject>;
export type Change = z.infer<typeof change>;

export interface RuleList {
  subject: Subject;
  rules: Rule[];
}

/** All users and rules, without the hashes. */
export interface Listing {
  users: { name: string; password: boolean; admin: boolean }[];
  rules: RuleList[];
}

export function subjectOf(user: string | null): Subject {
  return user === null ? 'anonymous' : `user ${user}`;
}

export function hasPlaceholder(filter: string): boolean {
  return /%[uc]/.test(filter);
}
