import { type DestinationStream, destination, pino, stdTimeFunctions } from 'pino';
import type { Logger } from '../wire/logger.ts';
import type { LogLevel } from './settings/schemas.ts';

/** Logs to standard output: lines for people on a terminal, and JSON for a file or a log collector. */
export function createLogger(level: LogLevel): Logger {
  return pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    // Synchronous, so that the last lines before a crash are not lost.
    process.stdout.isTTY ? terminal : destination({ sync: true }),
  );
}

const terminal: DestinationStream = {
  write(json) {
    const { time, level, msg } = JSON.parse(json);
    process.stdout.write(`${new Date(time).toTimeString().slice(0, 8)} ${level.padEnd(5)} ${msg}\n`);
  },
};
