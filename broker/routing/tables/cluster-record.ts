import { Fifo } from '../../../wire/fifo.ts';
import type { Context } from '../../context.ts';
import { type Interest, strongest } from '../../interest.ts';
import type { Member } from '../cluster/messages.ts';
import { Author, REBUTTAL_MS } from './author.ts';
import { SLICE_FILTERS } from './chores.ts';
import { isMark } from './marks.ts';
import type { Change, ClusterHeader, Holder, Replica } from './record.ts';
import type { Replicas } from './replicas.ts';

export type Placement = Pick<
  ClusterHeader,
  'era' | 'rank' | 'parent' | 'children' | 'leaf' | 'routes' | 'missed' | 'links'
>;

/** A time as a member, in which this broker got all of the representative's tables. */
export interface Admission {
  tenure: string;
  id: number;
}

/** The cluster's record for one tenure: the union of its brokers' records, and its place in the tree. */
export class ClusterRecord {
  readonly #author: Author<ClusterHeader>;
  readonly #changed = new Fifo<string>();
  /** These all go into the next version, since one often takes the place of another. */
  readonly #changedMarks = new Set<string>();
  /** What the brokers had when the tenure began, until all of that has been looked at. */
  #inherited: Iterator<string> | undefined;
  readonly #rollCalls = new WeakMap<Replica, { version: number; answered(identity: string): boolean }>();
  #term = 0;
  #raisedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
    readonly tenure: string,
    private readonly lastAdmission: Admission | undefined,
    private readonly rollCall: () => (identity: string) => boolean,
  ) {
    this.#author = new Author(context, replicas, tenure);
    const records = replicas.all.flatMap((replica) => (replica.isBroker() ? [replica.filters] : []));
    this.#inherited = filtersOf(records);
    // The first version takes the earlier record's place, and instances that it lacked would go offline for a moment.
    for (const filter of filtersOf(records)) if (isMark(filter)) this.touch(filter);
  }

  /** A commit takes a slice of filters, and has left some for the next. */
  get behind(): boolean {
    return this.#inherited !== undefined || this.#changed.length > 0;
  }

  /** Some broker's interest in this filter has changed. */
  touch(filter: string): void {
    if (isMark(filter)) this.#changedMarks.add(filter);
    else this.#changed.push(filter);
  }

  /** `allTouched`: no change of the brokers' records has yet to be told. */
  commit(members: readonly Member[], placement: Placement, allTouched: boolean): Change | undefined {
    const { cluster } = this.context.self;
    const all = this.replicas.of(cluster);
    const brokers = all.filter((replica) => replica.isBroker());
    this.#unite(brokers);

    const holders = new Map<string, Holder>();
    for (const { identity, name, holdS } of brokers.flatMap((broker) => broker.holders)) {
      holders.set(identity, { identity, name, holdS: Math.max(holdS, holders.get(identity)?.holdS ?? 0) });
    }
    const others = all.filter((replica) => replica.isCluster()).filter(({ key }) => key !== this.tenure);
    this.#outrank(others);
    const known = new Set(brokers.map(({ header }) => header.identity));
    // Earlier records hold the interest until this one has all of it.
    const replaceable = allTouched && !this.behind ? others : [];
    this.#author.retire(
      replaceable.filter((other) => {
        const informed = this.#wasInformedOf(other);
        return other.holders.every(({ identity }) =>
          informed ? known.has(identity) : this.#heardSince(other, identity),
        );
      }),
    );
    return this.#author.commit({
      kind: 'cluster',
      cluster,
      term: this.#term,
      ...placement,
      members: members.map((member) => {
        const { id, identity, name } = member;
        return { id, identity, name, addresses: this.#addressesOf(member) };
      }),
      holders: [...holders.values()].sort((a, b) => (a.identity < b.identity ? -1 : 1)),
    });
  }

  resign(): void {
    this.#author.resign();
  }

  #unite(brokers: Replica[]): void {
    while (this.#inherited && this.#changed.length < SLICE_FILTERS) {
      const next = this.#inherited.next();
      if (next.done) this.#inherited = undefined;
      else this.touch(next.value);
    }
    for (let left = Math.min(SLICE_FILTERS, this.#changed.length); left > 0; left--) {
      const filter = this.#changed.shift() as string;
      this.#author.set(filter, unionOf(brokers, filter));
    }
    for (const mark of this.#changedMarks) this.#author.set(mark, unionOf(brokers, mark));
    this.#changedMarks.clear();
  }

  #addressesOf({ incarnation, address }: Member): string[] {
    const record = this.replicas.get(incarnation);
    return record?.isBroker() && record.header.advertised.length > 0 ? record.header.advertised : [address];
  }

  /** What a member said before does not count: this broker may have been stalled while it followed somebody else. */
  #heardSince(other: Replica, identity: string): boolean {
    const known = this.#rollCalls.get(other);
    const call = known?.version === other.version ? known : { version: other.version, answered: this.rollCall() };
    this.#rollCalls.set(other, call);
    return call.answered(identity);
  }

  #outrank(others: Replica<ClusterHeader>[]): void {
    const { nowMs } = this.context.wheel;
    const highest = Math.max(0, ...others.map(({ header }) => header.term));
    if (highest < this.#term || nowMs - this.#raisedAtMs < REBUTTAL_MS) return;
    if (this.#term > 0) this.#raisedAtMs = nowMs;
    this.#term = highest + 1;
  }

  /**
   * No subscription is acknowledged before the representative and all its members have stored it. So whoever wrote
   * a record, or is still a member in it, knows the filters of its absent brokers too. Anybody else must hear
   * them from each broker itself, and until then the other record stays and holds their interest.
   */
  #wasInformedOf({ key, header }: Replica<ClusterHeader>): boolean {
    const me = header.members.find(({ identity }) => identity === this.context.self.identity);
    if (!me) return false;
    return me === header.members[0] || (key === this.lastAdmission?.tenure && me.id === this.lastAdmission.id);
  }
}

function unionOf(brokers: Replica[], filter: string): Interest | undefined {
  let union: Interest | undefined;
  for (const broker of brokers) {
    const interest = broker.counted(broker.filters.get(filter));
    if (interest !== undefined) union = strongest(union, interest);
  }
  return union;
}

function* filtersOf(records: ReadonlyMap<string, Interest>[]): Generator<string> {
  for (const filters of records) yield* filters.keys();
}
