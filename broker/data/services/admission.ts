import { hasWildcard, isUnder } from '../../../topics/filters.ts';
import {
  INBOX_FILTER,
  isServiceName,
  MAX_INSTANCE_BYTES,
  MAX_SERVICE_BYTES,
  NOTICES_TOPIC,
  PRESENCE_ROOT,
  SERVICE_ROOT,
} from '../../../topics/services.ts';
import { intersect } from '../../access/filter-list.ts';
import type { Instance, ServiceRouting } from '../../boundary.ts';
import { isReturnTopic } from '../rights.ts';
import type { Session } from '../session.ts';
import type { Subscription } from '../subscription.ts';

// Who may subscribe to the topics of services, and who may be logged in.

export interface Refusal {
  kind: 'wildcard' | 'invalid' | 'forbidden' | 'unsupported' | 'full';
  text: string;
}

/** The service that a subscription logs in to, if it is one that does. */
export function serviceOf(filter: string): string | undefined {
  const name = filter.startsWith(`${SERVICE_ROOT}/`) ? filter.slice(SERVICE_ROOT.length + 1) : '';
  return isServiceName(name) ? name : undefined;
}

/** For a filter that is of services. A login has further tests to pass. */
export function filterRefusal(session: Session, filter: string, { criteria }: Subscription): Refusal | undefined {
  if (isUnder(PRESENCE_ROOT, filter)) {
    if (!intersect(filter, `${PRESENCE_ROOT}/+`))
      return { kind: 'invalid', text: `subscribe to ${PRESENCE_ROOT}/NAME` };
    return session.permit.maySubscribe(filter) ? undefined : forbidden(`the rules do not let it read ${filter}`);
  }
  if (criteria) return { kind: 'unsupported', text: 'what is addressed to a client cannot be filtered by a selector' };
  if (isReturnTopic(filter) || filter === INBOX_FILTER) return undefined;
  if (!isUnder(SERVICE_ROOT, filter))
    return { kind: 'invalid', text: `subscribe to ${INBOX_FILTER} or ${NOTICES_TOPIC}` };
  if (hasWildcard(filter))
    return { kind: 'wildcard', text: `a login names one service: subscribe to ${SERVICE_ROOT}/NAME` };
  if (!serviceOf(filter)) {
    const text = `a login is ${SERVICE_ROOT}/NAME, and a name is one topic level of up to ${MAX_SERVICE_BYTES} bytes`;
    return { kind: 'invalid', text };
  }
  if (fitsAddress(session)) return undefined;
  return { kind: 'unsupported', text: `the client id of an instance may have up to ${MAX_INSTANCE_BYTES} bytes` };
}

export function fitsAddress({ clientId }: Session): boolean {
  return Buffer.byteLength(clientId) <= MAX_INSTANCE_BYTES;
}

export function forbidden(text: string): Refusal {
  return { kind: 'forbidden', text };
}

/** What the list has against the name in a cluster. */
export function unlisted(directory: ServiceRouting, service: string, cluster: string): string | undefined {
  const places = directory.listings(service).map((listing) => listing.cluster ?? cluster);
  if (places.includes(cluster) || (places.length === 0 && !directory.restricted)) return undefined;
  if (places.length === 0) return `${service} is not in the list of services: add it to the broker's [[services]]`;
  return `the list of services ties ${service} to cluster ${[...new Set(places)].sort().join(' or ')}: log in there`;
}

/** What the list has against a login, if one of the `others` came first. */
export function outranked(directory: ServiceRouting, login: Instance, others: Iterable<Instance>): string | undefined {
  const { service, cluster, instance, since, broker } = login;
  const claims = directory.listings(service).filter((one) => one.exclusive && (one.cluster ?? cluster) === cluster);
  if (claims.length === 0) return undefined;
  const everywhere = claims.some((claim) => claim.cluster === undefined);
  for (const other of others) {
    const competes = other.cluster === cluster ? other.instance !== instance : everywhere;
    const earlier = other.since === since ? other.broker < broker : other.since < since;
    if (competes && earlier) {
      return `${service} is exclusive, and ${other.instance} in cluster ${other.cluster} has it: stop one of the two`;
    }
  }
  return undefined;
}
