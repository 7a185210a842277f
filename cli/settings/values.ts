import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { z } from 'zod';
import { SetupError } from '../../wire/errors.ts';
import { namesPath, type Setting } from './catalogue.ts';
import { isTable, parseInline } from './file.ts';

/** A value as the user gave it. */
export interface Given {
  value: unknown;
  /** Names the setting and its place, as the user wrote them. */
  source: string;
  /** What a relative path starts from. */
  directory: string;
  /** Names the TOML that holds it. The bare text of a flag or a variable has none. */
  document?: string;
}

const LIST_EXAMPLE = '["first", "second"]';

/** What does not convert is left as it is, for the schema to refuse in its own words. */
export function convert({ kind, placeholder }: Setting, given: Given): unknown {
  const { value, directory } = given;
  if (kind === 'list') {
    const items = typeof value === 'string' ? itemsOf(value, given) : value;
    return Array.isArray(items) && namesPath(placeholder) ? items.map((item) => asPath(item, directory)) : items;
  }
  if (typeof value !== 'string') return value;
  if (kind === 'number') return /^\d+(\.\d+)?$/.test(value) ? Number(value) : value;
  if (kind === 'switch') return z.stringbool().safeParse(value).data ?? value;
  return kind === 'path' ? asPath(value, directory) : value;
}

function itemsOf(text: string, { source, document }: Given): unknown {
  // A bracket alone may begin an IPv6 address.
  if (/^\s*\[\s*["'\]]/.test(text)) return parseInline(text, source, LIST_EXAMPLE);
  if (!document) return text.split(/[,\n]/).flatMap((item) => item.trim() || []);
  if (!text.includes(',')) return text === '' ? [] : [text];
  throw new SetupError(`${source} has a comma, so it may be one item or several: write a list, as in ${LIST_EXAMPLE}`);
}

function asPath(value: unknown, directory: string): unknown {
  if (typeof value !== 'string' || value === '') return value;
  // No shell has expanded the tilde in a file, or in --data=~/skerry.
  return resolve(directory, value.replace(/^~(?=$|[/\\])/, homedir));
}

export function refusal({ kind, secret }: Setting, { value, source }: Given, issue: z.core.$ZodIssue): SetupError {
  const index = issue.path.at(-1);
  const ofItem = Array.isArray(value) && typeof index === 'number';
  const wrong: unknown = ofItem ? value[index] : value;
  const lacksQuotes = (ofItem || kind === 'text' || kind === 'path') && /number|boolean/.test(typeof wrong);
  const must = `must be ${issue.message}${lacksQuotes || wrong instanceof Date ? ', in quotes' : ''}`;
  if (secret) return new SetupError(`${source} ${must}`);
  return new SetupError(`${source} ${ofItem ? `has ${show(wrong)}, which` : `is ${show(wrong)}, but`} ${must}`);
}

/** Errors end up in logs, so they leave out wherever a password may be: a table, and a URL's login and query. */
export function show(value: unknown): string {
  if (isTable(value)) return 'a table';
  if (Array.isArray(value)) return 'a list';
  if (typeof value !== 'string') return JSON.stringify(value);
  return JSON.stringify(value.replace(/^(\w+:\/\/)?.*@/s, '$1***@').replace(/\?.+/s, '?***'));
}
