import type { Text } from '../../../wire/http/api.ts';
import { Exposition, type Series } from '../../../wire/http/exposition.ts';
import type { ClusterView, FiguresView, LinkView } from '../../../wire/http/views.ts';
import type { Broker } from '../../broker.ts';
import type { Figures } from '../../routing/survey/messages.ts';

/** The answer of `/metrics/network`: the key figures of every cluster, also of those that cannot be scraped. */
export async function networkMetrics({ observer }: Broker): Promise<Text> {
  await observer.surveyed();
  const { brokers, network } = observer.latest();
  const { clusters, links, backlogs, away } = network;
  const page = new Exposition();
  const add = (name: string, help: string, series: Series[]): void => page.add(`skerry_network_${name}`, help, series);

  function ofClusters(name: string, help: string, read: (cluster: ClusterView) => number): void {
    const series = clusters.map((cluster): Series => [{ cluster: cluster.name }, read(cluster)]);
    add(`cluster_${name}`, help, series);
  }

  function ofBrokers(name: string, help: string, read: (figures: Figures, view: FiguresView) => number): void {
    const series = brokers.flatMap(({ cluster, name: broker, figures, view }): Series[] =>
      figures && view ? [[{ cluster, broker }, read(figures, view)]] : [],
    );
    add(`broker_${name}`, help, series);
  }

  function ofLinks(name: string, help: string, read: (link: LinkView) => number): void {
    const series = links.map((link): Series => [{ from: link.from, to: link.to }, read(link)]);
    add(`link_${name}`, help, series);
  }

  ofClusters('up', 'Whether it is in reach.', ({ reachable }) => Number(reachable));
  ofClusters('members', 'Its brokers that are in reach.', ({ reachable, members }) => (reachable ? members.length : 0));
  ofBrokers('clients', 'Its clients that are connected.', ({ clients }) => clients);
  ofBrokers('problems', 'The problems that it reports.', ({ problems }) => problems.length);
  ofBrokers('spare_disk_bytes', 'What it may still store.', ({ spareBytes }) => spareBytes);
  ofBrokers('published_messages_total', 'Messages that its clients have published.', ({ totals }) => totals.published);
  ofBrokers('delivered_messages_total', 'Messages sent to its clients.', ({ totals }) => totals.delivered);
  ofBrokers('refused_messages_total', 'Publishes refused at a limit.', ({ totals }) => totals.refused);
  ofBrokers('dropped_messages_total', 'Messages dropped at a limit.', ({ totals }) => totals.dropped);
  ofBrokers(
    'clock_offset_seconds',
    "How far its clock is ahead of this one's.",
    (_, view) => view.clockOffsetMs / 1000,
  );
  ofBrokers('figures_age_seconds', 'Since its figures were received.', (_, view) => view.ageMs / 1000);
  ofLinks('round_trip_seconds', 'As its sender measures it.', ({ roundTripMs }) => roundTripMs / 1000);
  ofLinks('sent_bytes_per_second', 'Over the last few seconds.', ({ bytesPerS }) => bytesPerS);
  ofLinks('queued_bytes', 'Waiting on the link.', ({ queuedBytes }) => queuedBytes);
  const owed = backlogs.map(({ from, to, bytes }): Series => [{ from, to }, bytes]);
  add('backlog_bytes', "In one cluster's logs for another, and overdue.", owed);
  const held = away.map(({ name, heldBytes }): Series => [{ absentee: name }, heldBytes]);
  add('held_bytes', 'Held for a cluster or broker that is away.', held);
  const left = away.flatMap(({ name, holdLeftMs }): Series[] =>
    holdLeftMs === null ? [] : [[{ absentee: name }, holdLeftMs / 1000]],
  );
  add('hold_left_seconds', 'Until the last of what is held for it is given up.', left);
  return page.text();
}
