import type { ClusterView } from '../../../../../wire/http/views.ts';

export function total(clusters: ClusterView[], figure: 'clients' | 'publishedPerS' | 'deliveredPerS'): number {
  return clusters.flatMap(({ members }) => members).reduce((sum, { figures }) => sum + (figures?.[figure] ?? 0), 0);
}

/** What a lost cluster last reported may no longer be so. */
export function problemsOf({ reachable, members }: ClusterView): { broker: string; text: string }[] {
  if (!reachable) return [];
  return members.flatMap(({ name, figures }) => (figures?.problems ?? []).map((text) => ({ broker: name, text })));
}
