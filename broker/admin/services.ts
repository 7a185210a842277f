import { PRESENCE_ROOT, type Presence } from '../../topics/services.ts';
import type { Permit } from '../access/permit.ts';
import type { ServiceRouting } from '../boundary.ts';
import type { Listing } from '../context.ts';
import { presenceOf } from '../data/services/presence.ts';

/** `/api/services` has one for each service that is online or listed. */
export interface ServiceStatus {
  name: string;
  instances: Presence[];
  /** Its entries in the list of services. One is `offline` if it has no instance where it is tied to. */
  listings: (Omit<Listing, 'name'> & { offline: boolean })[];
}

export function servicesOf(directory: ServiceRouting, permit: Permit): ServiceStatus[] {
  const names = directory.names.filter((name) => permit.mayReceive(`${PRESENCE_ROOT}/${name}`)).sort();
  return names.map((name) => {
    const instances = presenceOf(directory, name);
    const listings = directory.listings(name).map(({ cluster, exclusive }) => {
      const offline = !instances.some((instance) => instance.cluster === (cluster ?? instance.cluster));
      return { cluster, exclusive, offline };
    });
    return { name, instances, listings };
  });
}
