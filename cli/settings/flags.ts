import { type Command, Option } from 'commander';
import type { z } from 'zod';
import { CONFIG_VARIABLE, catalogue, type Setting } from './catalogue.ts';

const SOURCES = `
Each option is also a key of the TOML file (http_port = 8080) and a variable (SKERRY_HTTP_PORT=8080).
A flag beats a variable, and a variable beats the file. Port 0 takes a free port.`;

export function addFlags(command: Command, schema: z.ZodObject): void {
  command.option('--config <FILE>', `a TOML file of settings (also ${CONFIG_VARIABLE})`);
  addSettingFlags(command, schema);
  command.addHelpText('after', SOURCES + describeTables(catalogue(schema).filter(({ kind }) => kind === 'tables')));
}

/** Commander is told no defaults, since it would report them as flags, which beat the other sources. */
export function addSettingFlags(command: Command, schema: z.ZodObject): void {
  for (const { flag, kind, placeholder, description, standard } of catalogue(schema)) {
    if (kind === 'tables') continue;
    if (kind === 'switch') {
      // The help shows the form that changes something.
      command.addOption(new Option(flag, description).hideHelp(standard === true));
      command.addOption(new Option(flag.replace('--', '--no-'), description).hideHelp(standard !== true));
    } else if (kind === 'list') {
      const gather = (value: string, earlier?: string): string => (earlier ? `${earlier},${value}` : value);
      command.option(`${flag} <${placeholder}>`, description, gather);
    } else {
      const help = standard === undefined ? description : `${description} (default: ${standard})`;
      command.option(`${flag} <${placeholder}>`, help);
    }
  }
}

function describeTables(tables: Setting[]): string {
  if (tables.length === 0) return '';
  const lines = tables.map(({ header, variable, description }) => `  ${header}  ${description} (also ${variable})`);
  return `\n\nTables have no flag. They end the file, or are inline TOML in a variable ([{ key = "value" }]):\n${lines.join('\n')}`;
}
