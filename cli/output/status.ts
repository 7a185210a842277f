import type { BrokerStatus } from '../../broker/admin/status.ts';
import type { ManagerStatus } from '../../manager/manager.ts';
import type { Status } from '../api.ts';
import { networkSections } from './network.ts';
import { printable } from './printable.ts';
import { summarizeRing } from './ring.ts';
import { formatTable } from './table.ts';
import { treeLines } from './tree-lines.ts';

export function formatStatus(status: Status): string {
  const sections = 'members' in status ? brokerSections(status) : managerSections(status);
  return sections.filter((section) => section !== '').join('\n\n');
}

function brokerSections(status: BrokerStatus): string[] {
  const { network } = status;
  const counted = Object.entries(status.counters).filter(([, count]) => count > 0);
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
      ['away', status.away.join(', ') || 'nobody'],
      ...(status.local.length > 0 ? [['local topics', status.local.join(', ')]] : []),
      ...(status.ordering ? [['ordered topics', summarizeRing(status.ordering)]] : []),
    ]),
    status.problems.map((problem) => `problem: ${printable(problem)}`).join('\n'),
    ...(network ? networkSections(status, network) : []),
    bridgeTable(status),
    laneTable(status),
    formatTable(counted.map(([name, count]) => [name, String(count)])),
  ];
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
  const rows = lanes.map(({ name, urls, connections, queuedBytes, counters, threads }) => [
    name,
    ...[connections, counters.published, counters.delivered, queuedBytes, counters.restarts].map(String),
    threads.map(({ pid, state, cpuMs }) => `${pid} ${state} ${(cpuMs / 1000).toFixed(1)} s`).join(', ') || 'none',
    urls.join(', ') || '-',
  ]);
  const titles = [
    'LANE',
    'CLIENTS',
    'PUBLISHED',
    'DELIVERED',
    'QUEUED BYTES',
    'RESTARTS',
    'THREADS (PID, CPU)',
    'LISTENERS',
  ];
  return rows.length > 0 ? formatTable([titles, ...rows]) : '';
}

function managerSections({ root, clusters }: ManagerStatus): string[] {
  if (clusters.length === 0) return ['manager: no cluster has registered yet'];
  const lines = treeLines(clusters, ({ parent }) => clusters.find(({ name }) => name === parent));
  const rows = lines.map(({ prefix, node: { name, representative, address, connected } }) => [
    `${prefix}${name}`,
    representative,
    address,
    connected ? 'yes' : 'no',
  ]);
  return [
    `manager: ${root === null ? 'no cluster is the root' : `the root is ${root}`}`,
    formatTable([['CLUSTER', 'REPRESENTATIVE', 'ADDRESS', 'CONNECTED'], ...rows]),
  ];
}
