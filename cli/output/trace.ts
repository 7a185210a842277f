import type { TraceView } from '../../broker/admin/observer.ts';
import type { Halt, Hop } from '../../broker/routing/trace/trail.ts';
import { printable } from './printable.ts';
import { formatTable } from './table.ts';
import { treeLines } from './tree-lines.ts';

export function formatTrace({ hops, stops, remark }: TraceView): string {
  const rows = treeLines(hops, ({ after }) => (after === null ? undefined : hops[after])).map(({ node, prefix }) => [
    `${prefix}${nameOf(node)}`,
    node.after === null ? 'origin' : `${node.roundTripMs.toFixed(1)} ms`,
    node.subscribers > 0 ? String(node.subscribers) : '-',
  ]);
  const describe = ({ after, before, reason }: Halt): string =>
    `stopped at ${nameOf(hops[after] as Hop)}${before === null ? '' : `, before ${before}`}: ${reason}`;
  const subscribers = hops.reduce((sum, hop) => sum + hop.subscribers, 0);
  const verdict =
    stops.length > 0
      ? stops.map(describe)
      : [`a message would reach ${subscribers} subscriber${subscribers === 1 ? '' : 's'}`];
  const notes = [...verdict, ...(remark ? [remark] : [])].map(printable);
  return `${formatTable([['HOP', 'THERE AND BACK', 'SUBSCRIBERS'], ...rows])}\n\n${notes.join('\n')}`;
}

function nameOf({ cluster, broker }: Hop): string {
  return `${cluster}/${broker}`;
}
