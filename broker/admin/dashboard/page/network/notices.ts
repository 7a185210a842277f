// The lists beside the drawing. One that gives nothing is not shown.
import type { AwayView, EventView, NetworkView } from '../../../../../wire/http/views.ts';
import { type Child, html } from '../dom.ts';
import { bytes, duration, time } from '../format.ts';
import { badge } from '../table.ts';
import { clusterButton } from './cluster-button.ts';
import { problemsOf } from './figures.ts';

const TONES = { joined: 'good', lost: 'bad', elected: 'warn', merged: 'plain', moved: 'plain' } as const;

function list(title: string, items: Element[]): Child[] {
  return items.length > 0 ? [html('h2', {}, title), html('ul', { class: 'notices' }, ...items)] : [];
}

function item(key: string, heading: Child, figure: string, text: string): Element {
  return html('li', { 'data-key': key }, heading, html('span', { class: 'figure' }, figure), html('p', {}, text));
}

export function problemList({ clusters }: NetworkView): Child[] {
  const items = clusters.flatMap((cluster) =>
    problemsOf(cluster).map(({ broker, text }) =>
      item(`${cluster.name}/${broker}`, clusterButton(cluster.name, `${cluster.name}/${broker}`), '', text),
    ),
  );
  return list('Problems', items);
}

export function awayList({ away }: NetworkView): Child[] {
  const itemOf = ({ name, cluster, heldBytes, holdLeftMs }: AwayView): Element => {
    const hold = holdLeftMs === null ? '' : `Its messages are held for another ${duration(holdLeftMs)}.`;
    return item(name, clusterButton(cluster, name), heldBytes > 0 ? `${bytes(heldBytes)} held` : 'nothing held', hold);
  };
  return list('Away', away.map(itemOf));
}

export function eventList({ events }: NetworkView): Child[] {
  const itemOf = ({ atMs, kind, text }: EventView): Element =>
    item(`${atMs} ${text}`, badge(TONES[kind], kind), time(atMs), text);
  if (events.length > 0) return list('Events', events.map(itemOf));
  return [html('h2', {}, 'Events'), html('p', { class: 'empty' }, 'None is known.')];
}
