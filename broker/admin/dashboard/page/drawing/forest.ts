export interface Parented {
  name: string;
  parent: string | null;
}

export interface Tree {
  name: string;
  children: Tree[];
  /** Itself and all below it. */
  size: number;
}

/**
 * Has every cluster once, with the largest tree first. While the network mends itself, a parent may be unknown, which
 * makes its child a root, or parents may form a loop, which is cut.
 */
export function forestOf(clusters: Parented[]): Tree[] {
  const parents = new Map(clusters.map(({ name, parent }) => [name, parent]));
  const placed = new Set<string>();

  function topOf(name: string, passed = new Set<string>()): string {
    const parent = parents.get(name) ?? null;
    return parent === null || !parents.has(parent) || passed.has(name) ? name : topOf(parent, passed.add(name));
  }

  function grow(name: string): Tree {
    placed.add(name);
    const children = clusters
      .filter((one) => one.parent === name && !placed.has(one.name))
      .map((one) => grow(one.name));
    return { name, children, size: children.reduce((sum, child) => sum + child.size, 1) };
  }

  const trees: Tree[] = [];
  for (const { name } of clusters) if (!placed.has(name)) trees.push(grow(topOf(name)));
  return trees.sort((one, other) => other.size - one.size);
}
