// One cluster in the drawing. In a small network its card lists the members; in a large one, the representative.
import type { ClusterView, MemberView } from '../../../../../wire/http/views.ts';
import { type Child, classes, svg } from '../dom.ts';
import { bytes, count, number } from '../format.ts';
import { problemsOf, total } from '../network/figures.ts';
import type { Role } from '../network/roles.ts';
import { label, widthOf } from './label.ts';
import type { Box, Metrics, Point } from './layout.ts';

const MAX_ROOMY_CLUSTERS = { phone: 3, other: 12 };
const PHONE_WIDTH = 480;
const MAX_MEMBER_LINES = 3;
const LINE = 19;
const NAME = { size: 14, weight: 600 };
const SMALL_NAME = { size: 12.5, weight: 600 };
const MEMBER = { size: 12.5, weight: 400 };
const SMALL = { size: 11, weight: 400 };
const TAG = { size: 10.5, weight: 600 };

export interface Style extends Metrics {
  /** None on a compact card. */
  memberLines: number;
}

export interface Card {
  cluster: ClusterView;
  heldBytes: number;
  role: Role | undefined;
  selected: boolean;
  /** By the search for a name. */
  found: boolean;
  /** A search or a fan-out tree is shown, and it has no part in that. */
  faded: boolean;
}

/** Cards narrow so that four subtrees, the default, fit side by side. */
export function styleFor(clusters: ClusterView[], room: number): Style {
  const device = room < PHONE_WIDTH ? 'phone' : 'other';
  const widthWithin = (least: number, most: number, spacing: number): number =>
    device === 'phone' ? 190 : Math.min(most, Math.max(least, Math.floor(room / 4) - spacing));
  if (clusters.length > MAX_ROOMY_CLUSTERS[device]) {
    const card = { width: widthWithin(140, 220, 66), height: 38 };
    return { card, gap: { x: 18, y: 6 }, drop: 36, indent: 16, memberLines: 0 };
  }
  const memberLines = Math.min(MAX_MEMBER_LINES, Math.max(1, ...clusters.map(({ members }) => members.length)));
  const card = { width: widthWithin(176, 220, 40), height: 62 + memberLines * LINE };
  return { card, gap: { x: 24, y: 16 }, drop: 70, indent: 28, memberLines };
}

export function cardOf(card: Card, box: Box, { memberLines }: Style): Element {
  const { cluster, role, selected, found, faded } = card;
  const troubled = problemsOf(cluster).length > 0;
  const description = describe(card);
  return svg(
    'g',
    {
      class: classes('card', role, !cluster.reachable && 'lost', found && 'found', faded && 'faded'),
      'data-key': cluster.name,
      'data-cluster': cluster.name,
      transform: `translate(${Math.round(box.x)} ${Math.round(box.y)})`,
      role: 'button',
      tabindex: -1,
      'aria-pressed': String(selected),
    },
    svg('title', {}, description),
    svg('rect', { class: 'halo', x: -3, y: -3, width: box.width + 6, height: box.height + 6, rx: 10 }),
    svg('rect', { class: 'body', width: box.width, height: box.height, rx: 7 }),
    ...(memberLines > 0 ? roomy(card, box, memberLines, troubled) : compact(card, box, troubled)),
  );
}

function describe({ cluster, role }: Card): string {
  const { name, reachable, members } = cluster;
  const problems = problemsOf(cluster).length;
  return [
    name,
    reachable ? members[0] && `represented by ${members[0].name}` : 'out of reach',
    count(members.length, 'member'),
    problems > 0 && count(problems, 'problem'),
    role,
  ]
    .filter(Boolean)
    .join(', ');
}

function roomy({ cluster, heldBytes, role }: Card, { width, height }: Box, lines: number, troubled: boolean): Child[] {
  const { name, members, reachable } = cluster;
  const shown = members.length > lines ? members.slice(0, lines - 1) : members;
  const lineAt = (index: number): Point => ({ x: 12, y: 41 + index * LINE });
  const room = width - 24;
  return [
    label(name, NAME, { x: 12, y: 19 }, room - tagWidth(role), 'name'),
    role && tag(role, { x: width - 8, y: 19 }),
    ...shown.map((member, index) => memberLine(member, reachable && index === 0, lineAt(index), room)),
    shown !== members &&
      label(`and ${members.length - shown.length} more`, MEMBER, { ...lineAt(lines - 1), x: 27 }, room, 'quiet'),
    label(footerOf(cluster, heldBytes), SMALL, { x: 12, y: height - 16 }, room - (troubled ? 18 : 0), 'footer'),
    troubled && warning({ x: width - 17, y: height - 16 }),
  ];
}

function compact({ cluster, role }: Card, { width }: Box, troubled: boolean): Child[] {
  const { name, members, reachable } = cluster;
  const others = members.length > 1 ? ` +${members.length - 1}` : '';
  const room = width - 16 - tagWidth(role);
  const second = { x: 8, y: 27 };
  return [
    label(name, SMALL_NAME, { x: 8, y: 12 }, width - (troubled ? 34 : 16), 'name'),
    troubled && warning({ x: width - 14, y: 11 }),
    !reachable && label('out of reach', SMALL, second, room, 'footer'),
    reachable && members[0] && memberMark(true, { ...second, x: 12 }),
    reachable && members[0] && label(members[0].name + others, SMALL, { ...second, x: 20 }, room - 12, 'quiet'),
    role && tag(role, { x: width - 4, y: 27 }),
  ];
}

function footerOf(cluster: ClusterView, heldBytes: number): string {
  if (!cluster.reachable) return heldBytes > 0 ? `out of reach · ${bytes(heldBytes)} held` : 'out of reach';
  if (!cluster.members.some(({ figures }) => figures)) return 'no figures yet';
  return `${count(total([cluster], 'clients'), 'client')} · ${number(total([cluster], 'publishedPerS'))} published/s`;
}

function memberLine({ name }: MemberView, represents: boolean, { x, y }: Point, room: number): Element {
  const text = label(name, MEMBER, { x: x + 15, y }, room - 15);
  return svg('g', { class: represents ? 'representative' : 'member' }, memberMark(represents, { x: x + 4.5, y }), text);
}

export function memberMark(represents: boolean, { x, y }: Point): Element {
  if (represents) return svg('path', { class: 'diamond', d: `M${x} ${y - 5}l5 5-5 5-5-5z` });
  return svg('circle', { class: 'ring', cx: x, cy: y, r: 3.5 });
}

export function warning({ x, y }: Point): Element {
  const sign = svg('path', { d: `M${x} ${y - 6}l6.5 11.5h-13z` });
  return svg('g', { class: 'warning' }, sign, svg('path', { class: 'mark', d: `M${x} ${y - 2}v3.5m0 1.2v1.4` }));
}

function tagWidth(role: Role | undefined): number {
  return role ? widthOf(role, TAG) + 12 : 0;
}

/** `end` is the middle of its right edge. */
function tag(role: Role, end: Point): Element {
  const width = tagWidth(role);
  const x = end.x - width;
  const pill = svg('rect', { x, y: end.y - 7.5, width, height: 15, rx: 7.5 });
  return svg('g', { class: 'tag' }, pill, label(role, TAG, { x: x + 6, y: end.y }, width));
}
