import type { ClusterView } from '../../../../wire/http/views.ts';
import { html, patch } from './dom.ts';

/** Offers the reachable clusters after a default, to which the choice falls back when its cluster is lost. */
export function offerClusters(select: HTMLSelectElement, byDefault: string, clusters: ClusterView[]): void {
  const options = clusters.map(
    ({ name, reachable }) => reachable && html('option', { value: name, 'data-key': name }, name),
  );
  patch(select, html('option', { value: '' }, byDefault), ...options);
}
