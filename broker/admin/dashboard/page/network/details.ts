import type { ClusterView, FanOutView, FiguresView, MemberView, NetworkView } from '../../../../../wire/http/views.ts';
import { type Child, html } from '../dom.ts';
import { bytes, count, duration, number, roundTrip } from '../format.ts';
import { badge } from '../table.ts';
import { clusterButton } from './cluster-button.ts';
import { routeTo } from './roles.ts';

const OLD_FIGURES_MS = 15_000;
const NOTABLE_OFFSET_MS = 100;

type Fact = [title: string, ...value: Child[]] | false | undefined;

export function detailsOf(cluster: ClusterView, view: NetworkView, fanOut: FanOutView | undefined): Child[] {
  const { name, parent, reachable, leaf, confined, members } = cluster;
  const children = view.clusters.filter((other) => other.parent === name).map((child) => child.name);
  const uplink = view.links.find(({ from, to }) => from === name && to === parent);
  const owed = view.backlogs.filter(({ to }) => to === name).reduce((sum, backlog) => sum + backlog.bytes, 0);
  const route = fanOut ? routeTo(fanOut, name) : [];
  const onwards = fanOut?.hops.filter(({ from }) => from === name).map(({ to }) => to) ?? [];
  return [
    html('h2', {}, name),
    html('button', { type: 'button', class: 'close', 'aria-label': 'Close the details' }, '×'),
    html(
      'div',
      { class: 'badges' },
      reachable ? badge('good', 'in reach') : badge('bad', 'out of reach'),
      parent === null && reachable && badge('plain', 'root'),
      leaf && badge('plain', 'leaf'),
      confined && badge('plain', 'not dialable by all'),
    ),
    facts(
      parent !== null && [reachable ? 'Parent' : 'Last parent', clusterButton(parent)],
      uplink && ['Round trip', roundTrip(uplink.roundTripMs)],
      children.length > 0 && ['Children', ...names(children, ', ')],
      owed > 0 && ['Waiting for it', bytes(owed)],
      route.length > 1 && ['Topic’s route', ...names(route, ' → ')],
      onwards.length > 0 && ['Sends it to', ...names(onwards, ', ')],
    ),
    html('ul', {}, ...members.map((member, index) => memberOf(member, reachable && index === 0))),
  ];
}

function memberOf({ name, addresses, figures }: MemberView, represents: boolean): Element {
  return html(
    'li',
    { 'data-key': name },
    html('h3', {}, name, ' ', represents && badge('plain', 'representative')),
    facts(addresses.length > 0 && ['Address', addresses.join(', ')], ...(figures ? factsOf(figures) : [])),
  );
}

function factsOf(figures: FiguresView): Fact[] {
  const { ageMs, version, clients, publishedPerS, deliveredPerS, clockOffsetMs, clockErrorMs, spareBytes } = figures;
  const offsetMs = Math.abs(clockOffsetMs);
  const clock = `${duration(offsetMs)} ${clockOffsetMs > 0 ? 'ahead' : 'behind'}, ± ${duration(clockErrorMs)}`;
  return [
    ['Load', `${count(clients, 'client')}, ${number(publishedPerS)}/s in, ${number(deliveredPerS)}/s out`],
    ['Disk to spare', bytes(spareBytes)],
    offsetMs > clockErrorMs + NOTABLE_OFFSET_MS && ['Clock', clock],
    ['Version', version],
    ageMs > OLD_FIGURES_MS && ['Last heard', `${duration(ageMs)} ago`],
  ];
}

function facts(...all: Fact[]): Element {
  const rowOf = (fact: Fact): Child =>
    fact && html('div', { 'data-key': fact[0] }, html('dt', {}, fact[0]), html('dd', {}, ...fact.slice(1)));
  return html('dl', {}, ...all.map(rowOf));
}

function names(clusters: string[], separator: string): Child[] {
  return clusters.flatMap((name, index) => [index > 0 && separator, clusterButton(name)]);
}
