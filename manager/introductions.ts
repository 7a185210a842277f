import { bySeniority, type Report } from '../wire/manager-protocol.ts';

const PER_TURN = 6;

/**
 * Some of the clusters that a stranded one might join, and others in each turn: those on other trees than its own.
 * Whoever has many children is likely to be a hub, and comes first.
 */
export function introductions(stranded: Report, registered: Report[], turn: number): Report[] {
  const parents = new Map(registered.map(({ cluster, parent }) => [cluster, parent]));
  const children = new Map<string | null, number>();
  for (const { parent } of registered) children.set(parent, (children.get(parent) ?? 0) + 1);
  const topOf = (cluster: string): string => {
    const path = new Set([cluster]);
    for (const step of path) path.add(parents.get(step) ?? step);
    return [...path].at(-1) as string;
  };
  const own = topOf(stranded.cluster);
  const others = registered
    .filter(({ cluster, leaf }) => !leaf && topOf(cluster) !== own)
    .sort((a, b) => (children.get(b.cluster) ?? 0) - (children.get(a.cluster) ?? 0) || bySeniority(a, b));
  const start = PER_TURN * (turn % Math.ceil(others.length / PER_TURN));
  return others.slice(start, start + PER_TURN);
}
