import { bySeniority, type Report } from '../wire/manager-protocol.ts';

const PER_TURN = 6;
const IN_EVERY_TURN = 2;

/**
 * Some of the clusters that a stranded one might join, and others in each turn: those on other trees than its own.
 * Whoever has the most neighbours is likely to be a hub, and is named every time, since it may have only just shown that.
 */
export function introductions(stranded: Report, registered: Report[], turn: number): Report[] {
  const parents = new Map(registered.map(({ cluster, parent }) => [cluster, parent]));
  const neighbours = new Map<string, number>();
  for (const { cluster, parent } of registered) {
    for (const end of parent === null ? [] : [cluster, parent]) neighbours.set(end, (neighbours.get(end) ?? 0) + 1);
  }
  const topOf = (cluster: string): string => {
    const path = new Set([cluster]);
    for (const step of path) path.add(parents.get(step) ?? step);
    return [...path].at(-1) as string;
  };
  const own = topOf(stranded.cluster);
  const others = registered
    .filter(({ cluster, leaf }) => !leaf && topOf(cluster) !== own)
    .sort((a, b) => (neighbours.get(b.cluster) ?? 0) - (neighbours.get(a.cluster) ?? 0) || bySeniority(a, b));
  const hubs = others.splice(0, IN_EVERY_TURN);
  const start = PER_TURN * (turn % Math.ceil(others.length / PER_TURN));
  return [...hubs, ...others.slice(start, start + PER_TURN)];
}
