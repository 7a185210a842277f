import { holdOf, type Interest } from '../../interest.ts';
import type { Uptime } from '../../storage/uptime.ts';
import { type Change, type Header, PRESENT, Replica, weigh } from './record.ts';

/** After its last hold, a record is only kept for the addresses in it. */
const KEPT_S = 30 * 24 * 3600;

export interface ReplicaObserver {
  /** The interest that counts has changed. */
  filter(replica: Replica, filter: string, interest: Interest | undefined): void;
  /** The version or the presence has changed. */
  updated(replica: Replica): void;
  removed(replica: Replica): void;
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

  whole({ key, version, checksum, header, filters, leftAtS }: Replica): Change {
    const awayS = leftAtS === null ? undefined : this.uptime.secondsSince(leftAtS);
    return { type: 'change', key, base: 0, version, checksum, header, filters: [...filters], awayS };
  }

  apply(change: Change): Verdict {
    const known = this.#replicas.get(change.key);
    if (change.base === 0) return this.#replace(known, change);
    if (known ? known.version >= change.version : this.isRetired(change.key, change.version)) return 'old';
    if (known?.version !== change.base || !known.whole) return 'gap';
    this.#update(known, change);
    return known.whole ? 'applied' : 'gap';
  }

  setPresent(replica: Replica, present: boolean): void {
    if (replica.present === present) return;
    replica.leftAtS = present ? null : this.uptime.nowS;
    this.#lapse(replica, present ? PRESENT : 0);
    this.observer.updated(replica);
  }

  /** Ends the holds that have run out. True if any has. */
  expire(): boolean {
    let expired = false;
    for (const [replica, nextLapseS] of this.#nextLapseS) {
      const awayS = this.uptime.secondsSince(replica.leftAtS as number);
      if (awayS < nextLapseS) continue;
      expired = true;
      if (awayS >= keptS(replica.header)) this.remove(replica);
      else this.#lapse(replica, awayS);
    }
    return expired;
  }

  remove(replica: Replica): void {
    this.#lapse(replica, Number.POSITIVE_INFINITY);
    this.#nextLapseS.delete(replica);
    this.#replicas.delete(replica.key);
    this.observer.removed(replica);
  }

  #replace(known: Replica | undefined, change: Change): Verdict {
    const { key, version, header, awayS = 0 } = change;
    const whole = change.filters.reduce((sum, entry) => (sum + weigh(...entry)) >>> 0, 0) === change.checksum;
    if (!header || (known && known.grade >= 2 * version + Number(whole))) return 'old';
    if (!known && (awayS >= keptS(header) || this.isRetired(key, version))) return 'old';

    const replica = known ?? new Replica(key, header);
    if (!known) {
      replica.leftAtS = this.uptime.nowS - awayS;
      replica.lapsedS = awayS;
      this.#replicas.set(key, replica);
    } else if (whole) {
      // A partial copy only adds: what it lacks may still be wanted.
      const kept = new Set(change.filters.map(([filter]) => filter));
      for (const filter of known.filters.keys()) if (!kept.has(filter)) this.#set(known, filter, undefined);
    }
    this.#update(replica, change);
    return 'applied';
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
    const counted = replica.counted(interest);
    if (counted !== replica.counted(before)) this.observer.filter(replica, filter, counted);
  }

  #lapse(replica: Replica, lapsedS: number): void {
    const beforeS = replica.lapsedS;
    replica.lapsedS = lapsedS;
    let nextLapseS = Math.min(keptS(replica.header), ...replica.holders.map(({ holdS }) => holdS));
    for (const [filter, interest] of replica.filters) {
      const holdS = holdOf(interest);
      if (holdS > lapsedS) nextLapseS = Math.min(nextLapseS, holdS);
      if (holdS > lapsedS !== holdS > beforeS) this.observer.filter(replica, filter, replica.counted(interest));
    }
    if (replica.present) this.#nextLapseS.delete(replica);
    else this.#nextLapseS.set(replica, nextLapseS);
  }
}

function keptS(header: Header): number {
  return header.kind === 'broker'
    ? Math.max(header.holdS, 3600)
    : Math.max(KEPT_S, ...header.holders.map(({ holdS }) => holdS));
}
