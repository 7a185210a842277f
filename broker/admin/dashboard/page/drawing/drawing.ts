import type { FanOutView, NetworkView } from '../../../views.ts';
import { byId, type Child, classes, patch, svg } from '../dom.ts';
import { bytes, roundTrip } from '../format.ts';
import { roleOf, routeTo } from '../network/roles.ts';
import { cardOf, styleFor } from './card.ts';
import { label } from './label.ts';
import { type Box, type Branch, type Layout, layOut, type Point } from './layout.ts';
import { legendOf } from './legend.ts';
import { arrowPath, roundedPath } from './lines.ts';

const MARGIN = 20;
const LINK_FONT = { size: 11, weight: 400 };
/** With more arrows than this, they are thin, save those of the selected cluster. */
const MAX_BOLD_HOPS = 16;
const DIRECTIONS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

export interface Scene {
  view: NetworkView;
  fanOut: FanOutView | undefined;
  selected: string | undefined;
  /** Undefined while nothing is searched for. */
  found: string[] | undefined;
}

/** The clusters and their tree, with a fan-out tree over it. The arrow keys move between clusters. */
export class Drawing {
  readonly #frame = byId('drawing');
  #boxes = new Map<string, Box>();
  #tabStop = '';

  constructor() {
    this.#frame.addEventListener('keydown', (event) => this.#press(event));
  }

  show(scene: Scene): void {
    const { view, fanOut, selected, found } = scene;
    const room = this.#frame.clientWidth - 2 * MARGIN;
    const style = styleFor(view.clusters, room);
    const layout = layOut(view.clusters, room, style);
    this.#boxes = layout.boxes;
    if (!layout.boxes.has(this.#tabStop)) this.#tabStop = [...layout.boxes.keys()][0] ?? '';

    const cards = view.clusters.map((cluster) => {
      const { name } = cluster;
      const role = fanOut && roleOf(fanOut, name);
      const card = {
        cluster,
        role,
        heldBytes: view.away.find((away) => away.cluster === name)?.heldBytes ?? 0,
        selected: name === selected,
        found: found?.includes(name) ?? false,
        faded: found ? !found.includes(name) : fanOut !== undefined && !role,
        tabStop: name === this.#tabStop,
      };
      return cardOf(card, layout.boxes.get(name) as Box, style);
    });
    const [width, height] = [layout.width + 2 * MARGIN, layout.height + 2 * MARGIN];
    const figures = style.memberLines > 0 && !fanOut ? layout.branches.map((one) => figuresOf(one, view)) : [];
    patch(
      this.#frame,
      svg(
        'svg',
        { width, height, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` },
        arrowTip(),
        svg('g', {}, ...branchesOf(layout, view), ...figures),
        svg('g', {}, ...(fanOut ? hopsOf(layout, fanOut, selected) : [])),
        svg('g', {}, ...cards),
      ),
    );
    patch(byId('legend'), ...legendOf(fanOut !== undefined));
  }

  reveal(name: string): void {
    this.#cardOf(name)?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }

  focus(name: string): void {
    this.#cardOf(this.#tabStop)?.setAttribute('tabindex', '-1');
    this.#tabStop = name;
    this.#cardOf(name)?.setAttribute('tabindex', '0');
    this.#cardOf(name)?.focus();
  }

  #cardOf(name: string): SVGElement | null {
    return this.#frame.querySelector(`[data-cluster="${CSS.escape(name)}"]`);
  }

  #press(event: KeyboardEvent): void {
    const card = event.target as SVGElement;
    const from = this.#boxes.get(card.dataset.cluster ?? '');
    const direction = DIRECTIONS[event.key];
    if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
    if (direction) this.focus(nearest(this.#boxes, from, direction) ?? (card.dataset.cluster as string));
    else if (event.key === 'Enter' || event.key === ' ') card.dispatchEvent(new MouseEvent('click', { bubbles: true }));
    else return;
    event.preventDefault();
  }
}

function nearest(boxes: Map<string, Box>, from: Box, direction: Point): string | undefined {
  const candidates = [...boxes].flatMap(([name, { x, y }]) => {
    const ahead = (x - from.x) * direction.x + (y - from.y) * direction.y;
    const aside = Math.abs((x - from.x) * direction.y + (y - from.y) * direction.x);
    const clear = Math.abs(from.width * direction.x + from.height * direction.y);
    return ahead >= clear ? [{ name, cost: ahead + aside * 1.5 }] : [];
  });
  return candidates.sort((one, other) => one.cost - other.cost)[0]?.name;
}

function arrowTip(): Element {
  const size = { markerWidth: 10, markerHeight: 10, markerUnits: 'userSpaceOnUse' };
  return svg(
    'marker',
    { id: 'tip', refX: 8, refY: 5, orient: 'auto', ...size },
    svg('path', { d: 'M0 .5 10 5 0 9.5z' }),
  );
}

/** Those of lost clusters lie beneath the rest, with which they share a stem. */
function branchesOf({ branches }: Layout, { clusters }: NetworkView): Element[] {
  const away = new Set(clusters.filter(({ reachable }) => !reachable).map(({ name }) => name));
  const isLost = ({ parent, child }: Branch): boolean => away.has(parent) || away.has(child);
  return branches
    .toSorted((one, other) => Number(isLost(other)) - Number(isLost(one)))
    .map((branch) =>
      svg('path', { class: classes('branch', isLost(branch) && 'lost'), d: roundedPath(branch.points) }),
    );
}

/** The round trip, and the rate of both directions together. */
function figuresOf({ parent, child, points, hanging }: Branch, view: NetworkView): Child {
  const links = view.links.filter(({ from, to }) => [from, to].includes(parent) && [from, to].includes(child));
  if (hanging || !links[0]) return undefined;
  const { x, y } = points.at(-1) as Point;
  const rate = links.reduce((sum, { bytesPerS }) => sum + bytesPerS, 0);
  const text = `${roundTrip(links[0].roundTripMs)} · ${bytes(rate)}/s`;
  return label(text, LINK_FONT, { x: x + 7, y: y - 14 }, 112, 'quiet');
}

function hopsOf({ boxes }: Layout, fanOut: FanOutView, selected: string | undefined): Child[] {
  const route = selected === undefined ? [] : routeTo(fanOut, selected);
  const cards = [...boxes.values()];
  return fanOut.hops.map(({ from, to }) => {
    const [start, end] = [boxes.get(from), boxes.get(to)];
    const bold = route.length > 0 ? route.includes(to) || from === selected : fanOut.hops.length <= MAX_BOLD_HOPS;
    if (!start || !end) return undefined;
    const attributes = { class: classes('hop', !bold && 'thin'), 'data-from': from, 'data-to': to };
    return svg('path', { ...attributes, d: arrowPath(start, end, cards), 'marker-end': 'url(#tip)' });
  });
}
