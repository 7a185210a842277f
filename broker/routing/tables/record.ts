import { z } from 'zod';
import { holdOf, type Interest } from '../../interest.ts';
import { Interests } from './interests.ts';

// A record is a header and a set of filters. It has one author, who gives each change the next version; everybody
// else holds a copy. A broker's record lasts for one incarnation and spreads in its cluster. A cluster's lasts for
// one tenure and spreads over the tree.

/** Earlier records, up to a version, whose interest this one has taken over. */
const retires = z.array(z.tuple([z.string(), z.int()]));

const addresses = z.array(z.string()).min(1);
const routes = z.array(z.object({ to: z.string(), via: z.string() }));

const brokerHeader = z.object({
  kind: z.literal('broker'),
  cluster: z.string(),
  identity: z.string(),
  name: z.string(),
  /** The URLs of its listeners for MQTT clients, as they are bound. */
  listeners: z.array(z.string()),
  /** Where other sites dial it, if not where it is bound. */
  advertised: z.array(z.string()),
  policy: z.object({ leaf: z.boolean(), local: z.array(z.string()), routes }),
  /** The longest hold of its filters: 0 without QoS 1 or 2 interest. */
  holdS: z.number(),
  retires,
});

const clusterHeader = z.object({
  kind: z.literal('cluster'),
  cluster: z.string(),
  /** Of a cluster's records, the one with the highest term says where it is now. */
  term: z.int(),
  /** Rises when a new member brings retained messages. */
  era: z.int(),
  rank: z.number().nullable(),
  parent: z.string().nullable(),
  children: z.array(z.string()),
  leaf: z.boolean(),
  routes,
  /** The clusters that it cannot dial. */
  missed: z.array(z.string()),
  /** Those that it has a link to, where that does not go without saying. */
  links: z.array(z.string()),
  /** Those present, the representative first. */
  members: z.array(z.object({ id: z.int(), identity: z.string(), name: z.string(), addresses })).min(1),
  /** Those with QoS 1 or 2 interest, present or absent. */
  holders: z.array(z.object({ identity: z.string(), name: z.string(), holdS: z.number() })),
  retires,
});

const delta = z.object({
  key: z.string(),
  /** The version that this change follows, or 0 if it is the whole record. */
  base: z.int(),
  version: z.int(),
  filters: z.array(z.string()),
  /** One for each filter. Null removes it. */
  interests: z.array(z.int().min(0).nullable()),
});

/** Some of the filters of a change that is too large to travel at once. */
export const part = delta.extend({ type: z.literal('part'), transfer: z.string() });

export const change = delta.extend({
  type: z.literal('change'),
  /** Of all the record's filters after the change. */
  checksum: z.int(),
  header: z.discriminatedUnion('kind', [brokerHeader, clusterHeader]).optional(),
  /** So many filters have gone ahead. */
  parts: z.object({ transfer: z.string(), filters: z.int() }).optional(),
  /** For how long the sender has not been able to reach the author. */
  awayS: z.number().optional(),
  /** An operator has given the author up. That holds until the author writes another version. */
  forgotten: z.boolean().optional(),
});

export type Change = z.infer<typeof change>;
export type Part = z.infer<typeof part>;
export type BrokerHeader = z.infer<typeof brokerHeader>;
export type ClusterHeader = z.infer<typeof clusterHeader>;
export type Header = BrokerHeader | ClusterHeader;
export type Holder = ClusterHeader['holders'][number];

/** Orders copies of a record: by version, then a forgotten one before others, then a whole one before a partial one. */
export function gradeOf(version: number, forgotten: boolean, whole: boolean): number {
  return 4 * version + 2 * Number(forgotten) + Number(whole);
}

/** The `lapsedS` of a record whose author is here, so that all of its interest counts. */
export const PRESENT = -1;
/** Longer than any hold. */
export const FOREVER_S = 2 ** 32;

/** This broker's copy of a record. */
export class Replica<H extends Header = Header> {
  filters = new Interests();
  version = 0;
  /** As the author gave it. */
  checksum = 0;
  /** The last whole version that is on disk. */
  storedVersion = 0;
  /** Since when, by this broker's uptime, the author has been away. */
  leftAtS: number | null = null;
  /** Interest counts only if its hold is longer than this. QoS 0 has no hold, so it ends when the author goes. */
  lapsedS = PRESENT;
  forgotten = false;

  constructor(
    readonly key: string,
    public header: H,
  ) {}

  /** The name of the broker or cluster whose filters these are. */
  get owner(): string {
    const header: Header = this.header;
    return header.kind === 'broker' ? header.name : header.cluster;
  }

  get present(): boolean {
    return this.leftAtS === null;
  }

  /** A copy from disk lacks the interest that had ended, and may be damaged. */
  get whole(): boolean {
    return this.checksum === this.filters.checksum;
  }

  /** The records that this copy stands in for. A partial one may lack their interest. */
  get retires(): Header['retires'] {
    return this.whole ? this.header.retires : [];
  }

  get grade(): number {
    return gradeOf(this.version, this.forgotten, this.whole);
  }

  /** The brokers that had QoS 1 or 2 interest when this version was written. */
  get listedHolders(): Holder[] {
    const header: Header = this.header;
    return (header.kind === 'cluster' ? header.holders : [header]).filter(({ holdS }) => holdS > 0);
  }

  /** Those that messages are still held for. */
  get holders(): Holder[] {
    return this.listedHolders.filter(({ holdS }) => holdS > this.lapsedS);
  }

  /** The interest, unless it has ended. */
  counted(interest: Interest | undefined): Interest | undefined {
    return interest !== undefined && holdOf(interest) > this.lapsedS ? interest : undefined;
  }

  isBroker(): this is Replica<BrokerHeader> {
    return this.header.kind === 'broker';
  }

  isCluster(): this is Replica<ClusterHeader> {
    return this.header.kind === 'cluster';
  }
}
