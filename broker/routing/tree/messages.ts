import { z } from 'zod';
import { lead, ranked } from '../../../wire/manager-protocol.ts';

const greeting = z.object({
  cluster: z.string(),
  tenure: z.string(),
  identity: z.string(),
  name: z.string(),
  addresses: lead.shape.addresses,
  /** How many calls the sender has made in this tenure. Any of those that arrives later is stale. */
  calls: z.int(),
});

/** The first frame on a link. In a `handover` the caller still has a link, by a worse address. */
export const hello = z.object({ type: z.literal('hello'), to: z.string(), from: greeting, handover: z.boolean() });

/** Asks only whether the cluster's representative can be dialled there. */
export const knock = z.object({ type: z.literal('knock'), to: z.string() });

export const answer = z.discriminatedUnion('type', [
  z.object({ type: z.literal('welcome'), from: greeting }),
  // To a knock.
  z.object({ type: z.literal('present') }),
  // Both dialled at once, and the other call is the one to keep.
  z.object({ type: z.literal('crossed') }),
  // The broker does not represent that cluster. It may know who does.
  z.object({ type: z.literal('elsewhere'), addresses: z.array(z.string()) }),
  z.object({ type: z.literal('taken'), representative: z.string(), address: z.string() }),
]);

/**
 * A cluster asks to become a child. It need not prove its `top` the junior root if the manager or a full parent
 * `sent` it. It `insists` when it could not reach the child that it was referred to.
 */
const insert = z.object({ type: z.literal('insert'), top: ranked, sent: z.boolean(), insists: z.boolean() });

export const treeMessage = z.discriminatedUnion('type', [
  insert,
  lead.extend({ type: z.literal('refer'), sent: z.boolean() }),
  // A parent with too many children asks one to go below another.
  lead.extend({ type: z.literal('move') }),
  // What the sender takes itself to be to the receiver. Both say it, on every new link.
  // A `fresh` one from a parent accepts an insertion. Any other may be an old memory.
  z.object({ type: z.literal('bond'), as: z.enum(['parent', 'child']), fresh: z.boolean() }),
  z.object({ type: z.literal('detach') }),
]);

export type Greeting = z.infer<typeof greeting>;
export type Hello = z.infer<typeof hello>;
export type Knock = z.infer<typeof knock>;
export type Answer = z.infer<typeof answer>;
export type Insert = z.infer<typeof insert>;
export type TreeMessage = z.infer<typeof treeMessage>;

/** Who holds this cluster's name, in the eyes of the manager or of another cluster. */
export interface Rival {
  representative: string;
  address: string;
}
