import { z } from 'zod';

/** What a representative tells the manager: first to register, then whenever any of it changes. */
const report = z.object({
  type: z.literal('report'),
  cluster: z.string(),
  identity: z.string(),
  representative: z.string(),
  address: z.string(),
  parent: z.string().nullable(),
  /** Null for a cluster that has never registered. */
  rank: z.number().nullable(),
});

export const toManager = z.discriminatedUnion('type', [
  report,
  z.object({ type: z.literal('lost'), cluster: z.string() }),
]);

export const fromManager = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('placement'),
    rank: z.number(),
    root: z.object({ cluster: z.string(), address: z.string() }).nullable(),
  }),
  z.object({ type: z.literal('taken'), representative: z.string(), address: z.string() }),
]);

export type Report = z.infer<typeof report>;
export type ToManager = z.infer<typeof toManager>;
export type FromManager = z.infer<typeof fromManager>;

export interface Ranked {
  cluster: string;
  rank: number | null;
}

/** Of two roots, the one that sorts first stays. Ranks follow the order of registration. */
export function bySeniority(a: Ranked, b: Ranked): number {
  if (a.rank !== b.rank) return (a.rank ?? Number.POSITIVE_INFINITY) - (b.rank ?? Number.POSITIVE_INFINITY);
  return a.cluster < b.cluster ? -1 : Number(a.cluster > b.cluster);
}
