import type { BacklogView, LinkView, NetworkView } from '../../../../../wire/http/views.ts';
import { type Child, html } from '../dom.ts';
import { bytes, duration, roundTrip } from '../format.ts';
import { badge, matching, type Table, tableOf } from '../table.ts';
import { clusterButton } from './cluster-button.ts';

/** Less than this is only what is on its way at any moment. */
const NOTABLE_BYTES = 64_000;

/** One direction between two clusters. A backlog has no link if its cluster is away, or is reached through others. */
interface Way {
  from: string;
  to: string;
  away: boolean;
  link?: LinkView;
  backlog?: BacklogView;
}

const WAYS: Table<Way> = {
  columns: [
    { title: 'Link', cell: ({ from, to }) => html('div', {}, clusterButton(from), ' → ', clusterButton(to)) },
    { title: 'Kind', cell: kindOf },
    { title: 'Round trip', kind: 'number', cell: ({ link }) => link && roundTrip(link.roundTripMs) },
    { title: 'Rate', kind: 'number', cell: ({ link }) => link && `${bytes(link.bytesPerS)}/s` },
    { title: 'Queued', kind: 'number', cell: ({ link }) => link && bytes(link.queuedBytes) },
    { title: 'Backlog', kind: 'wide', cell: backlogOf },
  ],
  key: ({ from, to }) => `${from} ${to}`,
  empty: 'No link between clusters is known.',
};

export function linkTable(view: NetworkView, search: string): Child[] {
  const ways = matching(waysOf(view), search, ({ from, to }) => [from, to]);
  return tableOf(WAYS, ways, search);
}

/** By name, so that rows keep their places, but with those that are behind at the top. */
function waysOf({ clusters, links, backlogs }: NetworkView): Way[] {
  const lost = new Set(clusters.filter(({ reachable }) => !reachable).map(({ name }) => name));
  const ways = new Map<string, Way>();
  const add = ({ from, to }: LinkView | BacklogView, part: Partial<Way>): void => {
    const way = { from, to, away: lost.has(to) };
    ways.set(WAYS.key(way), { ...way, ...ways.get(WAYS.key(way)), ...part });
  };
  for (const link of links) add(link, { link });
  for (const backlog of backlogs) add(backlog, { backlog });
  return [...ways.values()]
    .filter((way) => way.link || isBehind(way))
    .sort((one, other) => +isBehind(other) - +isBehind(one) || WAYS.key(one).localeCompare(WAYS.key(other)));
}

function isBehind({ away, backlog }: Way): boolean {
  return backlog !== undefined && backlog.bytes > 0 && (away || backlog.peakBytes >= NOTABLE_BYTES);
}

function kindOf({ link, away }: Way): Child {
  if (link) return link.tree ? 'tree' : 'fan-out';
  return away ? badge('bad', 'out of reach') : 'relayed';
}

function backlogOf(way: Way): Child {
  const { backlog } = way;
  if (!backlog || !isBehind(way)) return bytes(backlog?.bytes ?? 0);
  const { bytes: left, peakBytes, growthBytesPerS } = backlog;
  const amount = html('strong', {}, bytes(left));
  if (growthBytesPerS > 0) return html('div', {}, amount, `, growing by ${bytes(growthBytesPerS)}/s`);
  if (growthBytesPerS === 0) return html('div', {}, amount, ', waiting');
  return html(
    'div',
    {},
    amount,
    ` of ${bytes(peakBytes)} left, about ${duration(Math.max(1, left / -growthBytesPerS) * 1000)}`,
    html('progress', { max: peakBytes, value: peakBytes - left, 'aria-label': 'Sent' }),
  );
}
