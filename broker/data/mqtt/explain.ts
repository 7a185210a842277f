import { MalformedError } from '../../../wire/bytes.ts';
import { SetupError } from '../../../wire/errors.ts';
import type { Context } from '../../context.ts';
import { Reason, Violation } from './codes.ts';

/** Logs why a client's packet ends its connection, and gives the reason code. */
export function explain({ counters, logger, warnings }: Context, error: unknown, client: string): number {
  if (error instanceof SetupError) throw error;
  if (error instanceof MalformedError) counters.malformedPackets++;
  if (error instanceof MalformedError || error instanceof Violation) {
    warnings.warn(client, `closing ${client}: ${error.message}`);
  } else logger.error(`closing ${client}: ${(error as Error).stack}`);
  return error instanceof Violation ? error.reason : Reason.malformedPacket;
}
