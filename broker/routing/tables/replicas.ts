import { holdOf } from '../../interest.ts';
import type { Uptime } from '../../storage/uptime.ts';
import { History } from './history.ts';
import { Interests } from './interests.ts';
import { type Change, FOREVER_S, gradeOf, type Header, PRESENT, Replica } from './record.ts';

/** After its last hold, a record is kept for its addresses, and to know which of its filters miss messages. */
const KEPT_S = 365 * 24 * 3600;
const IDLE_BROKER_KEPT_S = 3600;

export interface ReplicaObserver {
  /** The interest in these filters has changed, or whether it counts. They may be gone through, and tested, later. */
  filters(replica: Replica, filters: () => Iterable<string>, changed?: (filter: string) => boolean): void;
  /** The version or the presence has changed. */
  updated(replica: Replica): void;
  /** Its filters are the observer's to take out. */
  removed(replica: Replica): void;
  /** QoS 1 or 2 interest has ended without its author's word. */
  lapsed(replica: Replica): void;
  /** A record has come, or has another header. Those that it retires are gone. */
  header(replica: Replica, before: Header | undefined): void;
}

/** `gap`: the change cannot be used without the whole record. */
export type Verdict = 'applied' | 'old' | 'gap';

/** What every review asks of the headers. */
interface Overview {
  all: Replica[];
  byCluster: Map<string, Replica[]>;
  /** The highest version of each record that another has retired. */
  retired: Map<string, number>;
}

/** All records that this broker knows. It merges changes from any source in any order, and ends held interest. */
export class Replicas {
  readonly #replicas = new Map<string, Replica>();
  /** Records that this broker writes. Nobody else can retire or replace them. */
  readonly authored = new Set<string>();
  /** The highest version of each of those that somebody has forgotten. */
  readonly disowned = new Map<string, number>();
  /** For each absent author, when the next of its holds runs out. */
  readonly #nextLapseS = new Map<Replica, number>();
  readonly #histories = new WeakMap<Replica, History>();
  #cachedOverview: Overview | undefined;

  constructor(
    private readonly uptime: Uptime,
    private readonly observer: ReplicaObserver,
  ) {}

  get(key: string): Replica | undefined {
    return this.#replicas.get(key);
  }

  get all(): readonly Replica[] {
    return this.#overview.all;
  }

  /** The records of a cluster, and those of its brokers. */
  of(cluster: string): readonly Replica[] {
    return this.#overview.byCluster.get(cluster) ?? [];
  }

  isRetired(key: string, version: number): boolean {
    return (this.#overview.retired.get(key) ?? -1) >= version;
  }

  whole({ key, version, checksum, header, filters, leftAtS, forgotten }: Replica): Change {
    const awayS = leftAtS === null ? undefined : this.uptime.secondsSince(leftAtS);
    return { type: 'change', key, base: 0, version, checksum, header, ...filters.list, awayS, forgotten };
  }

  /** What makes a copy of a lower grade equal to this one. */
  since(replica: Replica, grade: number): Change[] {
    return this.#histories.get(replica)?.since(grade) ?? [this.whole(replica)];
  }

  /** The filters of a whole record may have been `gathered` already. They then stand in for those of the change. */
  apply(change: Change, gathered?: Interests): Verdict {
    const known = this.#replicas.get(change.key);
    if (change.base === 0) return this.#replace(known, change, gathered ?? new Interests().putAll(change));
    if (known ? known.version >= change.version : this.isRetired(change.key, change.version)) return 'old';
    if (known?.version !== change.base || !known.whole || known.forgotten) return 'gap';
    known.filters.putAll(change);
    this.observer.filters(known, () => change.filters);
    this.#update(known, change);
    this.#remember(known, change);
    return known.whole ? 'applied' : 'gap';
  }

  setPresent(replica: Replica, present: boolean): void {
    if (replica.present === present) return;
    replica.leftAtS = present ? null : this.uptime.nowS;
    this.#lapse(replica, replica.forgotten ? FOREVER_S : present ? PRESENT : 0);
    this.observer.updated(replica);
  }

  /** Ends the holds that have run out. True if any has. */
  expire(): boolean {
    let expired = false;
    for (const [replica, nextLapseS] of this.#nextLapseS) {
      const awayS = this.uptime.secondsSince(replica.leftAtS ?? this.uptime.nowS);
      if (awayS < nextLapseS) continue;
      if (this.#lapse(replica, Math.max(awayS, replica.lapsedS))) {
        expired = true;
        this.observer.lapsed(replica);
      }
      if (awayS < keptS(replica.header)) continue;
      expired = true;
      this.remove(replica);
    }
    return expired;
  }

  remove(replica: Replica): void {
    this.#nextLapseS.delete(replica);
    this.#replicas.delete(replica.key);
    this.#cachedOverview = undefined;
    this.observer.removed(replica);
  }

  get #overview(): Overview {
    this.#cachedOverview ??= overviewOf([...this.#replicas.values()]);
    return this.#cachedOverview;
  }

