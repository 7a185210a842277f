import type { Broker } from '../broker.ts';
import { findClients, findFilters } from './rows.ts';

type View = (broker: Broker, query: URLSearchParams) => object | Promise<object>;

/** What the dashboard reads, on this broker's HTTP port or through the manager. They are for administrators. */
export const VIEWS = new Map<string, View>([
  ['/api/network', ({ observer }) => observer.network()],
  ['/api/fan-out', ({ observer }, query) => observer.fanOut(query.get('topic') ?? '', query.get('from') || undefined)],
  ['/api/clients', (broker, query) => findClients(broker, query.get('search') ?? '')],
  ['/api/tables', (broker, query) => findFilters(broker, query.get('table'), query.get('search') ?? '')],
  ['/api/lanes', (broker) => broker.status().lanes],
]);
