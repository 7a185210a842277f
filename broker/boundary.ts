import type { Address, Destination } from '../topics/services.ts';
import type { Stream } from '../wire/net/network.ts';
import type { Voucher } from './access/permit.ts';
import type { Listing } from './context.ts';
import type { Criteria } from './criteria.ts';
import type { Interest } from './interest.ts';
import type { Entry, Vector } from './ledger/entry.ts';
import type { Message, Pick } from './message.ts';

// Where the data module and the routing module meet.

/**
 * What became of a publish. `stored` must not be acknowledged until the store has synced. Nor must `unordered`, which
 * is stored too, until it has its number. `deferred` and `refused` have reached nobody, and the first should be tried
 * again in a moment.
 */
export type Outcome = 'unwanted' | 'sent' | 'stored' | 'unordered' | Obstacle;
export type Obstacle = 'deferred' | 'refused';

/** The routing module, as the data module sees it. */
export interface Routing {
  /** False while a starting broker lacks its tables. Connections wait for it. */
  readonly ready: boolean;
  /**
   * Its cluster has refused this broker as a copy of one that runs, and it must do nothing in that one's name. A starting
   * broker knows by the time that it is ready.
   */
  readonly twin: boolean;
  readonly groups: GroupRouting;
  readonly services: ServiceRouting;
  readonly ordered: OrderedRouting;
  readonly keepers: Keepers;
  readonly members: Members;
  readonly site: Site;
  readonly tracks: TrackRouting;
  readonly audience: Audience;
  whenReady(action: () => void): void;
  /** Says how much this broker's clients want a filter, if at all. */
  setInterest(filter: string, interest: Interest | undefined): void;
  /** Runs once every reachable broker knows the interest that is set now. */
  whenKnown(action: (confirmed: boolean) => void): void;
  /** Whether another broker or a shared group has a filter that shares a topic with this one, and passes the test. */
  wants(filter: string, test: (filter: string) => boolean): boolean;
  /** Rises whenever `wants` may answer otherwise. */
  readonly revision: number;
  /** Whether what is published to a topic in this cluster stays in it. */
  isLocal(topic: string): boolean;
  /** What would keep a message from being published now, if anything. */
  obstacle(message: Message): Obstacle | undefined;
  /**
   * Adds a message to this turn's batch for other brokers: those that subscribe, and those picked. One that is
   * `admitted` has been promised room, and is taken even past a limit.
   */
  publish(message: Message, admitted?: boolean): Outcome;
  /** Tells the origin of the batch that is being delivered as soon as that is stored, and not only now and then. */
  acknowledgeSoon(): void;
}

/** Each lane's messages travel apart from the others', on the track that they name. */
export interface TrackRouting {
  /** Takes a text for each lane that says which clients it has, the default lane's last and empty. Gives their tracks. */
  assign(rules: string[]): number[];
  /** What other brokers have yet to store. */
  loggedBytes(tracks: ReadonlySet<number>): number;
  /** Whether what is published on `track` from now on overtakes no QoS 1 or 2 message that took `earlier`. */
  staysBehind(track: number, earlier: number): boolean;
}

/** Who wants a topic, apart from the ordinary subscriptions of this broker. */
export interface Audience {
  /** Rises whenever `isEmpty` may answer otherwise, though no filter has changed. */
  readonly revision: number;
  isEmpty(message: Message): boolean;
  watchFilters(watcher: (filter: string) => void): void;
}

/** A broker's members of a shared group: some are connected, all are offline, or the last has just gone. */
export type Attendance = 'ready' | 'waiting' | 'draining';

/** This broker's place in a shared group. */
export interface Seat {
  attendance: Attendance;
  interest: Interest;
  criteria: Criteria | undefined;
}

export interface GroupRouting {
  setSeat(share: string, seat: Seat | undefined): void;
  /** Gives a message its picks: one broker for each group that it matches. */
  pick(message: Message): void;
  /** The best that other brokers have to offer a group: all, or with `here` those of this cluster. */
  elsewhere(share: string, here: boolean): Attendance | undefined;
  /** Picks another broker than this one, for this group alone. */
  pickElsewhere(message: Message, share: string): void;
  /** Whether only a member in this cluster may have a message. */
  staysHere(message: Message): boolean;
}

/** A login, at the broker with this identity, as of a network time. */
export interface Instance extends Address {
  broker: string;
  since: number;
}

/** A broker that is present. It has another ID each time that it has been away. */
export interface Host {
  id: number;
  name: string;
}

/** The directory of services, as far as this broker can reach. */
export interface ServiceRouting {
  /** Those that are online or listed. */
  readonly names: string[];
  /** This cluster has a list, so no other names may log in here. */
  readonly restricted: boolean;
  /** Rises whenever the list gains an entry. */
  readonly listRevision: number;
  /** Called with a service whose instances or entries have changed. */
  readonly watchers: Set<(service: string) => void>;
  /** `since` is undefined for a logout. The directory may take a moment to show it. */
  setLogin(service: string, instance: string, since: number | undefined): void;
  /** Runs once all changes of these services' logins here are in this broker's interest. */
  whenAnnounced(services: string[], action: () => void): void;
  instances(service: string): Instance[];
  listings(service: string): Listing[];
  /** Whom a message goes to. Only one that `mayWait` is deferred, while round trips are measured. */
  choose(destination: Destination, mayWait: boolean): Pick[] | 'deferred';
  host(cluster: string, broker: string): Host | undefined;
}

