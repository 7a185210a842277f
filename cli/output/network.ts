import type { BrokerStatus } from '../../broker/admin/status.ts';
import type { BacklogView, ClusterView, FiguresView, NetworkView } from '../../wire/http/views.ts';
import { formatBytes, formatSeconds } from '../../wire/program/units.ts';
import { printable } from './printable.ts';
import { formatTable } from './table.ts';
import { treeLines } from './tree-lines.ts';

const BAR_CELLS = 20;
const OLD_FIGURES_MS = 15_000;

/** The part of `skerry status` that is about the whole network. */
export function networkSections(status: BrokerStatus, network: NetworkView): string[] {
  return [othersProblems(network), treeTable(status, network), gaps(network), backlogTable(network)];
}

function othersProblems({ viewer, clusters }: NetworkView): string {
  const lines = clusters.flatMap(({ name: cluster, members }) =>
    members
      .filter(({ name }) => cluster !== viewer?.cluster || name !== viewer.broker)
      .flatMap(
        ({ name, figures }) => figures?.problems.map((problem) => `problem at ${cluster}/${name}: ${problem}`) ?? [],
      ),
  );
  return lines.map(printable).join('\n');
}

function treeTable(status: BrokerStatus, { clusters }: NetworkView): string {
  const byName = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  // Both ends of a cut remember the other as they last saw it, which may make a loop.
  const inReachFirst = clusters.toSorted((a, b) => Number(b.reachable) - Number(a.reachable));
  const isRepresented = ({ name, reachable }: ClusterView): boolean =>
    name === status.cluster ? status.representative !== null : reachable;
  const rows = treeLines(inReachFirst, ({ parent }) => byName.get(parent ?? '')).map(({ node, prefix }) => [
    `${prefix}${node.name}`,
    node.members.map(({ name }, index) => (index === 0 && isRepresented(node) ? `${name}*` : name)).join(', '),
    sum(node, ({ clients }) => clients),
    sum(node, ({ publishedPerS }) => publishedPerS),
    sum(node, ({ deliveredPerS }) => deliveredPerS),
    describePath(status, node),
  ]);
  return formatTable([['CLUSTER', 'MEMBERS (* REPRESENTS)', 'CLIENTS', 'IN/S', 'OUT/S', 'PATH'], ...rows]);
}

/** The sums would pass for complete and fresh. */
function gaps({ clusters }: NetworkView): string {
  const lines = clusters
    .filter(({ reachable }) => reachable)
    .flatMap(({ name: cluster, members }) =>
      members.flatMap(({ name, figures }) => {
        if (!figures) return `${cluster}/${name} has not sent its figures yet`;
        const age = formatSeconds(figures.ageMs / 1000);
        return figures.ageMs > OLD_FIGURES_MS ? `the figures of ${cluster}/${name} are ${age} old` : [];
      }),
    );
  return lines.map(printable).join('\n');
}

function sum({ members }: ClusterView, read: (figures: FiguresView) => number): string {
  const values = members.flatMap(({ figures }) => (figures ? [read(figures)] : []));
  return values.length > 0 ? String(Math.round(values.reduce((total, value) => total + value))) : '-';
}

function describePath(status: BrokerStatus, { name, reachable }: ClusterView): string {
  if (name === status.cluster) return 'this cluster';
  if (!reachable) return 'out of reach';
  if (Object.hasOwn(status.relays, name)) return `via ${status.relays[name]?.join(', ')}`;
  const dialled = status.links.find(({ cluster }) => cluster === name)?.dialled;
  const link = status.network?.links.find(({ from, to }) => from === status.cluster && to === name);
  return link ? `${dialled ?? 'linked'}, ${Math.round(link.roundTripMs)} ms` : 'dialled when needed';
}

function backlogTable({ backlogs, away }: NetworkView): string {
  const rows = backlogs.map((backlog) => {
    const { from, to, bytes, peakBytes } = backlog;
    const done = 1 - bytes / peakBytes;
    const bar = '#'.repeat(Math.floor(BAR_CELLS * done)).padEnd(BAR_CELLS, '-');
    const absent = away.filter(({ cluster }) => cluster === to).map(({ name }) => name);
    return [
      `${from} -> ${to}`,
      formatBytes(bytes),
      `[${bar}] ${Math.floor(100 * done)}%`,
      describeOutlook(backlog, absent),
    ];
  });
  return rows.length > 0 ? formatTable([['BACKLOG', 'LEFT', 'PROGRESS', 'OUTLOOK'], ...rows]) : '';
}

function describeOutlook({ bytes, growthBytesPerS }: BacklogView, absent: string[]): string {
  const rate = `${formatBytes(Math.abs(growthBytesPerS))}/s`;
  if (growthBytesPerS < 0) return `drains at ${rate}, done in ${formatSeconds(bytes / -growthBytesPerS)}`;
  const held = absent.length > 0 ? [`held for ${absent.join(', ')}`] : [];
  return [...held, ...(growthBytesPerS > 0 ? [`grows by ${rate}`] : [])].join(', ') || 'not moving';
}
