import { type Command, Option } from 'commander';
import type { z } from 'zod';
import { CONFIG_VARIABLE, catalogue } from './catalogue.ts';

const SOURCES = `
Each option is also a key of the TOML file (http_port = 8080) and a variable (SKERRY_HTTP_PORT=8080).
A flag beats a variable, and a variable beats the file. Port 0 takes a free port.`;

/** Commander is told no defaults, since it would report them as flags, which beat the other sources. */
export function addFlags(command: Command, schema: z.ZodObject): void {
  command.option('--config <FILE>', `a TOML file of settings (also ${CONFIG_VARIABLE})`);
  for (const { flag, kind, placeholder, description, standard } of catalogue(schema)) {
    if (kind === 'switch') {
      command.option(flag, description);
      command.addOption(new Option(flag.replace('--', '--no-')).hideHelp());
    } else if (kind === 'list') {
      const gather = (value: string, earlier?: string): string => (earlier ? `${earlier},${value}` : value);
      command.option(`${flag} <${placeholder}>`, description, gather);
    } else {
      const help = standard === undefined ? description : `${description} (default: ${standard})`;
      command.option(`${flag} <${placeholder}>`, help);
    }
  }
  command.addHelpText('after', SOURCES);
}
