// Children stand in a row below their parent where there is room. Where there is not, they hang in columns, indented
// like an outline. So the drawing grows downwards and keeps its type size, from three clusters on a wall to a hundred
// on a phone.
import { forestOf, type Parented, type Tree } from './forest.ts';

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export type Box = Point & Size;

export interface Metrics {
  card: Size;
  /** Between neighbours in a row, and in a column. */
  gap: Point;
  /** Between a parent and the row of its children. */
  drop: number;
  indent: number;
}

export interface Branch {
  parent: string;
  child: string;
  /** The corners of its line, which ends at the child's top or, if that hangs in a column, at its side. */
  points: Point[];
  hanging: boolean;
}

export interface Layout extends Size {
  boxes: Map<string, Box>;
  branches: Branch[];
}

/** It is wider than `width` only if a single outline is. */
export function layOut(clusters: Parented[], width: number, metrics: Metrics): Layout {
  const { card, gap, drop, indent } = metrics;
  const boxes = new Map<string, Box>();
  const branches: Branch[] = [];
  const centreOf = ({ x }: Point): number => x + card.width / 2;
  const outlineWidth = ({ children }: Tree): number =>
    Math.max(card.width, ...children.map((child) => indent + outlineWidth(child)));
  const rowWidth = (trees: Tree[]): number => trees.reduce((sum, tree) => sum + gap.x + outlineWidth(tree), -gap.x);

  // Each of these places its trees, and gives the lowest edge.

  function outline(tree: Tree, at: Point): number {
    boxes.set(tree.name, { ...at, ...card });
    const foot = { x: at.x + indent / 2, y: at.y + card.height };
    return column(tree.name, [foot], tree.children, { x: at.x + indent, y: foot.y + gap.y });
  }

  function column(parent: string, stem: Point[], trees: Tree[], { x, y }: Point): number {
    for (const tree of trees) {
      const side = { x, y: y + card.height / 2 };
      branches.push({
        parent,
        child: tree.name,
        points: [...stem, { ...side, x: x - indent / 2 }, side],
        hanging: true,
      });
      y = outline(tree, { x, y }) + gap.y;
    }
    return y - gap.y;
  }

  function row(trees: Tree[], { x, y }: Point, room: number): number {
    const spare = (room - rowWidth(trees)) / trees.reduce((sum, { size }) => sum + size, 0);
    const bottoms = trees.map((tree) => {
      const share = outlineWidth(tree) + spare * tree.size;
      x += share + gap.x;
      return spread(tree, { x: x - share - gap.x, y }, share);
    });
    return Math.max(...bottoms);
  }

  function spread(tree: Tree, at: Point, room: number): number {
    const { name, children } = tree;
    const inRow = children.length > 0 && rowWidth(children) <= room;
    const pitch = outlineWidth(tree) + gap.x;
    const columns = Math.min(children.length, Math.floor((room + gap.x) / pitch));
    if (!inRow && columns < 2) return outline(tree, { ...at, x: at.x + Math.max(0, room - outlineWidth(tree)) / 2 });

    const box = { x: at.x + (room - card.width) / 2, y: at.y, ...card };
    boxes.set(name, box);
    const foot = { x: centreOf(box), y: at.y + card.height };
    const fork = { ...foot, y: foot.y + drop * 0.4 };
    const y = foot.y + drop;
    if (inRow) {
      const bottom = row(children, { x: at.x, y }, room);
      for (const child of children) {
        const x = centreOf(boxes.get(child.name) as Box);
        branches.push({
          parent: name,
          child: child.name,
          points: [foot, fork, { ...fork, x }, { x, y }],
          hanging: false,
        });
      }
      return bottom;
    }
    const bottoms = deal(children, columns).map((trees, index, all) => {
      const x = at.x + (room + gap.x - all.length * pitch) / 2 + index * pitch + indent;
      return column(name, [foot, fork, { ...fork, x: x - indent / 2 }], trees, { x, y });
    });
    return Math.max(...bottoms);
  }

  let top = 0;
  for (const trees of shelve(forestOf(clusters), (trees) => rowWidth(trees) <= width)) {
    const size = trees.reduce((sum, { size }) => sum + size, 0);
    // A few clusters stay together, however wide the screen.
    const room = Math.max(rowWidth(trees), Math.min(width, size * (card.width + gap.x) * 1.2));
    top = row(trees, { x: Math.max(0, width - room) / 2, y: top }, room) + drop;
  }
  const right = Math.max(width, ...[...boxes.values()].map(({ x }) => Math.floor(x + card.width)));
  return { boxes, branches, width: right, height: Math.max(0, top - drop) };
}

/** Into columns of about the same height, keeping the order. */
function deal(trees: Tree[], count: number): Tree[][] {
  const total = trees.reduce((sum, { size }) => sum + size, 0);
  const columns: Tree[][] = Array.from({ length: count }, () => []);
  let before = 0;
  for (const tree of trees) {
    columns[Math.floor(((before + tree.size / 2) * count) / total)]?.push(tree);
    before += tree.size;
  }
  return columns.filter((column) => column.length > 0);
}

/** The main tree has a shelf of its own, so that a stray cluster does not squeeze it. The rest share. */
function shelve(trees: Tree[], haveRoom: (trees: Tree[]) => boolean): Tree[][] {
  const shelves: Tree[][] = [];
  for (const tree of trees) {
    const last = shelves.length > 1 ? shelves.at(-1) : undefined;
    if (last && haveRoom([...last, tree])) last.push(tree);
    else shelves.push([tree]);
  }
  return shelves;
}
