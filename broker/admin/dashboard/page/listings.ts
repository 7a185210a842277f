import type { ClientRow, FilterRow, Rows } from '../../../../wire/http/views.ts';
import type { LaneStatus } from '../../../data/lanes/status.ts';
import type { ServiceStatus } from '../../services.ts';
import { byId, html } from './dom.ts';
import { bytes, count, duration, number } from './format.ts';
import { Listing } from './listing.ts';
import { badge, matching, type Table, tableOf } from './table.ts';

type Via = () => string;

const CLIENTS: Table<ClientRow> = {
  columns: [
    { title: 'Client', kind: 'code', cell: ({ id }) => id },
    { title: 'State', cell: ({ connected }) => (connected ? badge('good', 'connected') : badge('warn', 'away')) },
    { title: 'Session', cell: ({ persistent }) => (persistent ? 'persistent' : 'clean') },
    { title: 'User', cell: ({ user }) => user },
    { title: 'Address', cell: ({ address }) => address },
    { title: 'Lane', cell: ({ lane }) => lane },
    { title: 'Subscriptions', kind: 'number', cell: ({ subscriptions }) => number(subscriptions) },
    { title: 'Queued', kind: 'number', cell: ({ queuedBytes }) => bytes(queuedBytes) },
  ],
  key: ({ id }) => id,
  empty: 'No client is connected, and no session waits for one.',
};

export function clientsSection(via: Via): Listing<Rows<ClientRow>> {
  return new Listing('clients', {
    query: (search) => ({ search, via: via() }),
    render: (rows, search) => tableOf(CLIENTS, rows, search),
  });
}

const OWNERS: Record<string, string> = { clients: 'Client', brokers: 'Broker', groups: 'Cluster' };

const filtersOf = (owners: string): Table<FilterRow> => ({
  columns: [
    { title: 'Filter', kind: 'code', cell: ({ filter }) => filter },
    { title: owners, cell: ({ owner }) => owner },
    { title: 'State', cell: ({ present }) => (present ? badge('good', 'present') : badge('warn', 'held')) },
    { title: 'QoS', kind: 'number', cell: ({ qos }) => String(qos) },
  ],
  key: ({ owner, filter }) => `${owner} ${filter}`,
  empty: 'This table is empty.',
});

export function tablesSection(via: Via): Listing<Rows<FilterRow>> {
  const table = byId<HTMLSelectElement>('table');
  return new Listing('tables', {
    query: (search) => ({ table: table.value, search, via: via() }),
    render: (rows, search) => tableOf(filtersOf(OWNERS[table.value] as string), rows, search),
  });
}

/** An instance, or a listed place that has none. */
interface ServiceRow {
  name: string;
  cluster?: string;
  instance?: ServiceStatus['instances'][number];
}

const SERVICES: Table<ServiceRow> = {
  columns: [
    { title: 'Service', cell: ({ name }) => name },
    { title: 'State', cell: ({ instance }) => (instance ? badge('good', 'online') : badge('bad', 'offline')) },
    { title: 'Cluster', cell: ({ cluster }) => cluster },
    { title: 'Broker', cell: ({ instance }) => instance?.broker },
    { title: 'Address', kind: 'code', cell: ({ instance }) => instance?.address },
    { title: 'Online for', kind: 'number', cell: ({ instance }) => instance && duration(instance.onlineMs) },
  ],
  key: ({ name, cluster, instance }) => instance?.address ?? `${name} ${cluster}`,
  empty: 'No service is online or listed.',
};

function rowsOfService({ name, instances, listings }: ServiceStatus): ServiceRow[] {
  return [
    ...instances.map((instance) => ({ name, cluster: instance.cluster, instance })),
    ...listings.filter(({ offline }) => offline).map(({ cluster }) => ({ name, cluster })),
  ];
}

export function servicesSection(via: Via): Listing<ServiceStatus[]> {
  const textsOf = ({ name, cluster, instance }: ServiceRow) => [name, cluster, instance?.broker, instance?.address];
  return new Listing('services', {
    query: () => ({ via: via() }),
    render: (services, search) => tableOf(SERVICES, matching(services.flatMap(rowsOfService), search, textsOf), search),
  });
}

const LANES: Table<LaneStatus> = {
  columns: [
    { title: 'Lane', cell: ({ name, urls }) => html('div', {}, name, ...urls.map((url) => html('small', {}, url))) },
    { title: 'Threads', cell: threadsOf },
    { title: 'Clients', kind: 'number', cell: ({ connections }) => number(connections) },
    { title: 'Published', kind: 'number', cell: ({ counters }) => number(counters.published) },
    { title: 'Delivered', kind: 'number', cell: ({ counters }) => number(counters.delivered) },
    { title: 'Refused', kind: 'number', cell: ({ counters }) => number(counters.refused) },
    { title: 'Dropped', kind: 'number', cell: ({ counters }) => number(counters.dropped) },
    { title: 'Turned away', kind: 'number', cell: ({ counters }) => number(counters.turnedAway) },
    { title: 'Queued', kind: 'number', cell: ({ queuedBytes }) => bytes(queuedBytes) },
  ],
  key: ({ name }) => name,
  empty: 'This broker has no lanes: all of its clients share the main thread.',
};

function threadsOf({ threads, counters }: LaneStatus): Element {
  const lines = threads.map(({ state, pid, cpuMs, memoryBytes }) =>
    html('div', {}, state, html('small', {}, `pid ${pid ?? '–'} · ${duration(cpuMs)} CPU · ${bytes(memoryBytes)}`)),
  );
  const restarts = counters.restarts > 0 && badge('warn', count(counters.restarts, 'restart'));
  return html('div', {}, ...lines, threads.length === 0 && 'the main thread', restarts);
}

export function lanesSection(via: Via): Listing<LaneStatus[]> {
  const textsOf = ({ name, urls }: LaneStatus) => [name, ...urls];
  return new Listing('lanes', {
    query: () => ({ via: via() }),
    render: (lanes, search) => tableOf(LANES, matching(lanes, search, textsOf), search),
  });
}
