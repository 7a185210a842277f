import { once } from 'node:events';
import { SetupError } from '../wire/errors.ts';
import type { Logger } from '../wire/logger.ts';
import { createLogger } from './logger.ts';
import type { LogLevel } from './settings/schemas.ts';
import { describeStrayVariables } from './settings/stray-variables.ts';
import { stopSignal } from './stop-signal.ts';

const STOP_TIMEOUT_MS = 15_000;

interface Running {
  reload(): void;
  stop(): Promise<void>;
}

/** Runs a broker or manager until a signal stops it. */
export async function serve(level: LogLevel, start: (logger: Logger) => Promise<Running>): Promise<void> {
  const logger = createLogger(level);
  for (const warning of describeStrayVariables(process.env)) logger.warn(warning);

  // Such as damage in the database, met long after the start.
  process.on('uncaughtException', (error) => {
    logger.error(error instanceof SetupError ? error.message : `stopping on a fault in Skerry: ${error.stack}`);
    process.exit(1);
  });

  const stopping = stopSignal();
  const asked = once(stopping, 'abort').then(() => {
    logger.info(`stopping on ${stopping.reason}`);
    setTimeout(() => {
      logger.error(`still not stopped after ${STOP_TIMEOUT_MS / 1000} s: exiting anyway`);
      process.exit(1);
    }, STOP_TIMEOUT_MS).unref();
  });

  let running: Running | undefined;
  process.on('SIGHUP', () => running?.reload());
  running = await start(logger);
  await asked;
  await running.stop();
}
