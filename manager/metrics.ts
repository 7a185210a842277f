import type { Text } from '../wire/http/api.ts';
import { Exposition } from '../wire/http/exposition.ts';
import type { ManagerStatus } from './manager.ts';

export function metricsOf({ clusters }: ManagerStatus, rejectedLinks: number): Promise<Text> {
  const page = new Exposition();
  page.add('skerry_manager_clusters', 'The clusters in its registry.', clusters.length);
  page.add(
    'skerry_manager_cluster_connected',
    "Whether the cluster's representative has a link to the manager.",
    clusters.map(({ name, connected }) => [{ cluster: name }, Number(connected)]),
  );
  page.add('skerry_manager_rejected_links_total', 'Calls that lacked the network key.', rejectedLinks);
  return page.text();
}
