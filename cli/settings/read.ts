import { dirname } from 'node:path';
import { z } from 'zod';
import { CONFIG_VARIABLE, catalogue, type Setting } from './catalogue.ts';
import { entriesOfFile } from './file.ts';
import { readOwnFile } from './owner.ts';
import { readTables } from './tables.ts';
import { convert, type Given, refusal } from './values.ts';

/** Takes each setting from its flag, else its variable, else the file, else its default. */
export function readSettings<Schema extends z.ZodObject>(
  schema: Schema,
  flags: Record<string, unknown>,
  environment: NodeJS.ProcessEnv,
): z.output<Schema> {
  const settings = catalogue(schema);
  const given = new Map<Setting, Given>();

  const file = configFileOf(flags, environment);
  if (file !== undefined) {
    for (const [setting, { key, value }] of entriesOfFile(readOwnFile(file, schema), settings, file)) {
      given.set(setting, { value, source: `${key} in ${file}`, directory: dirname(file), document: file });
    }
  }
  for (const setting of settings) {
    const variable = environment[setting.variable];
    if (variable) given.set(setting, { value: variable, source: `the variable ${setting.variable}`, directory: '.' });
    const flag = flags[setting.property];
    if (flag !== undefined) given.set(setting, { value: flag, source: setting.flag, directory: '.' });
  }

  const values = [...given].map(([setting, found]) => {
    const field: z.ZodType = schema.shape[setting.property];
    const value =
      setting.kind === 'tables' ? readTables(field, setting, found, settings) : check(field, setting, found);
    return [setting.property, value];
  });
  return schema.parse(Object.fromEntries(values));
}

/** An empty variable counts as unset: that is what templates and service files leave behind. */
export function configFileOf(flags: Record<string, unknown>, environment: NodeJS.ProcessEnv): string | undefined {
  return (flags.config as string | undefined) ?? (environment[CONFIG_VARIABLE] || undefined);
}

function check(field: z.ZodType, setting: Setting, given: Given): unknown {
  let value = convert(setting, given);
  // Spaces part the items of a variable too, unless the items are good as they are: a filter may hold a space.
  if (setting.kind === 'list' && !given.document && !z.safeParse(field, value).success) {
    value = (value as unknown[]).flatMap((item) => (typeof item === 'string' ? item.split(/\s+/) : item));
  }
  const issue = z.safeParse(field, value).error?.issues[0];
  if (issue) throw refusal(setting, given, issue);
  return value;
}
