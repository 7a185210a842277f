import type { TopicNames } from '../topics/topic-names.ts';
import type { Clock } from '../wire/clock.ts';
import type { Logger } from '../wire/program/logger.ts';
import type { RateLimitedLog } from '../wire/program/rate-limited-log.ts';
import type { Counters } from './admin/counters.ts';
import type { TimingWheel } from './heartbeat/timing-wheel.ts';
import type { Ledger } from './ledger/ledger.ts';
import type { Calendar } from './storage/calendar.ts';
import type { Store } from './storage/store.ts';
import type { Uptime } from './storage/uptime.ts';

export interface Self {
  name: string;
  cluster: string;
  /** Lasts as long as the data directory. */
  identity: string;
  /** 128 random bits, drawn at each start. */
  incarnation: string;
  /** The URLs of its listeners for MQTT clients, as they are bound. */
  listeners: string[];
}

/** Traffic for the clusters that match `to` goes through those that match `via`. A `*` stands for any text. */
export interface RouteRule {
  to: string;
  via: string;
}

/** What an operator says of a whole site. Any of its brokers may say it, and it holds for all of them. */
export interface SitePolicy {
  /** It is no parent and no relay. */
  leaf: boolean;
  /** What is published here under these filters stays here. */
  local: string[];
  routes: RouteRule[];
}

/** An entry in the list of services. */
export interface Listing {
  name: string;
  /** The only cluster that this entry lets it log in at. */
  cluster?: string;
  /** It may have one instance: in that cluster, or else in the network. */
  exclusive: boolean;
}

/** Where this broker stands in the network, as its settings have it. */
export interface Situation extends SitePolicy {
  /** Where other sites dial it, best first. Empty for the address that it binds. */
  advertise: string[];
  /** Brokers of its cluster that multicast does not reach. */
  peer: string[];
  /** False if it should represent only when no other can. */
  representative: boolean;
  services: Listing[];
}

export interface Limits {
  maxMembers: number;
  maxChildren: number;
  fanOut: number;
  maxPacketBytes: number;
  /** For each cluster that messages are owed to. By default it follows the free disk. */
  maxLogBytes?: number;
  whenLogFull: 'refuse' | 'drop-oldest';
  /** For each session. */
  maxQueueBytes: number;
  maxSubscriptions: number;
  maxConnections: number;
  /** 0 lets each client choose. */
  maxKeepAliveS: number;
}

/** What every part of a broker is given. Nothing else reaches outside, apart from the network. */
export interface Context {
  self: Self;
  situation: Situation;
  limits: Limits;
  clock: Clock;
  uptime: Uptime;
  calendar: Calendar;
  wheel: TimingWheel;
  store: Store;
  ledger: Ledger;
  topics: TopicNames;
  newId(): string;
  logger: Logger;
  warnings: RateLimitedLog;
  counters: Counters;
}
