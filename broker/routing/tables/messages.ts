import { z } from 'zod';
import { change, part } from './record.ts';

const versions = z.array(z.tuple([z.string(), z.int()]));

/** What two partners say to keep their tables equal. */
export const tableMessage = z.discriminatedUnion('type', [
  change,
  part,
  // The grade of each copy that the sender has. The answer is every better one, then `synced`.
  z.object({ type: z.literal('inventory'), round: z.int(), grades: versions, reply: z.boolean() }),
  z.object({ type: z.literal('synced'), round: z.int() }),
  z.object({ type: z.literal('digest'), digest: z.int() }),
  // The sender, and everybody behind it, has stored these versions.
  z.object({ type: z.literal('confirm'), versions }),
  // A member asks to be told when all have stored this version of its record, and is told.
  z.object({ type: z.literal('settle'), ticket: z.int(), version: z.int() }),
  z.object({ type: z.literal('settled'), ticket: z.int() }),
]);

export type TableMessage = z.infer<typeof tableMessage>;
export type Inventory = Extract<TableMessage, { type: 'inventory' }>;
