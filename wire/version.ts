import { readFileSync } from 'node:fs';

/** The version of the package, and not of the protocol. */
export const VERSION: string = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')).version;