/** The sequence of ordered topics. */
export interface OrderedRouting {
  /** Messages that are added while this stays the same get their numbers together. */
  readonly batch: number;
  /** All that were added are committed. */
  readonly idle: boolean;
  obstacle(message: Message): Obstacle | undefined;
  /** One that is `joined` gets the number after that of the last one added. */
  add(message: Message, clientId: string | null, joined: boolean): void;
  /** Runs `action` once all that were added so far are committed. Gives the function that calls it off. */
  whenOrdered(action: () => void): () => void;
  /** Whether a retained message with this stamp has yet to be delivered here in its turn. */
  isAhead(stamp: number): boolean;
}

/** Messages with consecutive numbers. Their stamps begin at `stamp`, and are two apart. */
export interface Numbered {
  first: number;
  stamp: number;
  messages: Buffer;
  /** How far their origin's calendar is behind this broker's. */
  skewMs: number;
}

/** Who has published so many of a batch's messages. */
export interface Sender {
  clientId: string | null;
  count: number;
}

/** The data module, as the sequence sees it. */
export interface OrderedDelivery {
  /** Joins the store's open transaction. Only the origin knows the `senders`. It and the voters keep what is retained. */
  deliver(batch: Numbered, senders: Sender[] | undefined, keeps: boolean): void;
  /** The same messages, each with a broker for every shared group that it matches. */
  pick(messages: Buffer): Buffer;
  /** What the subscribers here have had does not go on without a gap. */
  broken(cause: string): void;
  /** The sequence waits for the disk. */
  makeRoom(): void;
}

/** The retained messages under a filter, but for those up to a vector. */
export interface Want {
  filter: string;
  since?: Vector;
}

/** The clusters that keep retained messages. */
export interface Keepers {
  /** Those in reach, this one included, each with its era. In a new era it may have values that never came live. */
  eras(): Map<string, string>;
  /** False while a cluster or a member is away that has not been given up. */
  readonly allPresent: boolean;
  /** This broker has some. */
  announce(): void;
  /**
   * Entries come only after the live messages that were published before them. `done` gets the vector to go on from,
   * or nothing if the cluster went out of reach.
   */
  pull(cluster: string, wants: Want[], take: (entries: Entry[]) => void, done: (cut?: Vector) => void): void;
}

/** A client id is in use, as of a network time: by a new connection that would `resume` or not, or a `standing` one. */
export interface Claim {
  clientId: string;
  stamp: number;
  kind: 'resume' | 'clean' | 'standing';
}

/** The other brokers of this cluster, by identity. */
export interface Members {
  readonly representing: boolean;
  /** The URLs at which clients can reach those that are present, and this broker. */
  readonly listeners: string[];
  /** Undefined if it is present. */
  awayS(broker: string): number | undefined;
  /** Whether one that is away is likelier to be gone than this broker is to be cut off. */
  isLost(broker: string): boolean;
  /** Runs `action` once all have heard the claim, if there is one, and this broker knows their sessions and wills. */
  canvass(claim: Claim | undefined, patienceMs: number, action: (confirmed: boolean) => void): void;
  /** Runs `action` once all know this broker's sessions and wills. */
  whenShared(patienceMs: number, action: () => void): void;
  /** A connection to the MQTT door of one that is present. */
  pipe(broker: string, voucher: Voucher): Stream;
}

/** This broker's place in the network. Brokers go by their identities. */
export interface Site {
  /** No other member is present. */
  readonly alone: boolean;
  isPresent(cluster: string, broker: string): boolean;
  /** Whether a broker belongs to this network. */
  knows(broker: string): boolean;
}

/** The data module, as the routing module sees it. */
export interface Delivery {
  readonly ordered: OrderedDelivery;
  /**
   * A batch from another broker, whose calendar is `skewMs` behind. What it adds to queues joins the store's open
   * transaction. Gives the count that it took, which is all of them unless the rest `mayWait` for the disk. One that
   * comes by repair says when it was published, by this broker's calendar.
   */
  deliver(messages: Buffer, skewMs: number, mayWait: boolean, publishedAtMs?: number): number;
  /** Messages were given up for subscriptions with this hold or a shorter one: to these filters, or else to any. */
  holdRanOut(holdS: number, filters: string[] | undefined): void;
  /** A message for an instance has been taken out of the log, since that broker is away. */
  withdrawn(message: Message, pick: Pick): void;
}

/** The MQTT door, as the routing module sees it. */
export interface Door {
  claimed(claim: Claim): void;
  /** For the connections here, to tell a member that has just joined. */
  standingClaims(): Claim[];
  /** A client of another member, which has checked its login. */
  piped(stream: Stream, voucher: Voucher): void;
  /** Runs `action` once every lane goes by the tables as they are now, which may be at once. */
  whenHeeded(action: () => void): void;
}
