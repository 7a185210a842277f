import { isDeepStrictEqual } from 'node:util';
import type { BrokerSettings } from '../../broker/settings.ts';
import { SetupError } from '../../wire/errors.ts';
import { FileWatch } from '../../wire/file-watch.ts';
import type { Logger } from '../../wire/logger.ts';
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
      // Their order counts.
      if (JSON.stringify(settings.lanes) !== lanes) await setLanes(settings.lanes);
      lanes = JSON.stringify(settings.lanes);
      const later = changedKeys(started, settings);
      if (later.length > 0) logger.warn(`${file} has another ${later.join(', ')}: restart the broker for that`);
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
