import type { BrokerSettings } from '../../broker/settings.ts';
import type { ManagerSettings } from '../../manager/settings.ts';
import { SetupError } from '../../wire/errors.ts';
import { ownerOf } from '../settings/owner.ts';
import { configFileOf, readSettings } from '../settings/read.ts';
import { brokerSchema, managerSchema } from '../settings/schemas.ts';

/** The programs that the settings may be meant for. */
export type Patients =
  { broker: BrokerSettings; manager?: ManagerSettings } | { broker?: undefined; manager: ManagerSettings };

export function readPatients(flags: Record<string, unknown>, environment: NodeJS.ProcessEnv): Patients {
  const file = configFileOf(flags, environment);
  const owner = file === undefined ? undefined : ownerOf(file);
  if (owner === 'manager') return { manager: readSettings(managerSchema, flags, environment) };
  if (owner === 'broker') return { broker: readSettings(brokerSchema, flags, environment) };

  const broker = attempt(() => readSettings(brokerSchema, flags, environment));
  const manager = attempt(() => readSettings(managerSchema, flags, environment));
  if (broker instanceof Error) {
    if (manager instanceof Error) throw broker;
    return { manager };
  }
  if (manager instanceof Error || broker.cluster !== undefined) return { broker };
  // A broker's file that has a key names a cluster too.
  return file !== undefined && manager.keyFile !== undefined ? { manager } : { broker, manager };
}

function attempt<T>(read: () => T): T | SetupError {
  try {
    return read();
  } catch (error) {
    if (error instanceof SetupError) return error;
    throw error;
  }
}
