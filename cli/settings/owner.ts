// The two programs share most keys of a small file, so a command could take one's file for the other's, and stop it.
import type { z } from 'zod';
import { SetupError } from '../../wire/errors.ts';
import type { Program } from '../../wire/http/operator.ts';
import { catalogue } from './catalogue.ts';
import { parseFile, settingFor } from './file.ts';
import { SCHEMAS } from './schemas.ts';

const PROGRAMS = Object.keys(SCHEMAS) as Program[];

/** Whose file it is, if it says so or has keys that only one program knows. */
export function ownerOf(file: string): Program | undefined {
  const { program, ...table } = parseFile(file);
  if (program !== undefined) return asProgram(program, file);
  const [owner, other] = PROGRAMS.filter((one) => {
    const settings = catalogue(SCHEMAS[one]);
    return Object.keys(table).every((key) => settingFor(key, settings));
  });
  return other ? undefined : owner;
}

/** The settings in a file, unless they are plainly for the other program. */
export function readOwnFile(file: string, schema: z.ZodObject): Record<string, unknown> {
  const { program, ...table } = parseFile(file);
  const reader = schema === SCHEMAS.manager ? 'manager' : 'broker';
  const owner = asProgram(program ?? ('cluster' in table ? 'broker' : reader), file);
  if (owner === reader) return table;
  throw new SetupError(
    `${file} has the settings of a ${owner}, and those of a ${reader} are needed: pass its own file, which "skerry init" calls ${reader}.toml`,
  );
}

function asProgram(value: unknown, file: string): Program {
  const program = PROGRAMS.find((one) => one === value);
  if (program) return program;
  throw new SetupError(`program in ${file} must be "broker" or "manager"`);
}
