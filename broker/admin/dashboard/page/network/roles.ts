// What each cluster has to do with a fan-out tree.
import type { FanOutView } from '../../../../../wire/http/views.ts';

export type Role = 'origin' | 'subscriber' | 'relay' | 'held';

export function roleOf({ from, subscribers, held, hops }: FanOutView, cluster: string): Role | undefined {
  if (cluster === from) return 'origin';
  if (held.includes(cluster)) return 'held';
  if (subscribers.includes(cluster)) return 'subscriber';
  return hops.some(({ to }) => to === cluster) ? 'relay' : undefined;
}

/** The clusters that a message passes, from the origin to this one. None if it does not come here. */
export function routeTo({ from, hops }: FanOutView, cluster: string): string[] {
  const route = [cluster];
  for (const hop of hops.toReversed()) if (hop.to === route[0]) route.unshift(hop.from);
  return route[0] === from ? route : [];
}
