import { readFileSync } from 'node:fs';
import { parse, TomlError } from 'smol-toml';
import { SetupError } from '../../wire/errors.ts';
import type { Setting } from './catalogue.ts';
import { nearest } from './nearest.ts';

export interface Entry {
  /** As the user spells it. */
  key: string;
  value: unknown;
}

export function entriesOfFile(table: Record<string, unknown>, settings: Setting[], file: string): Map<Setting, Entry> {
  return entriesOf(table, settings, file, (key, value) => describeUnknown(key, value, file, settings));
}

/** Finds the setting for each key of the file or of one of its tables, which `place` names. */
export function entriesOf(
  table: Record<string, unknown>,
  settings: Setting[],
  place: string,
  unknown: (key: string, value: unknown) => string,
): Map<Setting, Entry> {
  const entries = new Map<Setting, Entry>();
  for (const [key, value] of Object.entries(table)) {
    const setting = settingFor(key, settings);
    if (!setting) throw new SetupError(unknown(key, value));
    const earlier = entries.get(setting);
    if (earlier)
      throw new SetupError(`${place} sets both ${earlier.key} and ${key}, which are one setting: remove one`);
    entries.set(setting, { key, value });
  }
  return entries;
}

export function settingFor(key: string, settings: Setting[]): Setting | undefined {
  return settings.find((candidate) => candidate.key === key.replaceAll('-', '_'));
}

export function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** An array or a table as TOML writes it in one line, from a variable or a flag. The example says which. */
export function parseInline(text: string, source: string, example: string): unknown {
  const kind = example.startsWith('[') ? 'array' : 'table';
  try {
    const { value, ...rest } = parse(`value = ${text.trim()}`);
    if ((kind === 'array' ? Array.isArray(value) : isTable(value)) && Object.keys(rest).length === 0) return value;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
  }
  throw new SetupError(`${source} is not a TOML ${kind}: write it as in ${example}`);
}

export function parseFile(file: string): Record<string, unknown> {
  const text = readText(file);
  // The parser might take all of such a file for its first comment.
  if (/\r(?!\n)/.test(text)) {
    throw new SetupError(`${file} has lines that end in CR alone, which TOML does not allow: save it with LF or CRLF`);
  }
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a password.
    const cause = error.message.split('\n')[0]?.replace('Invalid TOML document: ', '');
    const cure = cureFor(text.split(/\r?\n/)[error.line - 1] ?? '');
    throw new SetupError(`line ${error.line} of ${file} is not TOML (${cause}): ${cure}`);
  }
}

/** An editor shows most of these faults no differently from what is right. */
function cureFor(line: string): string {
  const syntax = line.replace(/"(\\.|[^"\\])*"|'[^']*'|#.*/g, '');
  const unseen = /(?![ \t])[\p{Z}\p{Cf}\p{Cc}]/u.exec(syntax)?.[0];
  if (unseen) {
    const code = `U+${unseen.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
    return `it has a no-break space or another character that does not show (${code}), so type the line again`;
  }
  if (/[‘’“”„«»]/.test(syntax)) return `it has typographic quotes, so put " or ' in their place`;
  if (/^[^'#]*"[^"]*\\/.test(line)) return "put text that has a backslash in single quotes, as in data = 'C:\\skerry'";
  const [, group, name] = /^\s*\[+\s*([\w-]+)\s*(?:\.\s*([\w-]+|"[ -~]*")\s*)?\]+\s*(#.*)?$/.exec(line) ?? [];
  if (name) return `[${group}.${name}] is there twice, so rename one, or put their keys below one header`;
  if (group) return `begin each of these tables with [[${group}]], in double brackets, and set ${group} nowhere else`;
  return "write each key once, as in http_port = 8080 or data = 'text in quotes'";
}

function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw new SetupError(`${file} is not UTF-8: save it as UTF-8`);
    throw new SetupError(`cannot read the config file ${file} (${code}): check its path and permissions`);
  }
}

function describeUnknown(key: string, value: unknown, file: string, settings: Setting[]): string {
  const tables = settings.filter(({ kind }) => kind === 'tables');
  if (isTable(value) || (Array.isArray(value) && value.some(isTable))) {
    const meant = settingFor(nearest(key, keysOf(tables)) ?? '', tables);
    const cure = meant
      ? `did you mean ${meant.header}?`
      : 'write every setting at the top level, as in http_port = 8080';
    return `unknown table ${isTable(value) ? `[${key}]` : `[[${key}]]`} in ${file}: ${cure}`;
  }
  const meant = nearest(key, keysOf(settings));
  const owner = tables.find(({ fields }) => settingFor(key, fields));
  const cures = [owner && `put it below a line ${owner.header}`, meant && `did you mean ${meant}?`].filter(Boolean);
  return `unknown key "${key}" in ${file}: ${cures.join(', or ') || 'remove it (--help lists the settings)'}`;
}

export function keysOf(settings: Setting[]): string[] {
  return settings.map((setting) => setting.key);
}
