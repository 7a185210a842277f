import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { BrokerSettings } from '../../broker/settings.ts';
import { SetupError } from '../../wire/errors.ts';
import { FileWatch } from '../../wire/program/file-watch.ts';
import type { Logger } from '../../wire/program/logger.ts';
import { catalogue } from './catalogue.ts';
import { brokerSchema } from './schemas.ts';

/** Reads the config file again whenever it changes. Its lanes take effect at once, and all else at the next start. */
export function followConfig(
  file: string,
  started: BrokerSettings,
  read: () => BrokerSettings,
  setLanes: (lanes: BrokerSettings['lanes']) => Promise<void>,
  logger: Logger,
): FileWatch {
  let lanes = JSON.stringify(started.lanes);
  let applying = Promise.resolve();

  async function apply(): Promise<void> {
    try {
      const settings = read();
      const later = changedKeys(started, settings);
      // Their order counts.
      const changed = JSON.stringify(settings.lanes) !== lanes;
      if (changed && later.length > 0 && statSync(file, { throwIfNoEntry: false })?.size === 0) {
        throw new SetupError(`${file} is empty, as after a save that failed: if you mean that, put a comment in it`);
      }
      if (changed) await setLanes(settings.lanes);
      lanes = JSON.stringify(settings.lanes);
      if (later.length > 0) logger.warn(`restart the broker to apply what has changed in ${file}: ${later.join(', ')}`);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      logger.error(`keeping the settings as they were: ${error.message}`);
    }
  }

  return new FileWatch([file], () => {
    applying = applying.then(apply);
  });
}

function changedKeys(before: Record<string, unknown>, after: Record<string, unknown>): string[] {
  return catalogue(brokerSchema)
    .filter(({ property }) => property !== 'lanes' && !isDeepStrictEqual(before[property], after[property]))
    .map(({ key }) => key);
}
