import { readFileSync } from 'node:fs';
import { parse, TomlError } from 'smol-toml';
import { SetupError } from '../../wire/errors.ts';
import type { Setting } from './catalogue.ts';
import { nearest } from './nearest.ts';

export interface FileEntry {
  /** As the file spells it. */
  key: string;
  value: unknown;
}

export function readConfigFile(file: string, settings: Setting[]): Map<Setting, FileEntry> {
  const entries = new Map<Setting, FileEntry>();
  for (const [key, value] of Object.entries(parseFile(file))) {
    const setting = settings.find((candidate) => candidate.key === key.replaceAll('-', '_'));
    if (!setting) throw new SetupError(describeUnknown(key, value, file, settings));
    const earlier = entries.get(setting);
    if (earlier) throw new SetupError(`${file} sets both ${earlier.key} and ${key}, which are one setting: remove one`);
    entries.set(setting, { key, value });
  }
  return entries;
}

function parseFile(file: string): Record<string, unknown> {
  try {
    return parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));
  } catch (error) {
    if (error instanceof TomlError) {
      const cause = error.message.split('\n')[0]?.replace('Invalid TOML document: ', '');
      throw new SetupError(
        `line ${error.line} of ${file} is not TOML (${cause}): write each key once, as in http_port = 8080 or data = 'text in quotes'`,
      );
    }
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw new SetupError(`${file} is not UTF-8: save it as UTF-8`);
    throw new SetupError(`cannot read the config file ${file} (${code}): check its path and permissions`);
  }
}

function describeUnknown(key: string, value: unknown, file: string, settings: Setting[]): string {
  if (typeof value === 'object' && !Array.isArray(value) && !(value instanceof Date)) {
    return `unknown table [${key}] in ${file}: write every setting at the top level, as in http_port = 8080`;
  }
  const meant = nearest(
    key,
    settings.map((setting) => setting.key),
  );
  return `unknown key "${key}" in ${file}: ${meant ? `did you mean ${meant}?` : 'remove it (--help lists the settings)'}`;
}
