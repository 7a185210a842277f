import type { Attendance, Instance } from '../../boundary.ts';
import type { Listing } from '../../context.ts';
import { filterOfShare } from '../../criteria.ts';

// A record also says what else others must know of its author. These marks stand among its filters, and spread and are
// held as those are. No filter goes on after a `#`.

/** The broker, or one of the cluster's, has retained messages. */
export const KEEPER = '#/retained';
const LOGIN = '#/login/';

interface SeatMark {
  broker: string;
  attendance: Attendance;
  share: string;
  /** The text of the group's criteria, which has no slash. Empty for none. */
  criteria: string;
}

interface FollowerMark {
  identity: string;
  name: string;
  uses: boolean;
}

export function isMark(filter: string): boolean {
  return filter.startsWith('#/');
}

/** A broker has members of a shared group. */
export function markSeat({ broker, attendance, share, criteria }: SeatMark): string {
  return `#/${attendance}/${broker}/${criteria}/${share}`;
}

export function readSeat(mark: string): SeatMark | undefined {
  const [, attendance, broker, criteria = '', share] =
    /^#\/(ready|waiting|draining)\/([^/]+)\/([^/]*)\/(\$share\/[^/]+\/.+)$/s.exec(mark) ?? [];
  return broker && share ? { broker, attendance: attendance as Attendance, share, criteria } : undefined;
}

/** The topics that a seat is for. Anything else is left as it is. */
export function filterOfMark(mark: string): string {
  const seat = isMark(mark) ? readSeat(mark) : undefined;
  return seat ? filterOfShare(seat.share) : mark;
}

/** An instance of a service is online. */
export function markLogin({ service, cluster, broker, since, instance }: Instance): string {
  return `${LOGIN}${service}/${cluster}/${broker}/${since.toString(36)}/${instance}`;
}

export function isLogin(mark: string): boolean {
  return mark.startsWith(LOGIN);
}

export function serviceOfLogin(mark: string): string {
  return mark.slice(LOGIN.length, mark.indexOf('/', LOGIN.length));
}

export function readLogin(mark: string): Instance {
  const [service = '', cluster = '', broker = '', since = '', ...rest] = mark.slice(LOGIN.length).split('/');
  return { service, cluster, broker, since: Number.parseInt(since, 36), instance: rest.join('/') };
}

/** A broker follows the sequence of ordered topics, which its clients may also use. */
export function markFollower({ identity, name, uses }: FollowerMark): string {
  return `#/${uses ? 'orders' : 'follows'}/${identity}/${name}`;
}

export function readFollower(mark: string): FollowerMark | undefined {
  const [, kind, identity, name] = /^#\/(orders|follows)\/([^/]+)\/(.+)$/s.exec(mark) ?? [];
  return identity && name ? { identity, name, uses: kind === 'orders' } : undefined;
}

/** The broker, or one of the cluster's, has this in its list of services. */
export function markListing({ name, cluster = '', exclusive }: Listing): string {
  return `#/${exclusive ? 'exclusive' : 'listed'}/${cluster}/${name}`;
}

export function readListing(mark: string): Listing | undefined {
  const [, kind, cluster, name] = /^#\/(exclusive|listed)\/([^/]*)\/(.+)$/s.exec(mark) ?? [];
  return name ? { name, ...(cluster && { cluster }), exclusive: kind === 'exclusive' } : undefined;
}
