import { z } from 'zod';
import { vector } from '../../ledger/entry.ts';
import { packedEntries } from '../../ledger/packed-entries.ts';

/** What two partners say to keep their ledgers equal. `now` is the sender's network time. */
export const gossipMessage = z.discriminatedUnion('type', [
  // How far the sender has come. The answer is the pages that it lacks and, with `reply`, the receiver's own.
  z.object({ type: z.literal('have'), now: z.int(), vector, reply: z.boolean() }),
  z.object({ type: z.literal('pulse'), now: z.int(), digest: z.int() }),
  z.object({
    type: z.literal('page'),
    author: z.string(),
    scope: z.enum(['cluster', 'network']),
    after: z.int(),
    through: z.int(),
    stamp: z.int(),
    attachment: packedEntries,
  }),
]);

export type GossipMessage = z.infer<typeof gossipMessage>;
export type SentPage = Extract<GossipMessage, { type: 'page' }>;
