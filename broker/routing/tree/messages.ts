import { z } from 'zod';

const greeting = z.object({
  cluster: z.string(),
  tenure: z.string(),
  identity: z.string(),
  name: z.string(),
  address: z.string(),
  /** How many calls the sender has made in this tenure. Any of those that arrives later is stale. */
  calls: z.int(),
});

/** The first frame on a link. */
export const hello = z.object({ type: z.literal('hello'), to: z.string(), from: greeting });

export const answer = z.discriminatedUnion('type', [
  z.object({ type: z.literal('welcome'), from: greeting }),
  // Both dialled at once, and the other call is the one to keep.
  z.object({ type: z.literal('crossed') }),
  // The broker does not represent that cluster. It may know who does.
  z.object({ type: z.literal('elsewhere'), address: z.string().nullable() }),
  z.object({ type: z.literal('taken'), representative: z.string(), address: z.string() }),
]);

export const treeMessage = z.discriminatedUnion('type', [
  // A root asks to become a child. It need not prove itself junior if the manager or a full parent `sent` it.
  z.object({ type: z.literal('insert'), rank: z.number().nullable(), sent: z.boolean() }),
  z.object({ type: z.literal('refer'), cluster: z.string(), address: z.string(), sent: z.boolean() }),
  // What the sender takes itself to be to the receiver. Both say it, on every new link.
  // A `fresh` one from a parent accepts an insertion. Any other may be an old memory.
  z.object({ type: z.literal('bond'), as: z.enum(['parent', 'child']), fresh: z.boolean() }),
  z.object({ type: z.literal('detach') }),
]);

export type Greeting = z.infer<typeof greeting>;
export type Hello = z.infer<typeof hello>;
export type Answer = z.infer<typeof answer>;
export type TreeMessage = z.infer<typeof treeMessage>;

/** Who holds this cluster's name, in the eyes of the manager or of another cluster. */
export interface Rival {
  representative: string;
  address: string;
}
