import { z } from 'zod';
import { SetupError } from '../../wire/errors.ts';
import type { Setting } from './catalogue.ts';
import { entriesOf, isTable, keysOf, parseInline, settingFor } from './file.ts';
import { nearest } from './nearest.ts';
import { convert, type Given, refusal, show } from './values.ts';

/** A table as the user wrote it, under its name or its index. */
interface Written {
  key: string | number;
  title: string;
  table: Record<string, unknown>;
}

interface Table {
  /** Names the table and its place. */
  source: string;
  given: Map<Setting, Given>;
}

/**
 * Reads tables, such as [[routes]] or [lanes.NAME]. In the schema, the error of a key completes "<key> must be ...",
 * and that of a check on a whole table, or on all of them, is a sentence of its own.
 */
export function readTables(schema: z.ZodType, setting: Setting, given: Given, topLevel: Setting[]): unknown {
  const written = setting.named ? namedTablesOf(setting, given) : listOf(setting, given);
  const tables = new Map(written.map((one) => [one.key, readTable(one, setting, given, topLevel)]));
  const entries = Array.from(tables, ([key, table]) => {
    const fields = Array.from(table.given, ([field, found]) => [field.property, convert(field, found)]);
    return [key, Object.fromEntries(fields)];
  });
  const values = setting.named ? Object.fromEntries(entries) : entries.map(([, table]) => table);
  const issue = z.safeParse(schema, values).error?.issues[0];
  if (!issue) return values;

  const [key, property] = issue.path;
  const table = tables.get(key as string | number);
  const field = setting.fields.find((candidate) => candidate.property === property);
  if (!table || !field) throw new SetupError(`${table?.source ?? given.source}: ${issue.message}`);
  const found = table.given.get(field);
  if (found) throw refusal(field, found, issue);
  throw new SetupError(`${table.source} lacks ${field.key}: set it to ${issue.message}`);
}

function listOf({ header, fields }: Setting, { value, source, document }: Given): Written[] {
  const pairs = fields.slice(0, 2).map((field) => `${field.key} = "..."`);
  const example = `[{ ${pairs.join(', ')} }]`;
  const list = document ? value : parseInline(value as string, source, example);
  if (!Array.isArray(list) || !list.every(isTable)) {
    const cure = document ? `begin each with a line ${header}, in double brackets` : `write it as in ${example}`;
    throw new SetupError(`${source} must be a list of tables: ${cure}`);
  }
  return list.map((table, key) => {
    const named = typeof table.name === 'string' && table.name !== '' && settingFor('name', fields);
    return { key, table, title: `${header} ${named ? show(table.name) : `number ${key + 1}`}` };
  });
}

function namedTablesOf({ key: group, header, fields }: Setting, { value, source, document }: Given): Written[] {
  const example = `{ NAME = { ${fields[0]?.key} = "..." } }`;
  const tables = document ? value : parseInline(value as string, source, example);
  if (!isTable(tables) || !Object.values(tables).every(isTable)) {
    const cure = document ? `begin each with a line ${header}, in single brackets` : `write it as in ${example}`;
    throw new SetupError(`${source} must be tables that have names: ${cure}`);
  }
  // The schema would pass over this one name without a word.
  if (Object.hasOwn(tables, '__proto__')) {
    throw new SetupError(`[${group}.__proto__] in ${document ?? source}: its name must start with a letter or digit`);
  }
  return Object.entries(tables).map(([key, table]) => ({
    key,
    table: table as Written['table'],
    title: `[${group}.${/^[\w-]+$/.test(key) ? key : show(key)}]`,
  }));
}

function readTable(
  { table, title }: Written,
  { fields }: Setting,
  { source: variable, document, directory }: Given,
  topLevel: Setting[],
): Table {
  const source = `${title} in ${document ?? variable}`;
  const entries = entriesOf(table, fields, source, (key) => {
    const meant = nearest(key, keysOf(fields));
    if (document && settingFor(key, topLevel)) {
      const other = meant ? `, or did you mean ${meant}?` : '';
      return `${key} is a setting of its own, but TOML puts it into ${source}, which it follows: move it above the first table${other}`;
    }
    const cure = meant ? `did you mean ${meant}?` : `the keys are ${keysOf(fields).join(', ')}`;
    return `unknown key "${key}" in ${source}: ${cure}`;
  });
  const given = new Map<Setting, Given>();
  for (const [field, { key, value }] of entries) {
    given.set(field, { value, source: `${key} of ${source}`, directory, document: document ?? variable });
  }
  return { source, given };
}
