// The topics that have one order at all sites. docs/ordered-topics.md describes them.

import { isUnder } from './filters.ts';

export const ORDERED_ROOT = '$ordered';

/** For a topic or a filter. No wildcard reaches below a `$`, so a filter that matches an ordered topic says so. */
export function isOrdered(topic: string): boolean {
  return isUnder(ORDERED_ROOT, topic);
}

/** To add to a denial of this topic or filter, which would puzzle whoever has a rule for `#`. */
export function ruleAdvice(topic: string): string {
  return isOrdered(topic) ? `; a rule for # does not cover ${ORDERED_ROOT}/#` : '';
}
