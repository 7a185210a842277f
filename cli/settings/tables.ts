import { z } from 'zod';
import { SetupError } from '../../wire/errors.ts';
import type { Setting } from './catalogue.ts';
import { entriesOf, isTable, keysOf, parseArray, settingFor } from './file.ts';
import { nearest } from './nearest.ts';
import { convert, type Given, refusal, show } from './values.ts';

interface Table {
  /** Names the table and its place. */
  source: string;
  given: Map<Setting, Given>;
}

/**
 * Reads an array of tables, such as [[routes]]. In the schema, the error of a key completes "<key> must be ...",
 * and that of a check on a whole table, or on all of them, is a sentence of its own.
 */
export function readTables(schema: z.ZodType, setting: Setting, given: Given, topLevel: Setting[]): unknown {
  const tables = listOf(setting, given).map((table, index) => readTable(table, index, setting, given, topLevel));
  const values = tables.map((table) =>
    Object.fromEntries([...table.given].map(([field, found]) => [field.property, convert(field, found)])),
  );
  const issue = z.safeParse(schema, values).error?.issues[0];
  if (!issue) return values;

  const [index, property] = issue.path;
  const table = tables[index as number];
  const field = setting.fields.find((candidate) => candidate.property === property);
  if (!table || !field) throw new SetupError(`${table?.source ?? given.source}: ${issue.message}`);
  const found = table.given.get(field);
  if (found) throw refusal(field, found, issue);
  throw new SetupError(`${table.source} lacks ${field.key}: set it to ${issue.message}`);
}

function listOf({ key, fields }: Setting, { value, source, document }: Given): Record<string, unknown>[] {
  const pairs = fields.slice(0, 2).map((field) => `${field.key} = "..."`);
  const example = `[{ ${pairs.join(', ')} }]`;
  const list = document ? value : parseArray(value as string, source, example);
  if (Array.isArray(list) && list.every(isTable)) return list;
  const cure = document ? `begin each with a line [[${key}]], in double brackets` : `write it as in ${example}`;
  throw new SetupError(`${source} must be a list of tables: ${cure}`);
}

function readTable(
  table: Record<string, unknown>,
  index: number,
  { key: header, fields }: Setting,
  { source: variable, document, directory }: Given,
  topLevel: Setting[],
): Table {
  const named = typeof table.name === 'string' && table.name !== '' && settingFor('name', fields);
  const source = `[[${header}]] ${named ? show(table.name) : `number ${index + 1}`} in ${document ?? variable}`;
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
