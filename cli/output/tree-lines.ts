/** A node of a drawn tree, and the lines that lead to it. */
export interface TreeLine<Node> {
  node: Node;
  prefix: string;
}

/** Each node below its parent. One whose parent is missing, or that closes a loop, is drawn as a root. */
export function treeLines<Node>(nodes: Node[], parentOf: (node: Node) => Node | undefined): TreeLine<Node>[] {
  const children = new Map<Node | undefined, Node[]>();
  for (const node of nodes) children.set(parentOf(node), [...(children.get(parentOf(node)) ?? []), node]);
  const lines = new Map<Node, string>();
  const draw = (node: Node, prefix: string, indent: string): void => {
    lines.set(node, prefix);
    const below = (children.get(node) ?? []).filter((child) => !lines.has(child));
    for (const [index, child] of below.entries()) {
      const last = index === below.length - 1;
      draw(child, `${indent}${last ? '└─ ' : '├─ '}`, `${indent}${last ? '   ' : '│  '}`);
    }
  };
  for (const node of [...(children.get(undefined) ?? []), ...nodes]) if (!lines.has(node)) draw(node, '', '');
  return [...lines].map(([node, prefix]) => ({ node, prefix }));
}
