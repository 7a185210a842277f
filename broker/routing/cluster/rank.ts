import type { Beacon } from './messages.ts';

/** A broker that represents the cluster, or is about to. */
export interface Claimant extends Pick<Beacon, 'tenure' | 'id' | 'identity' | 'newcomer'> {
  incarnation: string;
}

/** Which of two representatives of one cluster keeps the office. Both, and their members, must judge alike. */
export function outranks(one: Claimant, other: Claimant): boolean {
  // A reserve takes its office back if a handover fails.
  if (one.incarnation === other.incarnation) return one.tenure !== other.tenure;
  // A founder chose its ID itself, unaware of those in use.
  if (!one.newcomer !== !other.newcomer) return !one.newcomer;
  if (one.id !== other.id) return one.id < other.id;
  return one.identity === other.identity ? one.tenure < other.tenure : one.identity < other.identity;
}
