import { ignore } from '../ignore.ts';

/** Where a broker or manager reports. Each message is a whole sentence that needs no other context. */
export interface Logger {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export const UNLOGGED: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
