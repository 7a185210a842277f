import type { Self } from '../../context.ts';
import type { Probed } from '../streams/notices.ts';
import type { Takers } from './prospects.ts';

/** A broker that the probe came to. */
export interface Hop {
  cluster: string;
  broker: string;
  /** The index of the hop that it came from, or null for the origin. */
  after: number | null;
  /** Until this broker's report was back at the origin, since no two clocks agree well enough to time one way. */
  roundTripMs: number;
  /** Its sessions and shared groups that a message would go to. */
  subscribers: number;
}

/** Where a message would not get, or not now. */
export interface Halt {
  /** The index of the last hop before it. */
  after: number;
  /** CLUSTER or CLUSTER/BROKER, or null if it goes nowhere at all. */
  before: string | null;
  reason: string;
}

export interface Trace {
  topic: string;
  /** The origin first. */
  hops: Hop[];
  stops: Halt[];
}

type Named = Probed['broker'];
type Arrival = Probed & { tookMs: number };

const HELD = 'QoS 1 and 2 are held for it, and QoS 0 is not';

/** The reports of one probe, and what they add up to. They come in any order. */
export class Trail {
  /** The origin's is first. */
  readonly #reports: Arrival[] = [];

  constructor(
    private readonly topic: string,
    private readonly origin: Self,
    private readonly representative: Named | undefined,
    private readonly takers: Takers,
    private readonly sentAtMs: number,
  ) {}

  add(report: Probed, nowMs: number): void {
    if (this.#indexOf(report.broker) >= 0) return;
    this.#reports.push({ ...report, tookMs: this.#reports.length > 0 ? nowMs - this.sentAtMs : 0 });
  }

  /** All who should report have done so. A relay's report may come after those of the clusters behind it. */
  get complete(): boolean {
    const senders = this.#reports.flatMap(({ sender }) => (sender === this.origin.cluster ? [] : (sender ?? [])));
    return this.#unanswered.length === 0 && senders.every((sender) => this.#entryOf(sender) >= 0);
  }

  get trace(): Trace {
    const hops = this.#reports.map((report, index) => ({
      cluster: report.from,
      broker: report.broker.name,
      after: index === 0 ? null : this.#predecessor(report),
      roundTripMs: Math.round(10 * report.tookMs) / 10,
      subscribers: report.subscribers,
    }));
    return { topic: this.topic, hops, stops: [...this.#unanswered, ...this.#known] };
  }

  get #unanswered(): Halt[] {
    const { origin, representative } = this;
    const silent = this.takers.clusters.filter((cluster) => cluster !== origin.cluster && this.#entryOf(cluster) < 0);
    const members = this.#reports.flatMap(({ from, members }, after) =>
      members
        .filter((member) => this.#indexOf(member) < 0)
        .map(({ name }) => ({ after, before: `${from}/${name}`, reason: `${name} subscribes, and did not answer` })),
    );
    const gateway = representative ? this.#indexOf(representative) : 0;
    const clusters = silent.map((cluster) => {
      if (gateway >= 0) return this.#lastSeen(cluster, gateway);
      return { after: 0, before: cluster, reason: `the representative ${representative?.name} did not answer` };
    });
    return [...clusters, ...members];
  }

  /** What the tables said, without any probe. */
  get #known(): Halt[] {
    const { clusters, heldClusters, barredClusters } = this.takers;
    const atOrigin = (before: string | null, reason: string): Halt => ({ after: 0, before, reason });
    const nobody = clusters.length + heldClusters.length + barredClusters.length === 0;
    return [
      ...(nobody ? [atOrigin(null, 'nobody subscribes to it, at any broker that this one knows of')] : []),
      ...heldClusters.map((cluster) => atOrigin(cluster, `it subscribes, and is out of reach: ${HELD}`)),
      ...barredClusters.map((cluster) => atOrigin(cluster, `the setting "local" keeps it in ${this.origin.cluster}`)),
      ...this.#reports.flatMap(({ from, heldMembers }, after) =>
        heldMembers.map((name) => ({
          after,
          before: `${from}/${name}`,
          reason: `it subscribes, and is away: ${HELD}`,
        })),
      ),
    ];
  }

  /** Follows the probe towards a cluster for as far as there are reports. */
  #lastSeen(cluster: string, start: number): Halt {
    let halt = { after: start, before: cluster, reason: 'this broker knew of no way there' };
    const followed = new Set([start]);
    for (const after of followed) {
      const next = this.#reports[after]?.onward.find(({ behind }) => behind.includes(cluster));
      if (!next) break;
      halt = { after, before: cluster, reason: next.link };
      followed.add(this.#entryOf(next.cluster));
    }
    return halt;
  }

  #predecessor({ from, sender }: Probed): number {
    const { origin, representative } = this;
    if (sender === origin.cluster) return Math.max(0, representative ? this.#indexOf(representative) : 0);
    return from === origin.cluster && sender === null ? 0 : Math.max(0, this.#entryOf(sender ?? from));
  }

  /** The report of the broker by which the probe entered a cluster. */
  #entryOf(cluster: string): number {
    return this.#reports.findIndex(({ from, sender }) => from === cluster && sender !== null);
  }

  #indexOf({ identity }: Named): number {
    return this.#reports.findIndex(({ broker }) => broker.identity === identity);
  }
}
