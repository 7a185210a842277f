import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { SetupError } from '../../wire/errors.ts';
import { CONFIG_VARIABLE, catalogue, type Setting } from './catalogue.ts';
import { readConfigFile } from './file.ts';

/** A value as the user gave it. */
interface Given {
  value: unknown;
  /** Names the setting and its place, as the user wrote them. */
  source: string;
  /** What a relative path starts from. */
  directory: string;
}

/** Takes each setting from its flag, else its variable, else the file, else its default. */
export function readSettings<Schema extends z.ZodObject>(
  schema: Schema,
  flags: Record<string, unknown>,
  environment: NodeJS.ProcessEnv,
): z.output<Schema> {
  const settings = catalogue(schema);
  const given = new Map<Setting, Given>();

  // An empty variable counts as unset: that is what templates and service files leave behind.
  const file = (flags.config as string | undefined) ?? (environment[CONFIG_VARIABLE] || undefined);
  if (file !== undefined) {
    for (const [setting, { key, value }] of readConfigFile(file, settings)) {
      given.set(setting, { value, source: `${key} in ${file}`, directory: dirname(file) });
    }
  }
  for (const setting of settings) {
    const variable = environment[setting.variable];
    if (variable) given.set(setting, { value: variable, source: `the variable ${setting.variable}`, directory: '.' });
    const flag = flags[setting.property];
    if (flag !== undefined) given.set(setting, { value: flag, source: setting.flag, directory: '.' });
  }

  const values = [...given].map(([setting, found]) => [setting.property, check(schema, setting, found)]);
  return schema.parse(Object.fromEntries(values));
}

function check(schema: z.ZodObject, setting: Setting, { value, source, directory }: Given): unknown {
  const typed = typeof value === 'string' ? fromText(setting.kind, value, directory) : value;
  const { error } = z.safeParse(schema.shape[setting.property], typed);
  if (!error) return typed;
  const lacksQuotes = typeof value !== 'string' && (setting.kind === 'text' || setting.kind === 'path');
  throw new SetupError(
    `${source} is ${JSON.stringify(value)}, but must be ${error.issues[0]?.message}${lacksQuotes ? ', in quotes' : ''}`,
  );
}

/** Text that does not convert is left as it is, for the schema to refuse in its own words. */
function fromText(kind: Setting['kind'], text: string, directory: string): unknown {
  switch (kind) {
    case 'number':
      return /^\d+(\.\d+)?$/.test(text) ? Number(text) : text;
    case 'switch':
      return z.stringbool().safeParse(text).data ?? text;
    case 'path':
      // No shell has expanded the tilde in a file, or in --data=~/skerry.
      return text && resolve(directory, text.replace(/^~(?=$|[/\\])/, homedir));
    case 'list':
      return text.split(/[\s,]+/).filter((item) => item !== '');
    case 'text':
      return text;
  }
}
