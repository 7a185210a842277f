import { SetupError } from '../../wire/errors.ts';
import type { ClientRow, FilterRow, Rows } from '../../wire/http/views.ts';
import type { Broker } from '../broker.ts';
import { DEFAULT_LANE } from '../data/lanes/settings.ts';
import { qosOf } from '../interest.ts';
import { isMark, readSeat } from '../routing/tables/marks.ts';

const MAX_ROWS = 200;
/** A table may have a million rows, and messages must flow meanwhile. */
const ROWS_PER_TURN = 4096;

export function findClients(broker: Broker, search: string): Promise<Rows<ClientRow>> {
  const textOf = ({ id, user, address, lane }: ClientRow): string => `${id}\n${user ?? ''}\n${address ?? ''}\n${lane}`;
  return find(broker, clientsOf(broker), textOf, search);
}

export function findFilters(broker: Broker, table: string | null, search: string): Promise<Rows<FilterRow>> {
  if (table !== 'clients' && table !== 'brokers' && table !== 'groups') {
    throw new SetupError('there is no such table: ask for table=clients, table=brokers or table=groups');
  }
  const rows = table === 'clients' ? subscriptionsOf(broker) : interestsOf(broker, table);
  return find(broker, rows, ({ owner, filter }) => `${owner}\n${filter}`, search);
}

async function find<Row>(
  { context }: Broker,
  all: Iterable<Row>,
  textOf: (row: Row) => string,
  search: string,
): Promise<Rows<Row>> {
  const wanted = search.toLowerCase();
  const rows: Row[] = [];
  let total = 0;
  let seen = 0;
  for (const row of all) {
    if ((wanted === '' || textOf(row).toLowerCase().includes(wanted)) && ++total <= MAX_ROWS) rows.push(row);
    if (++seen % ROWS_PER_TURN === 0) await new Promise<void>((resolve) => context.clock.defer(resolve));
  }
  return { rows: rows.sort((a, b) => textOf(a).localeCompare(textOf(b))), total };
}

function* clientsOf({ data, mqtt }: Broker): Iterable<ClientRow> {
  for (const [id, session] of data.sessions.clients) {
    yield {
      id,
      user: session.user,
      address: mqtt.connected.get(id)?.address ?? null,
      connected: session.leftAtS === null,
      persistent: session.durable,
      lane: session.lane?.name ?? DEFAULT_LANE,
      subscriptions: session.subscriptions.size,
      queuedBytes: session.backlogBytes,
    };
  }
}

function* subscriptionsOf({ data }: Broker): Iterable<FilterRow> {
  const { clients, mailboxes, bridges } = data.sessions;
  for (const { kind, clientId, subscriptions, leftAtS } of [
    ...clients.values(),
    ...mailboxes.values(),
    ...bridges.values(),
  ]) {
    const [owner, present] = kind === 'client' ? [clientId, leftAtS === null] : [`${kind} ${clientId}`, true];
    for (const [filter, { qos }] of subscriptions) yield { owner, filter, qos, present };
  }
}

function* interestsOf({ router }: Broker, table: 'brokers' | 'groups'): Iterable<FilterRow> {
  const { tables } = router.books;
  for (const replica of tables.replicas.all) {
    if (tables.isOwn(replica.header) || replica.isBroker() !== (table === 'brokers')) continue;
    const { owner, present, filters } = replica;
    for (const [entry, interest] of filters) {
      const filter = isMark(entry) ? readSeat(entry)?.share : entry;
      if (filter && replica.counted(interest) !== undefined) yield { owner, filter, qos: qosOf(interest), present };
    }
  }
}
