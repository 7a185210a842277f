import { type Destination, EVERYWHERE, GUEST, HERE, topicOf } from '../../../topics/services.ts';
import type { Host, Instance, ServiceRouting } from '../../boundary.ts';
import type { Context, Listing } from '../../context.ts';
import { interestOf } from '../../interest.ts';
import type { Pick } from '../../message.ts';
import { readGuest } from '../../postmark.ts';
import type { Notice } from '../streams/notices.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import { isLogin, markListing, markLogin, readListing } from '../tables/marks.ts';
import type { Replica } from '../tables/record.ts';
import { Announcer } from './announcer.ts';
import { Listings } from './listings.ts';
import { Register } from './register.ts';
import type { Roll } from './roll.ts';
import { RoundTrips } from './round-trips.ts';

/** It has no hold, so it ends when its author goes out of reach. */
const WHILE_PRESENT = interestOf(0, 0);

/** Who is online and what is listed, as the marks in the records have it, and whom a message to a service goes to. */
export class ServiceDirectory implements ServiceRouting {
  readonly watchers = new Set<(service: string) => void>();
  readonly roundTrips: RoundTrips;
  /** Others may have picked this broker: for a message, a reply or a report. */
  used = false;
  readonly #register = new Register((service) => this.#changed(service));
  readonly #listings = new Listings();
  readonly #announcer: Announcer;

  constructor(
    private readonly context: Context,
    private readonly books: Bookkeeper,
    notify: (notice: Notice) => void,
  ) {
    this.roundTrips = new RoundTrips(context, notify);
    this.#announcer = new Announcer(context.wheel, (before, after) => {
      if (after) {
        this.#register.add(after);
        books.setInterest(after, WHILE_PRESENT);
      }
      if (before) {
        this.#register.delete(before);
        books.setInterest(before, undefined);
      }
    });
    for (const listing of context.situation.services) {
      this.#listings.add(context.self.identity, listing, true);
      books.setInterest(markListing(listing), WHILE_PRESENT);
    }
  }

  get names(): string[] {
    return [...new Set([...this.#register.names, ...this.#listings.names])];
  }

  get restricted(): boolean {
    return this.#listings.anyOwn;
  }

  get listRevision(): number {
    return this.#listings.revision;
  }

  setLogin(service: string, instance: string, since: number | undefined): void {
    const { cluster, identity: broker } = this.context.self;
    this.used = true;
    const mark = since === undefined ? undefined : markLogin({ service, cluster, instance, broker, since });
    this.#announcer.set(service, instance, mark);
  }

  whenAnnounced(services: string[], action: () => void): void {
    this.#announcer.whenAnnounced(services, action);
  }

  instances(service: string): Instance[] {
    return this.#register.instances(service);
  }

  listings(service: string): Listing[] {
    return this.#listings.of(service);
  }

  host(cluster: string, broker: string): Host | undefined {
    const { self } = this.context;
    if (broker === self.identity && cluster === self.cluster) return { id: 0, name: self.name };
    return this.books.directory.members(cluster).find(({ identity }) => identity === broker);
  }

  choose({ service, cluster: named, instance }: Destination, mayWait: boolean): Pick[] | 'deferred' {
    this.used = true;
    const cluster = named === HERE ? this.context.self.cluster : named;
    if (service === GUEST) return this.#guest(cluster as string, instance as string);
    const roll = this.#register.roll(service);
    if (!roll) return [];
    if (cluster === EVERYWHERE) return roll.clusters.flatMap((each) => roll.next(each));
    if (cluster !== undefined) return instance ? roll.find(cluster, instance) : roll.next(cluster);
    const nearest = this.#nearest(roll, mayWait);
    return nearest === undefined ? 'deferred' : roll.next(nearest);
  }

  /** Another broker's or cluster's mark has come or gone, or no longer counts. */
  marked(replica: Replica, mark: string): void {
    const counts = (record: Replica): boolean => record.counted(record.filters.get(mark)) !== undefined;
    if (isLogin(mark)) {
      // A new representative's record has the same logins, and may count before the earlier one has been taken out.
      const isSuccessor = (other: Replica): boolean => other.isCluster() && replica.isCluster() && counts(other);
      const online = counts(replica) || this.books.tables.replicas.of(replica.header.cluster).some(isSuccessor);
      if (online) this.#register.add(mark);
      else this.#register.delete(mark);
      return;
    }
    const listing = readListing(mark);
    if (!listing) return;
    if (counts(replica)) this.#listings.add(replica.key, listing, replica.isBroker());
    else this.#listings.delete(replica.key, listing);
    this.#changed(listing.name);
  }

  tick(): void {
    this.#announcer.tick();
  }

  #changed(service: string): void {
    for (const watcher of this.watchers) watcher(service);
  }

  #guest(cluster: string, instance: string): Pick[] {
    const { broker, clientId } = readGuest(instance);
    const share = topicOf({ service: GUEST, cluster, instance });
    return clientId !== '' && this.host(cluster, broker) ? [{ share, cluster, broker }] : [];
  }

  #nearest(roll: Roll, mayWait: boolean): string | undefined {
    const { self, wheel } = this.context;
    if (roll.has(self.cluster)) return self.cluster;
    if (roll.nearest?.ticks === wheel.ticks && roll.has(roll.nearest.cluster)) return roll.nearest.cluster;
    const { clusters } = roll;
    if (clusters.length === 1) return clusters[0];
    const { cluster, sure } = this.roundTrips.nearest(clusters);
    if (sure) roll.nearest = { cluster, ticks: wheel.ticks };
    return sure || !mayWait ? cluster : undefined;
  }
}
