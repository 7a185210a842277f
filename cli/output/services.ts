import type { ServiceStatus } from '../../broker/admin/services.ts';
import { formatSeconds } from '../../wire/program/units.ts';
import { formatTable } from './table.ts';

type Listings = ServiceStatus['listings'];

const TITLES = ['SERVICE', 'CLUSTER', 'INSTANCE', 'BROKER', 'ONLINE'];

/** A row for each instance, and one for each place where a listed service is missing. */
export function formatServices(services: ServiceStatus[]): string {
  const anyListed = services.some(({ listings }) => listings.length > 0);
  return formatTable([[...TITLES, anyListed ? 'LISTED' : ''], ...services.flatMap(rowsOf)]);
}

function rowsOf({ name, instances, listings }: ServiceStatus): string[][] {
  const terms = (cluster: string | undefined): string =>
    describeTerms(listings.filter((listing) => listing.cluster === undefined || listing.cluster === cluster));
  const online = instances.map(({ cluster, instance, broker, onlineMs }) => [
    name,
    cluster,
    instance,
    broker,
    formatSeconds(onlineMs / 1000),
    terms(cluster),
  ]);
  // Brokers whose lists differ give several entries for one place.
  const missing = new Set(listings.filter(({ offline }) => offline).map(({ cluster }) => cluster));
  return [
    ...online,
    ...[...missing].sort().map((cluster) => [name, cluster ?? '-', '-', '-', 'offline', terms(cluster)]),
  ];
}

function describeTerms(listings: Listings): string {
  if (listings.length === 0) return '';
  return listings.some(({ exclusive }) => exclusive) ? 'exclusive' : 'yes';
}
