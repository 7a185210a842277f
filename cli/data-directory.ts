import type { Command } from 'commander';
import { MIGRATIONS as BROKER_MIGRATIONS } from '../broker/storage/schema.ts';
import { MIGRATIONS as MANAGER_MIGRATIONS } from '../manager/registry.ts';
import type { Program } from '../wire/http/operator.ts';
import { readSettings } from './settings/read.ts';
import { brokerSchema, managerSchema } from './settings/schemas.ts';

/** The two programs that keep data. */
export const PROGRAMS = {
  broker: { schema: brokerSchema, migrations: BROKER_MIGRATIONS },
  manager: { schema: managerSchema, migrations: MANAGER_MIGRATIONS },
};

export interface DataFlags {
  data?: string;
  config?: string;
}

export function addDataFlags(command: Command): Command {
  return command
    .option('--data <DIR>', 'the data directory (default: that of "skerry broker" or "skerry manager")')
    .option('--config <FILE>', 'the TOML file that names that directory');
}

export function dataDirectoryOf(program: Program, { data, config }: DataFlags): string {
  return readSettings(PROGRAMS[program].schema, { data, config }, process.env).data;
}
