import { holdOf, type Interest } from '../../interest.ts';
import type { Uptime } from '../../storage/uptime.ts';
import { type Change, FOREVER_S, gradeOf, type Header, PRESENT, Replica, weigh } from './record.ts';

/** After its last hold, a record is kept for its addresses, and to know which of its filters miss messages. */
const KEPT_S = 365 * 24 * 3600;
const IDLE_BROKER_KEPT_S = 3600;

export interface ReplicaObserver {
  /** The interest in a filter has changed, or whether it counts. */
  filter(replica: Replica, filter: string): void;
  /** The version or the presence has changed. */
  updated(replica: Replica): void;
  removed(replica: Replica): void;
  /** QoS 1 or 2 interest has ended without its author's word. */
  lapsed(replica: Replica): void;
  /** Records have come or gone, or a header has changed. */
  headers(): void;
}

/** `gap`: the change cannot be used without the whole record. */
export type Verdict = 'applied' | 'old' | 'gap';

/** All records that this broker knows. It merges changes from any source in any order, and ends held interest. */
export class Replicas {
  readonly #replicas = new Map<string, Replica>();
  /** Records that this broker writes. Nobody else can retire or replace them. */
  readonly authored = new Set<string>();
  /** The highest version of each of those that somebody has forgotten. */
  readonly disowned = new Map<string, number>();
  /** For each absent author, when the next of its holds runs out. */
  readonly #nextLapseS = new Map<Replica, number>();

  constructor(
    private readonly uptime: Uptime,
    private readonly observer: ReplicaObserver,
  ) {}

  get(key: string): Replica | undefined {
    return this.#replicas.get(key);
  }

  get all(): Replica[] {
    return [...this.#replicas.values()];
  }

  isRetired(key: string, version: number): boolean {
    return this.all.some(({ header }) => header.retires.some((entry) => entry[0] === key && entry[1] >= version));
  }

  whole({ key, version, checksum, header, filters, leftAtS, forgotten }: Replica): Change {
    const awayS = leftAtS === null ? undefined : this.uptime.secondsSince(leftAtS);
    return { type: 'change', key, base: 0, version, checksum, header, filters: [...filters], awayS, forgotten };
  }

  apply(change: Change): Verdict {
    const known = this.#replicas.get(change.key);
    if (change.base === 0) return this.#replace(known, change);
    if (known ? known.version >= change.version : this.isRetired(change.key, change.version)) return 'old';
    if (known?.version !== change.base || !known.whole || known.forgotten) return 'gap';
    this.#update(known, change);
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
    for (const filter of replica.filters.keys()) this.#set(replica, filter, undefined);
    this.#nextLapseS.delete(replica);
    this.#replicas.delete(replica.key);
    this.observer.removed(replica);
  }

  #replace(known: Replica | undefined, change: Change): Verdict {
    const { key, version, header, awayS = 0, forgotten = false } = change;
    const whole = change.filters.reduce((sum, entry) => (sum + weigh(...entry)) >>> 0, 0) === change.checksum;
    if (!header || (known && known.grade >= gradeOf(version, forgotten, whole))) return 'old';
    if (!known && (awayS >= keptS(header) || this.isRetired(key, version))) return 'old';

    const replica = known ?? new Replica(key, header);
    if (!known) {
      replica.leftAtS = this.uptime.nowS - awayS;
      replica.lapsedS = forgotten ? FOREVER_S : awayS;
      this.#replicas.set(key, replica);
    } else if (forgotten !== known.forgotten) this.#setForgotten(known, forgotten);
    replica.forgotten = forgotten;
    // A partial copy only adds: what it lacks may still be wanted.
    if (known && whole) {
      const kept = new Set(change.filters.map(([filter]) => filter));
      for (const filter of known.filters.keys()) if (!kept.has(filter)) this.#set(known, filter, undefined);
    }
    this.#update(replica, change);
    return 'applied';
  }

  #setForgotten(replica: Replica, forgotten: boolean): void {
    replica.forgotten = forgotten;
    if (!replica.present && !forgotten) replica.leftAtS = this.uptime.nowS;
    const ended = this.#lapse(replica, forgotten ? FOREVER_S : replica.present ? PRESENT : 0);
    if (ended) this.observer.lapsed(replica);
  }

  #update(replica: Replica, { version, checksum, header, filters }: Change): void {
    replica.version = version;
    replica.checksum = checksum;
    replica.header = header ?? replica.header;
    for (const [filter, interest] of filters) this.#set(replica, filter, interest ?? undefined);
    if (!replica.present) this.#nextLapseS.set(replica, 0);
    this.observer.updated(replica);
    if (!header) return;
    for (const [key, retiredVersion] of header.retires) {
      const retired = this.#replicas.get(key);
      if (retired && retired.version <= retiredVersion && !this.authored.has(key)) this.remove(retired);
    }
    this.observer.headers();
  }

  #set(replica: Replica, filter: string, interest: Interest | undefined): void {
    const before = replica.filters.get(filter);
    replica.actualChecksum = (replica.actualChecksum - weigh(filter, before) + weigh(filter, interest)) >>> 0;
    if (interest === undefined) replica.filters.delete(filter);
    else replica.filters.set(filter, interest);
    if (interest !== before) this.observer.filter(replica, filter);
  }

  /** True if that ends any QoS 1 or 2 interest. */
  #lapse(replica: Replica, lapsedS: number): boolean {
    const { lapsedS: beforeS, holders } = replica;
    replica.lapsedS = lapsedS;
    let ended = replica.holders.length < holders.length;
    let nextLapseS = Math.min(keptS(replica.header), ...replica.holders.map(({ holdS }) => holdS));
    for (const [filter, interest] of replica.filters) {
      const holdS = holdOf(interest);
      if (holdS > lapsedS) nextLapseS = Math.min(nextLapseS, holdS);
      if (holdS > lapsedS === holdS > beforeS) continue;
      ended ||= holdS > 0 && holdS <= lapsedS;
      this.observer.filter(replica, filter);
    }
    if (replica.present) this.#nextLapseS.delete(replica);
    else this.#nextLapseS.set(replica, nextLapseS);
    return ended;
  }
}

function keptS(header: Header): number {
  if (header.kind === 'broker' && header.holdS === 0 && header.policy.local.length === 0) return IDLE_BROKER_KEPT_S;
  return KEPT_S + Math.max(0, ...(header.kind === 'broker' ? [header] : header.holders).map(({ holdS }) => holdS));
}
