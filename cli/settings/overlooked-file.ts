import { existsSync } from 'node:fs';
import type { Program } from '../../wire/http/operator.ts';

/** The file that `skerry init` writes, if it is in the current directory. No command reads it unasked. */
export function overlookedFile(program: Program): string | undefined {
  const file = `${program}.toml`;
  return existsSync(file) ? file : undefined;
}
