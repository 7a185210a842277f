import { z } from 'zod';
import { brokerSettings } from '../../broker/settings.ts';
import { managerSettings } from '../../manager/settings.ts';

// A broker or manager is handed its logger, so the level is a setting of the command alone.
const logLevel = z
  .enum(['debug', 'info', 'warn', 'error'], { error: 'debug, info, warn or error' })
  .default('info')
  .meta({ value: 'LEVEL', description: 'the least level that is logged: debug, info, warn or error' });

export type LogLevel = z.output<typeof logLevel>;

export const brokerSchema = brokerSettings.extend({ logLevel });
export const managerSchema = managerSettings.extend({ logLevel });

export const SCHEMAS = { broker: brokerSchema, manager: managerSchema };
