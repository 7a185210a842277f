import { z } from 'zod';

/** A cluster, and where its representative is dialled, best first. */
export const lead = z.object({ cluster: z.string(), addresses: z.array(z.string()).min(1) });

/** The rank is null for a cluster that has never registered. */
export const ranked = z.object({ cluster: z.string(), rank: z.number().nullable(), leaf: z.boolean().optional() });

/** What a representative tells the manager: first to register, then whenever any of it changes. */
export const report = z.object({
  type: z.literal('report'),
  ...lead.shape,
  ...ranked.shape,
  identity: z.string(),
  representative: z.string(),
  parent: z.string().nullable(),
  /** How many brokers have passed it on. */
  hops: z.int().optional(),
});

/** The manager knows neither users nor figures, so a representative answers for its dashboard. */
const query = z.object({
  type: z.literal('query'),
  ticket: z.int(),
  /** A page of the broker's API, or null to check only that the visitor may see the dashboard. */
  page: z.object({ path: z.string(), parameters: z.string() }).nullable(),
  visitor: z.object({ address: z.string(), onLoopback: z.boolean(), authorization: z.string() }),
});

/** As in HTTP. */
const outcome = z.object({ code: z.int().min(200).max(599), body: z.union([z.looseObject({}), z.array(z.unknown())]) });

export const toManager = z.discriminatedUnion('type', [
  report,
  z.object({ type: z.literal('lost'), cluster: z.string() }),
  // The cluster cannot get onto the root's tree, and says so for the nth time.
  z.object({ type: z.literal('stranded'), round: z.int().min(0) }),
  // The work is the time that the representative took, as against the link.
  outcome.extend({ type: z.literal('outcome'), ticket: z.int(), workMs: z.number() }),
]);

export const fromManager = z.discriminatedUnion('type', [
  z.object({ type: z.literal('placement'), rank: z.number(), root: lead.nullable() }),
  z.object({ type: z.literal('taken'), representative: z.string(), address: z.string() }),
  // From a broker that was asked to pass the call on.
  z.object({ type: z.literal('absent'), reason: z.string() }),
  // Clusters on other trees, which are worth a call.
  z.object({ type: z.literal('leads'), leads: z.array(lead) }),
  query,
]);

export type Lead = z.infer<typeof lead>;
export type Ranked = z.infer<typeof ranked>;
export type Query = z.infer<typeof query>;
export type Outcome = { code: number; body: object };
export type Report = z.infer<typeof report>;
export type ToManager = z.infer<typeof toManager>;
export type FromManager = z.infer<typeof fromManager>;

/** Of two roots, the one that sorts first stays. Ranks follow the order of registration, and leaves come last. */
export function bySeniority(a: Ranked, b: Ranked): number {
  if (Boolean(a.leaf) !== Boolean(b.leaf)) return a.leaf ? 1 : -1;
  if (a.rank !== b.rank) return (a.rank ?? Number.POSITIVE_INFINITY) - (b.rank ?? Number.POSITIVE_INFINITY);
  return a.cluster < b.cluster ? -1 : Number(a.cluster > b.cluster);
}
