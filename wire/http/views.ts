// What the dashboard and the commands read. Every name in here is a user's text.

/** The answer of `/api/network`. */
export interface NetworkView {
  program: 'broker' | 'manager';
  /** Whose knowledge this is. The manager asks a representative, and has null while none is connected. */
  viewer: { broker: string; cluster: string } | null;
  /** By name. One that is out of reach stays while anything is held for it. */
  clusters: ClusterView[];
  /** One for each direction, as its sender measures it. */
  links: LinkView[];
  backlogs: BacklogView[];
  away: AwayView[];
  /** The newest first. */
  events: EventView[];
}

export interface ClusterView {
  name: string;
  /** For one that is out of reach, its last known. */
  parent: string | null;
  reachable: boolean;
  leaf: boolean;
  /** Some cluster cannot dial it. */
  confined: boolean;
  /** The representative first. */
  members: MemberView[];
}

export interface MemberView {
  name: string;
  /** Where it is dialled, best first. */
  addresses: string[];
  /** Null until it has answered a survey. */
  figures: FiguresView | null;
}

export interface FiguresView {
  /** Since they were received. */
  ageMs: number;
  version: string;
  clients: number;
  publishedPerS: number;
  deliveredPerS: number;
  /** How far its wall clock is ahead of the viewer's, give or take `clockErrorMs`. */
  clockOffsetMs: number;
  clockErrorMs: number;
  /** What its disk has left before it refuses messages. */
  spareBytes: number;
  problems: string[];
}

export interface LinkView {
  from: string;
  to: string;
  /** It joins a parent and a child. The others are dialled for fan-out trees. */
  tree: boolean;
  roundTripMs: number;
  bytesPerS: number;
  /** In memory, on the link itself. */
  queuedBytes: number;
}

/** What the brokers of one cluster have logged for another, and that one has not yet stored. */
export interface BacklogView {
  from: string;
  to: string;
  bytes: number;
  /** The most since it was last empty. */
  peakBytes: number;
  /** Negative while it drains. */
  growthBytesPerS: number;
}

export interface AwayView {
  /** What `skerry forget` takes: CLUSTER, or CLUSTER/BROKER. */
  name: string;
  cluster: string;
  /** In the logs of all reachable brokers, for its cluster. */
  heldBytes: number;
  /** Null if nothing is held for it, or the time is unknown. */
  holdLeftMs: number | null;
}

export interface EventView {
  /** By the viewer's wall clock. */
  atMs: number;
  kind: 'joined' | 'lost' | 'elected' | 'merged' | 'moved';
  cluster: string;
  text: string;
}

/** The answer of `/api/fan-out?topic=TOPIC&from=CLUSTER`. Without `from`, the origin is the viewer's cluster. */
export interface FanOutView {
  topic: string;
  from: string;
  /** The reachable clusters that subscribe, the origin's too if it does. */
  subscribers: string[];
  /** Those that subscribe and are out of reach, so that QoS 1 and 2 are held for them. */
  held: string[];
  /** Each after the one that leads to it. A `to` that is no subscriber only relays. */
  hops: { from: string; to: string }[];
  /** Why it goes nowhere, or not by a fan-out tree. */
  remark: string | null;
}

/** With `?search=TEXT`, only rows that have that text in any case. At most 200 rows, of `total` that match. */
export interface Rows<Row> {
  rows: Row[];
  total: number;
}

/** `/api/clients` */
export interface ClientRow {
  id: string;
  user: string | null;
  /** Null if its client is away, or connected through another member. */
  address: string | null;
  connected: boolean;
  persistent: boolean;
  lane: string;
  subscriptions: number;
  queuedBytes: number;
}

/** `/api/tables?table=clients`, `brokers` or `groups` */
export interface FilterRow {
  /** A client id, a broker or a cluster. */
  owner: string;
  filter: string;
  qos: number;
  /** False if it is held for an owner who is away. */
  present: boolean;
}

/** The data of each server-sent event of `/api/watch?filter=FILTER`. */
export interface Sighting {
  atMs: number;
  topic: string;
  retained: boolean;
  bytes: number;
  /** Its first 1,024 bytes, as UTF-8. */
  text: string;
  /** How many came before it that were left out, since they came too fast. */
  skipped: number;
}
