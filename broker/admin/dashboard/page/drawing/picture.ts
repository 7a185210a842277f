// The clusters and their tree, with a fan-out tree over it or in its place.
import type { ClusterView, FanOutView, NetworkView } from '../../../../../wire/http/views.ts';
import { type Child, classes, svg } from '../dom.ts';
import { bytes, roundTrip } from '../format.ts';
import { roleOf, routeTo } from '../network/roles.ts';
import { type Card, cardOf, styleFor } from './card.ts';
import { label } from './label.ts';
import { type Box, type Branch, type Layout, layOut, type Point } from './layout.ts';
import { arrowPath, roundedPath } from './lines.ts';

const MARGIN = 20;
const LINK_FONT = { size: 11, weight: 400 };
const MAX_BOLD_HOPS = 16;

type Hop = FanOutView['hops'][number];

export interface Scene {
  view: NetworkView;
  fanOut: FanOutView | undefined;
  /** Only the clusters of the fan-out tree are drawn, in its shape. */
  alone: boolean;
  selected: string | undefined;
  /** Undefined while nothing is searched for. */
  found: string[] | undefined;
}

export function pictureOf(scene: Scene, frameWidth: number): { picture: Element; boxes: Map<string, Box> } {
  const { view, fanOut, alone } = scene;
  const room = frameWidth - 2 * MARGIN;
  const clusters = fanOut && alone ? inShapeOf(fanOut, view.clusters) : view.clusters;
  const style = styleFor(clusters, room);
  const layout = layOut(clusters, room, style);
  const focus = focusOf(scene);
  const cards = clusters.map((one) => cardOf(standingOf(one, scene, focus), layout.boxes.get(one.name) as Box, style));

  const { under, over } = linesOf(scene, layout, focus, style.memberLines > 0);
  const [width, height] = [layout.width + 2 * MARGIN, layout.height + 2 * MARGIN];
  const frame = { width, height, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` };
  const layers = [under, cards, over].map((layer) => svg('g', {}, ...layer));
  return { picture: svg('svg', frame, arrowTip(), ...layers), boxes: layout.boxes };
}

function inShapeOf(fanOut: FanOutView, clusters: ClusterView[]): ClusterView[] {
  const senders = new Map(fanOut.hops.map(({ from, to }) => [to, from]));
  return clusters
    .filter(({ name }) => roleOf(fanOut, name))
    .map((cluster) => ({ ...cluster, parent: senders.get(cluster.name) ?? null }));
}

/** The hops that lead to the selected cluster and on from it, if it has any. */
function focusOf({ fanOut, selected }: Scene): Hop[] | undefined {
  if (!fanOut || selected === undefined) return undefined;
  const route = routeTo(fanOut, selected);
  const hops = fanOut.hops.filter(({ from, to }) => route.includes(to) || from === selected);
  return hops.length > 0 ? hops : undefined;
}

function standingOf(cluster: ClusterView, { view, fanOut, selected, found }: Scene, focus: Hop[] | undefined): Card {
  const { name } = cluster;
  const role = fanOut && roleOf(fanOut, name);
  const takesPart = focus ? focus.some(({ from, to }) => from === name || to === name) : !fanOut || role !== undefined;
  return {
    cluster,
    role,
    heldBytes: view.away.find((away) => away.cluster === name)?.heldBytes ?? 0,
    selected: name === selected,
    found: found?.includes(name) ?? false,
    faded: found ? !found.includes(name) : !takesPart,
  };
}

/** Many arrows would hide the names, so they are thin and lie under the cards. */
function linesOf(
  scene: Scene,
  layout: Layout,
  focus: Hop[] | undefined,
  roomy: boolean,
): Record<'under' | 'over', Child[]> {
  const { view, fanOut, alone } = scene;
  const { branches } = layout;
  if (fanOut && alone) {
    return {
      under: branches.map((one) => arrow({ from: one.parent, to: one.child }, roundedPath(one.points))),
      over: [],
    };
  }
  const tree = branchesOf(layout, view);
  if (!fanOut) return { under: tree, over: roomy ? branches.map((branch) => figuresOf(branch, view)) : [] };
  const hops = focus ?? fanOut.hops;
  if (hops.length <= MAX_BOLD_HOPS) return { under: tree, over: curves(hops, layout) };
  return { under: [...tree, ...curves(hops, layout, 'thin')], over: [] };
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

function curves(hops: Hop[], { boxes, width }: Layout, kind?: string): Child[] {
  const cards = [...boxes.values()];
  return hops.map((hop) => {
    const [from, to] = [boxes.get(hop.from), boxes.get(hop.to)];
    return from && to && arrow(hop, arrowPath(from, to, cards, width), kind);
  });
}

function arrow({ from, to }: Hop, d: string, kind?: string): Element {
  return svg('path', { class: classes('hop', kind), 'data-from': from, 'data-to': to, d, 'marker-end': 'url(#tip)' });
}

function arrowTip(): Element {
  const size = { markerWidth: 9, markerHeight: 9, markerUnits: 'userSpaceOnUse' };
  return svg(
    'marker',
    { id: 'tip', refX: 7, refY: 4.5, orient: 'auto', ...size },
    svg('path', { d: 'M0 0 9 4.5 0 9z' }),
  );
}
