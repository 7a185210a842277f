import { once } from 'node:events';
import type { Command } from 'commander';
import { SetupError } from '../wire/errors.ts';
import type { Program } from '../wire/http/operator.ts';
import type { StopProcess } from '../wire/http/stop-page.ts';
import type { Logger } from '../wire/program/logger.ts';
import { createLogger } from './logger.ts';
import { overlookedFile } from './settings/overlooked-file.ts';
import { configFileOf } from './settings/read.ts';
import type { LogLevel } from './settings/schemas.ts';
import { describeStrayVariables } from './settings/stray-variables.ts';
import { show } from './settings/values.ts';
import { stopSignal } from './stop-signal.ts';

const STOP_TIMEOUT_MS = 15_000;

interface Common {
  logLevel: LogLevel;
  keyFile?: string | undefined;
}

interface Running {
  reload(): void;
  stop(): Promise<void>;
}

type Start<Settings> = (settings: Settings, logger: Logger, stop: StopProcess) => Promise<Running>;

/** Runs a broker or manager until a signal or `skerry stop` ends it. */
export async function serve<Settings extends Common>(
  command: Command,
  read: () => Settings,
  start: Start<Settings>,
): Promise<void> {
  try {
    const [stray] = command.args;
    if (stray !== undefined)
      throw new SetupError(`${show(stray)} is no option: put --config before a file of settings`);
    const settings = read();
    const logger = createLogger(settings.logLevel);
    for (const warning of describeOversights(command, settings)) logger.warn(warning);
    await run(settings, logger, start);
  } catch (error) {
    // Like any command it says why on standard error, but whoever collects the log may not see that.
    if (error instanceof SetupError && !process.stdout.isTTY) createLogger('error').error(error.message);
    throw error;
  }
}

function describeOversights(command: Command, { keyFile }: Common): string[] {
  const told = keyFile ?? configFileOf(command.opts(), process.env);
  const file = told === undefined && overlookedFile(command.name() as Program);
  const ofFile = file ? [`${file} is not read, so there is no key and no other host: pass --config ${file}`] : [];
  return [...ofFile, ...describeStrayVariables(process.env)];
}

async function run<Settings>(settings: Settings, logger: Logger, start: Start<Settings>): Promise<void> {
  process.removeAllListeners('warning').on('warning', ({ message }) => logger.warn(`Node.js warns: ${message}`));
  // Such as damage in the database, met long after the start.
  process.on('uncaughtException', (error) => {
    logger.error(error instanceof SetupError ? error.message : `stopping on a fault in Skerry: ${error.stack}`);
    process.exit(1);
  });

  const request = new AbortController();
  const stopping = stopSignal(request);
  const asked = once(stopping, 'abort').then(() => {
    logger.info(`stopping on ${stopping.reason}`);
    setTimeout(() => {
      logger.error(`still not stopped after ${STOP_TIMEOUT_MS / 1000} s: exiting anyway`);
      process.exit(1);
    }, STOP_TIMEOUT_MS).unref();
  });

  let running: Running | undefined;
  process.on('SIGHUP', () => running?.reload());
  const stopped: Promise<void> = start(settings, logger, () => {
    request.abort('"skerry stop"');
    return stopped;
  }).then(async (started) => {
    running = started;
    await asked;
    await started.stop();
  });
  await stopped;
}
