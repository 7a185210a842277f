// The paths of the drawing: the tree's branches, and the arrows of a fan-out tree.
import type { Box, Point } from './layout.ts';

const CORNER_RADIUS = 7;
const ARROW_CLEARANCE = 2;
const HEAD_ROOM = 16;
const SAMPLES = 14;
/** How many times longer a way seems where it crosses a card. */
const CROSSING_COST = 8;
const WRIGGLE_COST = 200;

type Curve = [Point, Point, Point, Point];

const text = ({ x, y }: Point): string => `${Math.round(x)} ${Math.round(y)}`;
const distance = (one: Point, other: Point): number => Math.hypot(one.x - other.x, one.y - other.y);

function between(one: Point, other: Point, part: number): Point {
  return { x: one.x + (other.x - one.x) * part, y: one.y + (other.y - one.y) * part };
}

export function roundedPath(points: Point[]): string {
  const steps = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? 'L' : 'M'}${text(point)}`;
    const towards = (other: Point): Point =>
      between(point, other, Math.min(0.5, CORNER_RADIUS / distance(point, other)));
    return `L${text(towards(before))}Q${text(point)} ${text(towards(after))}`;
  });
  return steps.join('');
}

/** Of the curves from any side of one card to any side of the other, the shortest that keeps clear of the cards. */
export function arrowPath(from: Box, to: Box, cards: Box[], width: number): string {
  const isBlocked = ({ x, y }: Point): boolean =>
    x < 0 ||
    x > width ||
    y < 0 ||
    cards.some((card) => y > card.y && y < card.y + card.height && x > card.x && x < card.x + card.width);
  const curves = portsOf(from, 0.68).flatMap((start) => portsOf(to, 0.32).map((end) => curveOf(start, end)));
  const costs = curves.map((curve) => costOf(curve, isBlocked));
  const [start, ...rest] = curves[costs.indexOf(Math.min(...costs))] as Curve;
  return `M${text(start)}C${rest.map(text).join(' ')}`;
}

interface Port {
  at: Point;
  outwards: Point;
}

/** Off the middle of each side, where the branches end. */
function portsOf({ x, y, width, height }: Box, part: number): Port[] {
  return [
    { at: { x: x + width + ARROW_CLEARANCE, y: y + height * part }, outwards: { x: 1, y: 0 } },
    { at: { x: x - ARROW_CLEARANCE, y: y + height * part }, outwards: { x: -1, y: 0 } },
    { at: { x: x + width * part, y: y + height + ARROW_CLEARANCE }, outwards: { x: 0, y: 1 } },
    { at: { x: x + width * part, y: y - ARROW_CLEARANCE }, outwards: { x: 0, y: -1 } },
  ];
}

function curveOf(start: Port, end: Port): Curve {
  const reach = Math.min(66, 24 + distance(start.at, end.at) / 4);
  const handle = ({ at, outwards }: Port): Point => ({ x: at.x + outwards.x * reach, y: at.y + outwards.y * reach });
  return [start.at, handle(start), handle(end), end.at];
}

function costOf([a, b, c, d]: Curve, isBlocked: (point: Point) => boolean): number {
  const hasRoom = (end: Point, handle: Point): boolean =>
    !isBlocked(between(end, handle, HEAD_ROOM / distance(end, handle)));
  // An arrow that starts or ends on a neighbour's card would seem to be the neighbour's.
  let cost = hasRoom(a, b) && hasRoom(d, c) ? 0 : 10_000;
  // From the left side of one card to the right side of one below it, a curve has to wriggle.
  if ((b.x - a.x) * (c.x - d.x) < 0 && Math.abs(a.x - d.x) < Math.abs(b.x - a.x)) cost += WRIGGLE_COST;
  let last = a;
  for (let sample = 1; sample <= SAMPLES; sample++) {
    const mix = (one: Point, other: Point): Point => between(one, other, sample / SAMPLES);
    const point = mix(mix(mix(a, b), mix(b, c)), mix(mix(b, c), mix(c, d)));
    cost += distance(last, point) * (isBlocked(point) ? CROSSING_COST : 1);
    last = point;
  }
  return cost;
}
