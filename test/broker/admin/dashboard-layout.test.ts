import test from 'ava';
import fc from 'fast-check';
import { layOut } from '../../../broker/admin/dashboard/page/drawing/layout.ts';

const METRICS = { card: { width: 164, height: 38 }, gap: { x: 18, y: 6 }, drop: 36, indent: 14 };

const treeOf = (count, children) =>
  Array.from({ length: count }, (_, index) => ({
    name: `c${index}`,
    parent: index === 0 ? null : `c${Math.floor((index - 1) / children)}`,
  }));

const overlap = (one, other) =>
  one.x < other.x + other.width &&
  other.x < one.x + one.width &&
  one.y < other.y + other.height &&
  other.y < one.y + one.height;

/** The straight pieces of a branch, a little short of their ends. */
function piecesOf({ points }) {
  return points.slice(1).map((to, index) => {
    const from = points[index];
    const [x, y] = [Math.min(from.x, to.x) + 0.1, Math.min(from.y, to.y) + 0.1];
    return { x, y, width: Math.abs(from.x - to.x) - 0.2, height: Math.abs(from.y - to.y) - 0.2 };
  });
}

test('a parent stands above the middle of its children', (t) => {
  const { boxes, branches } = layOut(treeOf(3, 4), 900, METRICS);
  const [root, left, right] = ['c0', 'c1', 'c2'].map((name) => boxes.get(name));
  t.is(left.y, root.y + 38 + 36);
  t.is(right.y, left.y);
  t.is(Math.round(root.x), Math.round((left.x + right.x) / 2));
  t.is(branches.map(({ parent, child }) => `${parent}-${child}`).join(), 'c0-c1,c0-c2');
});

test('a hundred clusters use the width of a desktop, and keep within that of a phone', (t) => {
  for (const children of [3, 4, 99]) {
    const desktop = layOut(treeOf(100, children), 950, METRICS);
    t.is(desktop.width, 950);
    t.true(desktop.height < 1900, `${desktop.height} with ${children} children`);
    t.is(layOut(treeOf(100, children), 310, METRICS).width, 310);
  }
});

test('a loop is cut, and a cluster with an unknown parent is a root', (t) => {
  const parents = { a: 'c', b: 'c', c: 'b', d: 'gone', e: 'e' };
  const clusters = Object.entries(parents).map(([name, parent]) => ({ name, parent }));
  const { boxes, branches } = layOut(clusters, 900, METRICS);
  t.deepEqual([...boxes.keys()].sort(), ['a', 'b', 'c', 'd', 'e']);
  t.is(branches.map(({ parent, child }) => `${parent}-${child}`).join(), 'c-a,c-b');
});

test('whatever the parents, each cluster has a place of its own that no branch crosses', (t) => {
  const parents = fc.array(fc.option(fc.nat(20), { freq: 15 }), { maxLength: 40, size: 'max' });
  const property = fc.property(parents, fc.integer({ min: 100, max: 2000 }), (parents, room) => {
    const clusters = parents.map((parent, index) => ({ name: `${index}`, parent: parent?.toString() ?? null }));
    const { boxes, branches, width, height } = layOut(clusters, room, METRICS);
    const all = [...boxes.values()];
    const inside = (box) => box.x > -1 && box.y >= 0 && box.x + box.width < width + 1 && box.y + box.height <= height;
    return (
      all.length === clusters.length &&
      all.every((box, index) => inside(box) && !all.slice(0, index).some((other) => overlap(box, other))) &&
      !branches.flatMap(piecesOf).some((piece) => all.some((box) => overlap(piece, box)))
    );
  });
  t.notThrows(() => fc.assert(property, { numRuns: 300 }));
});
