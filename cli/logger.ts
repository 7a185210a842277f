import { type DestinationStream, pino, stdTimeFunctions } from 'pino';
import type { Logger } from '../wire/program/logger.ts';
import { LogOutput } from './log-output.ts';
import { printableLines } from './output/printable.ts';
import type { LogLevel } from './settings/schemas.ts';

/** Logs to standard output: lines for people on a terminal, and JSON for a file or a log collector. It never throws. */
export function createLogger(level: LogLevel): Logger {
  // A terminal may go away. Opening process.stdout also makes a pipe non-blocking, so a stalled reader holds up nothing.
  process.stdout.on('error', () => {});
  const reportGap = (lines: number, cause: string): void =>
    logger.error(`${lines} lines of this log are lost, as it could not be written (${cause}): check where it goes`);
  const logger: Logger = pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    process.stdout.isTTY ? terminal : new LogOutput(reportGap),
  );
  return logger;
}

const terminal: DestinationStream = {
  write(json) {
    const { time, level, msg } = JSON.parse(json);
    process.stdout.write(`${new Date(time).toTimeString().slice(0, 8)} ${level.padEnd(5)} ${printableLines(msg)}\n`);
  },
};
