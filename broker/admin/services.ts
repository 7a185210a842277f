import { type Presence, presenceTopicOf } from '../../topics/services.ts';
import type { Permit } from '../access/permit.ts';
import type { Broker } from '../broker.ts';
import type { Listing } from '../context.ts';
import { presenceOf } from '../data/services/presence.ts';

/** `/api/services` has one for each service that is online or listed. */
export interface ServiceStatus {
  name: string;
  /** `onlineMs` goes by network time, as `since` does, which the caller's clock need not agree with. */
  instances: (Presence & { onlineMs: number })[];
  /** Its entries in the list of services. One is `offline` if it has no instance where it is tied to. */
  listings: (Omit<Listing, 'name'> & { offline: boolean })[];
}

export function servicesOf({ context, router }: Broker, permit: Permit): ServiceStatus[] {
  const directory = router.services;
  const nowUs = context.calendar.stamp();
  const names = directory.names.filter((name) => permit.mayReceive(presenceTopicOf(name))).sort();
  return names.map((name) => {
    const instances = presenceOf(directory, name).map((instance) => ({
      ...instance,
      onlineMs: Math.max(0, Math.floor((nowUs - instance.since) / 1000)),
    }));
    const listings = directory.listings(name).map(({ cluster, exclusive }) => {
      const offline = !instances.some((instance) => instance.cluster === (cluster ?? instance.cluster));
      return { cluster, exclusive, offline };
    });
    return { name, instances, listings };
  });
}
