import type { BrokerStatus } from '../broker/admin/status.ts';
import type { ManagerStatus } from '../manager/manager.ts';
import type { Status } from './api.ts';
import { summarizeRing } from './format-ring.ts';
import { formatTable } from './table.ts';

export function formatStatus(status: Status): string {
  const sections = 'members' in status ? brokerSections(status) : managerSections(status);
  return sections.filter((section) => section !== '').join('\n\n');
}

function brokerSections(status: BrokerStatus): string[] {
  const clusters = status.tree.map(({ cluster, parent, representative, members }) => [
    cluster,
    parent ?? '-',
    representative,
    members.join(', '),
    describePath(status, cluster),
  ]);
  const backlog = Object.entries(status.backlog).map(([cluster, bytes]) => `${bytes} bytes for ${cluster}`);
  return [
    formatTable([
      ['broker', `${status.name} of cluster ${status.cluster}`],
      ['role', status.id === null ? status.role : `${status.role}, ID ${status.id}`],
      ['representative', status.representative ?? 'none'],
      ['members', status.members.join(', ')],
      ...(status.unicast.length > 0 ? [['by unicast', status.unicast.join(', ')]] : []),
      ['address', status.address ?? 'none: the network is down'],
      ['manager', status.manager ?? 'none known'],
      ['clients', String(status.clients)],
      ['backlog', backlog.join(', ') || 'none'],
      ['away', status.away.join(', ') || 'nobody'],
      ...(status.local.length > 0 ? [['local topics', status.local.join(', ')]] : []),
      ...(status.ordering ? [['ordered topics', summarizeRing(status.ordering)]] : []),
    ]),
    status.problems.map((problem) => `problem: ${problem}`).join('\n'),
    clusters.length > 0 ? formatTable([['CLUSTER', 'PARENT', 'REPRESENTATIVE', 'MEMBERS', 'PATH'], ...clusters]) : '',
    bridgeTable(status),
    laneTable(status),
    formatTable(Object.entries(status.counters).map(([name, count]) => [name, String(count)])),
  ];
}

function describePath({ links, relays }: BrokerStatus, cluster: string): string {
  if (Object.hasOwn(relays, cluster)) return `via ${relays[cluster]?.join(', ')}`;
  const link = links.find((listed) => listed.cluster === cluster);
  return link ? `${link.dialled ?? 'its own call'}, ${link.roundTripMs} ms` : '-';
}

function bridgeTable({ bridges }: BrokerStatus): string {
  const rows = bridges.map(({ name, url, host, protocol, backlog, lastError }) => [
    name,
    url,
    host ?? '-',
    protocol ? `MQTT ${protocol}` : 'no',
    String(backlog),
    lastError ?? '-',
  ]);
  const titles = ['BRIDGE', 'REMOTE', 'HOST', 'CONNECTED', 'BACKLOG', 'LAST ERROR'];
  return rows.length > 0 ? formatTable([titles, ...rows]) : '';
}

function laneTable({ lanes }: BrokerStatus): string {
  const rows = lanes.map(({ name, connections, queuedBytes, counters, threads }) => [
    name,
    ...[connections, counters.published, counters.delivered, queuedBytes, counters.restarts].map(String),
    threads.map(({ pid, state, cpuMs }) => `${pid} ${state} ${(cpuMs / 1000).toFixed(1)} s`).join(', ') || 'none',
  ]);
  const titles = ['LANE', 'CLIENTS', 'PUBLISHED', 'DELIVERED', 'QUEUED BYTES', 'RESTARTS', 'THREADS (PID, CPU)'];
  return rows.length > 0 ? formatTable([titles, ...rows]) : '';
}

function managerSections({ root, clusters }: ManagerStatus): string[] {
  if (clusters.length === 0) return ['manager: no cluster has registered yet'];
  const rows = clusters.map(({ name, parent, representative, address, connected }) => [
    name,
    parent ?? '-',
    representative,
    address,
    connected ? 'yes' : 'no',
  ]);
  return [
    `manager: ${root === null ? 'no cluster is the root' : `the root is ${root}`}`,
    formatTable([['CLUSTER', 'PARENT', 'REPRESENTATIVE', 'ADDRESS', 'CONNECTED'], ...rows]),
  ];
}
