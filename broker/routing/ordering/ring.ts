import { z } from 'zod';

export const MIN_VOTERS = 3;

/** Far beyond any network, and short enough to be the arguments of a call. */
const MAX_LISTED = 10_000;

/** Whatever is counted on from one of these is still exact. */
export const whole = z
  .int()
  .min(0)
  .max(2 ** 52);
export const voter = z.object({ identity: z.string(), cluster: z.string(), name: z.string() });

/**
 * A ring that needed no earlier one's majority: the first, or a forced one. It knew the numbers through `at` to be
 * committed. The old voters may have given the rest of its log to other messages.
 */
const beginning = z.object({ id: z.string(), at: whole, brokers: whole });

export const ring = z.object({
  lineage: z.array(beginning).min(1).max(MAX_LISTED),
  epoch: whole,
  /** In the order in which the token visits them. The first of each cluster is its _speaker_. */
  voters: z.array(voter).min(1).max(MAX_LISTED),
  /** Until the ring is known to be established: those who may have ordered before it. Each set has a say in the next. */
  former: z.array(z.array(voter)),
  /** It begins with a log that ends at `base`, and that was last written in the epoch `from`. */
  base: whole,
  from: whole,
  /** A forced ring gives up the numbers through this one, since nobody in reach has them all. */
  floor: whole,
});

export type Voter = z.infer<typeof voter>;
export type Ring = z.infer<typeof ring>;

export function lineageOf(ring: Ring | undefined): string {
  return ring?.lineage.at(-1)?.id ?? '';
}

export function includes(voters: readonly Voter[], identity: string): boolean {
  return voters.some((voter) => voter.identity === identity);
}

export function speakerOf({ voters }: Ring, cluster: string): Voter | undefined {
  return voters.find((voter) => voter.cluster === cluster);
}

export function distinct(voters: readonly Voter[]): Voter[] {
  return [...new Map(voters.map((voter) => [voter.identity, voter])).values()];
}

export function nameOf({ cluster, name }: Voter): string {
  return `${cluster}/${name}`;
}

/** Those who are missing from the sets that have no majority. */
export function lacking(sets: Voter[][], has: (voter: Voter) => boolean): Voter[] {
  const short = sets.filter((voters) => 2 * voters.filter(has).length <= voters.length);
  return distinct(short.flat().filter((voter) => !has(voter)));
}

/** Where two lineages part, the one that more brokers began stands, and then the older. */
export function supersedes(ring: Ring, other: Ring | undefined): boolean {
  if (!other) return true;
  const [mine, theirs] = parting(ring, other);
  if (mine && theirs) return mine.brokers === theirs.brokers ? mine.id < theirs.id : mine.brokers > theirs.brokers;
  return mine !== undefined || (theirs === undefined && ring.epoch > other.epoch);
}

/** Up to which number the sequences of two rings are the same. Undefined for rings that were founded apart. */
export function commonThrough(ring: Ring, other: Ring): number | undefined {
  if (ring.lineage[0]?.id !== other.lineage[0]?.id) return undefined;
  const shared = sharedLength(ring, other);
  return Math.min(...[ring, other].flatMap(({ lineage }) => lineage.slice(shared).map(({ at }) => at)));
}

function parting(ring: Ring, other: Ring): (Ring['lineage'][number] | undefined)[] {
  const shared = sharedLength(ring, other);
  return [ring.lineage[shared], other.lineage[shared]];
}

function sharedLength({ lineage }: Ring, other: Ring): number {
  const index = lineage.findIndex(({ id }, step) => id !== other.lineage[step]?.id);
  return index < 0 ? lineage.length : index;
}
