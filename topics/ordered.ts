import { isUnder } from './services.ts';

// docs/ordered-topics.md describes these.

export const ORDERED_ROOT = '$ordered';

/** For a topic or a filter. No wildcard reaches below a `$`, so a filter that matches an ordered topic says so. */
export function isOrdered(topic: string): boolean {
  return isUnder(ORDERED_ROOT, topic);
}
