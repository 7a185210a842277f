import type { Text } from '../../../wire/http/api.ts';
import { Exposition, type Series } from '../../../wire/http/exposition.ts';
import { VERSION } from '../../../wire/version.ts';
import type { Broker } from '../../broker.ts';
import type { Counters } from '../counters.ts';
import type { BrokerStatus, LinkStatus } from '../status.ts';
import { addLanes } from './lanes.ts';

const COUNTERS: Record<keyof Counters, [name: string, help: string]> = {
  published: ['published_messages', 'Messages that its clients have published.'],
  refused: ['refused_messages', 'Publishes refused because a log was full or the disk failed.'],
  denied: ['denied_requests', 'Publishes, subscriptions and wills that the rules did not allow.'],
  delivered: ['delivered_messages', 'Messages sent to its clients.'],
  dropped: ['dropped_messages', 'Messages dropped at a limit: QoS 0 at a full queue, or too large for the client.'],
  skipped: ['skipped_messages', 'Messages of other brokers that never came, and were given up on.'],
  expired: [
    'abandoned_messages',
    'Messages owed to brokers that stayed away past their hold, or dropped by a restore.',
  ],
  outdated: ['outdated_messages', 'Messages whose own expiry came before their delivery.'],
  handedBack: ['handed_back_messages', 'Messages that went back to their shared group.'],
  undelivered: ['undelivered_messages', 'Messages to services that no instance is known to have taken.'],
  repaired: ['repaired_messages', 'Messages read from its log because a receiver asked.'],
  copiesSent: ['sent_copies', 'Message copies sent on links between clusters.'],
  copiesReceived: ['received_copies', 'Message copies received on links between clusters.'],
  copiesRelayed: ['relayed_copies', 'Sent copies that it passed on for another cluster.'],
  copiesForRepair: ['repair_copies', 'Sent copies that were for repair.'],
  unconfirmedSubscriptions: ['unconfirmed_subscriptions', 'SUBACKs sent before all brokers in reach had confirmed.'],
  unfiltered: ['unfiltered_messages', 'Messages delivered although an XPath filter reached no verdict.'],
  looped: ['looped_messages', 'Messages that came back by WS-Notification or a bridge, and went no further.'],
  bridgedIn: ['bridged_in_messages', 'Messages that its bridges brought in.'],
  bridgedOut: ['bridged_out_messages', 'Messages that its bridges took out.'],
  unbridged: ['unbridged_messages', 'Messages that the other side of a bridge would never take.'],
  failedCalls: ['failed_calls', 'Calls to WS-Notification consumers and publishers that failed.'],
  sessionsLost: ['lost_sessions', 'Sessions ended with messages owed to them.'],
  bytesReceived: ['received_bytes', 'Bytes from its clients.'],
  bytesSent: ['sent_bytes', 'Bytes to its clients.'],
  malformedPackets: ['malformed_packets', 'MQTT packets that broke the protocol.'],
  resentDatagrams: ['resent_datagrams', 'Datagrams of the LAN channel that were sent again.'],
  rejectedDatagrams: ['rejected_datagrams', 'Datagrams that lacked the network key, or were malformed.'],
  rejectedLinks: ['rejected_links', 'Calls that lacked the network key.'],
};

/** The answer of `/metrics`: this broker alone, for which nothing crosses a link. */
export function brokerMetrics({ context, data }: Broker, status: BrokerStatus): Promise<Text> {
  const page = new Exposition();
  const add = (name: string, help: string, given: number | Series[]): void => page.add(`skerry_${name}`, help, given);
  const { name: broker, cluster, role, bridges } = status;
  const { user, system } = process.cpuUsage();

  add('broker_info', 'Its names and version.', [[{ broker, cluster, version: VERSION }, 1]]);
  add('representative', 'Whether it represents its cluster.', Number(role === 'representative'));
  add('members', 'The brokers of its cluster that are in reach.', status.members.length);
  add('clusters', 'The clusters that are in reach.', status.clusters.length);
  add('away', 'The clusters and brokers that are away and remembered.', status.away.length);
  add('problems', 'The problems that "skerry status" lists.', status.problems.length);
  add('clients', 'Its clients that are connected.', status.clients);
  add('sessions', 'Its sessions, connected or not.', data.sessions.clients.size);
  add('subscriptions', 'The rows of its clients_table.', data.table.size);
  add('spare_disk_bytes', 'What it may still store.', Math.max(0, context.store.spareBytes));
  const owed = Object.entries(status.backlog).map(([to, bytes]): Series => [{ to }, bytes]);
  add('logged_bytes', 'In its log for a cluster that has not yet stored them.', owed);
  for (const [key, [name, help]] of Object.entries(COUNTERS)) {
    add(`${name}_total`, help, status.counters[key as keyof Counters]);
  }

  const ofLinks = (read: (link: LinkStatus) => number): Series[] =>
    status.links.map((link) => [{ to: link.cluster }, read(link)]);
  add(
    'link_round_trip_seconds',
    'Of its link to a cluster.',
    ofLinks(({ roundTripMs }) => roundTripMs / 1000),
  );
  add(
    'link_queued_bytes',
    'Waiting on its link to a cluster.',
    ofLinks(({ queuedBytes }) => queuedBytes),
  );
  add(
    'link_sent_bytes_total',
    'Sent on its present link to a cluster.',
    ofLinks(({ bytesSent }) => bytesSent),
  );

  const hosted = bridges.filter(({ host }) => host === broker);
  const connected = hosted.map(({ name, protocol }): Series => [{ bridge: name }, Number(Boolean(protocol))]);
  const waiting = bridges.map(({ name, backlog }): Series => [{ bridge: name }, backlog]);
  add('bridge_connected', 'Whether a bridge that it runs is connected.', connected);
  add('bridge_waiting_messages', 'Waiting here for a bridge.', waiting);
  addLanes(page, status.lanes);

  page.add('process_cpu_seconds_total', 'Its processor time, without that of its lanes.', (user + system) / 1e6);
  page.add('process_resident_memory_bytes', 'Its memory, without that of its lanes.', process.memoryUsage.rss());
  page.add('process_start_time_seconds', 'When it started.', Math.floor(performance.timeOrigin / 1000));
  return page.text();
}