  #replace(known: Replica | undefined, change: Change, filters: Interests): Verdict {
    const { key, version, header, awayS = 0, forgotten = false } = change;
    const whole = filters.checksum === change.checksum;
    if (!header || (known && known.grade >= gradeOf(version, forgotten, whole))) return 'old';
    if (!known && (awayS >= keptS(header) || this.isRetired(key, version))) return 'old';

    const replica = known ?? new Replica(key, header);
    if (!known) {
      replica.leftAtS = this.uptime.nowS - awayS;
      replica.lapsedS = forgotten ? FOREVER_S : awayS;
      this.#replicas.set(key, replica);
    } else if (forgotten !== known.forgotten) this.#setForgotten(known, forgotten);
    replica.forgotten = forgotten;
    const before = replica.filters;
    // A partial copy only adds: what it lacks may still be wanted.
    if (!whole) for (const [filter, interest] of before) if (!filters.has(filter)) filters.put(filter, interest);
    replica.filters = filters;
    this.#cachedOverview = undefined;
    this.#histories.delete(replica);
    this.observer.filters(
      replica,
      () => filters.keys(),
      (filter) => filters.get(filter) !== before.get(filter),
    );
    this.observer.filters(
      replica,
      () => before.keys(),
      (filter) => !filters.has(filter),
    );
    this.#update(replica, change);
    return 'applied';
  }

  #setForgotten(replica: Replica, forgotten: boolean): void {
    replica.forgotten = forgotten;
    if (!replica.present && !forgotten) replica.leftAtS = this.uptime.nowS;
    const ended = this.#lapse(replica, forgotten ? FOREVER_S : replica.present ? PRESENT : 0);
    if (ended) this.observer.lapsed(replica);
  }

  #update(replica: Replica, { version, checksum, header }: Change): void {
    const before = replica.version > 0 ? replica.header : undefined;
    replica.version = version;
    replica.checksum = checksum;
    replica.header = header ?? replica.header;
    if (header && String(header.retires) !== String(before?.retires)) this.#cachedOverview = undefined;
    if (!replica.present) this.#nextLapseS.set(replica, 0);
    this.observer.updated(replica);
    if (!header) return;
    for (const [key, retiredVersion] of replica.retires) {
      const retired = this.#replicas.get(key);
      if (retired && retired.version <= retiredVersion && !this.authored.has(key)) this.remove(retired);
    }
    this.observer.header(replica, before);
  }

  #remember(replica: Replica, change: Change): void {
    const { size } = replica.filters;
    if (!replica.whole || !History.suits(size)) {
      this.#histories.delete(replica);
      return;
    }
    const history = this.#histories.get(replica) ?? new History();
    this.#histories.set(replica, history);
    history.add(change, size);
  }

  /** True if that ends any QoS 1 or 2 interest. */
  #lapse(replica: Replica, lapsedS: number): boolean {
    const { lapsedS: beforeS, holders } = replica;
    replica.lapsedS = lapsedS;
    let ended = replica.holders.length < holders.length;
    let nextLapseS = Math.min(keptS(replica.header), ...replica.holders.map(({ holdS }) => holdS));
    const { filters } = replica;
    const flips = (holdS: number): boolean => holdS > lapsedS !== holdS > beforeS;
    let flipped = false;
    for (const interest of filters.values()) {
      const holdS = holdOf(interest);
      if (holdS > lapsedS) nextLapseS = Math.min(nextLapseS, holdS);
      if (!flips(holdS)) continue;
      flipped = true;
      ended ||= holdS > 0 && holdS <= lapsedS;
    }
    if (flipped)
      this.observer.filters(
        replica,
        () => filters.keys(),
        (filter) => flips(holdOf(filters.get(filter) ?? 0)),
      );
    if (replica.present) this.#nextLapseS.delete(replica);
    else this.#nextLapseS.set(replica, nextLapseS);
    return ended;
  }
}

function overviewOf(all: Replica[]): Overview {
  const overview: Overview = { all, byCluster: new Map(), retired: new Map() };
  for (const replica of all) {
    const { cluster } = replica.header;
    overview.byCluster.set(cluster, [...(overview.byCluster.get(cluster) ?? []), replica]);
    for (const [key, version] of replica.retires) {
      overview.retired.set(key, Math.max(version, overview.retired.get(key) ?? 0));
    }
  }
  return overview;
}

function keptS(header: Header): number {
  if (header.kind === 'broker' && header.holdS === 0 && header.policy.local.length === 0) return IDLE_BROKER_KEPT_S;
  return KEPT_S + Math.max(0, ...(header.kind === 'broker' ? [header] : header.holders).map(({ holdS }) => holdS));
}
