import type { NetworkView } from '../../../../../wire/http/views.ts';
import { html } from '../dom.ts';
import { bytes, number } from '../format.ts';
import { total } from './figures.ts';

export function summaryOf({ viewer, clusters, backlogs }: NetworkView): Element[] {
  const reachable = clusters.filter((cluster) => cluster.reachable);
  const tile = (title: string, value: string, unit?: string): Element =>
    html('div', {}, html('dt', {}, title), html('dd', {}, value, unit && html('small', {}, unit)));
  // The manager's registry has no figures.
  const figure = (title: string, value: string, unit?: string): Element =>
    viewer ? tile(title, value, unit) : tile(title, '–');
  return [
    tile('Clusters in reach', number(reachable.length), ` of ${clusters.length}`),
    figure('Brokers', number(reachable.flatMap(({ members }) => members).length)),
    figure('Clients', number(total(reachable, 'clients'))),
    figure('Published', number(total(reachable, 'publishedPerS')), ' /s'),
    figure('Delivered', number(total(reachable, 'deliveredPerS')), ' /s'),
    figure('Backlog', bytes(backlogs.reduce((sum, backlog) => sum + backlog.bytes, 0))),
  ];
}
