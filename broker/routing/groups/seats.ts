import { FilterIndex } from '../../../topics/filter-index.ts';
import { MatchCache } from '../../../topics/match-cache.ts';
import type { Attendance, GroupRouting, Seat as OwnSeat } from '../../boundary.ts';
import { bridgeOf, isBridgeShare } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import { Criteria, filterOfShare, type Judge, selectorJudge, topicJudge } from '../../criteria.ts';
import type { Interest } from '../../interest.ts';
import { type Message, NO_PICKS, type Pick } from '../../message.ts';
import type { LocalTopics } from '../local-topics.ts';
import { markSeat, readSeat } from '../tables/marks.ts';
import type { Replica } from '../tables/record.ts';
import type { Directory } from '../tree/directory.ts';

/** A broker that has members of a group. */
interface Seat {
  pick: Pick;
  attendance: Attendance;
  criteria: string;
}

interface Group {
  share: string;
  /** By the record and mark that they come from. This broker's own is under the empty key. */
  seats: Map<string, Seat>;
  /** Applied here, at the origin, so that a message crosses no link for a group that does not select it. */
  criteria?: Criteria;
  turn: number;
  ranked?: Ranking;
  /** Of the seats in this cluster alone, for local topics. */
  rankedHere?: Ranking;
}

/** The best seats of all, and of the other brokers, as of a revision. */
interface Ranking {
  revision: number;
  best: Choice;
  others: Choice;
}

/** Seats that are equally good, and take turns. They are `ready` if they have connected members in reach. */
interface Choice {
  picks: Pick[];
  ready: boolean;
}

/** Which brokers have members of which shared groups, and whose turn it is. */
export class Seats implements GroupRouting {
  readonly index = new FilterIndex<Group>();
  readonly #groups = new Map<string, Group>();
  readonly #matches = new MatchCache((topic) => this.#match(topic), this.index);
  #changes = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly local: LocalTopics,
    private readonly setInterest: (mark: string, interest: Interest | undefined) => void,
  ) {}

  get revision(): number {
    return this.#changes;
  }

  /** The seats of absent brokers, in groups that have a connected member in reach or, with `here`, in this cluster. */
  replaceable(here: boolean): Pick[] {
    return [...this.#groups.values()]
      .filter((group) => !isBridgeShare(group.share) && this.#rank(group, here).best.ready)
      .flatMap(({ seats }) => [...seats.values()].map(({ pick }) => pick).filter((pick) => !this.#isPresent(pick)));
  }

  isReady(share: string, here: boolean): boolean {
    const group = this.#groups.get(share);
    return group !== undefined && this.#rank(group, here).best.ready;
  }

  /** For a group that is ready. */
  pickAgain(share: string, here: boolean): Pick {
    const group = this.#groups.get(share) as Group;
    return next(group, this.#rank(group, here).best);
  }

  /** The member that runs a bridge, if that is in reach. */
  hostOf(bridge: string): string | undefined {
    const choices = this.#ofBridge(bridge).map((group) => this.#rank(group, false).best);
    return choices.find(({ ready }) => ready)?.picks[0]?.broker;
  }

  isSeated(bridge: string, broker: string): boolean {
    return this.#ofBridge(bridge).some(({ seats }) => [...seats.values()].some(({ pick }) => pick.broker === broker));
  }

  /** Another broker's or cluster's mark has come or gone, or no longer counts. */
  marked(replica: Replica, mark: string): void {
    const read = readSeat(mark);
    if (!read) return;
    const { share, broker, attendance, criteria } = read;
    const counts = replica.counted(replica.filters.get(mark)) !== undefined;
    const seat = { pick: { share, cluster: replica.header.cluster, broker }, attendance, criteria };
    this.#set(share, `${replica.key} ${mark}`, counts ? seat : undefined);
  }

  setSeat(share: string, own: OwnSeat | undefined): void {
    const { cluster, identity: broker } = this.context.self;
    const before = this.#groups.get(share)?.seats.get('');
    const seat = own && {
      pick: { share, cluster, broker },
      attendance: own.attendance,
      criteria: own.criteria?.text ?? '',
    };
    if (before) this.setInterest(markSeat({ ...before, broker, share }), undefined);
    if (seat) this.setInterest(markSeat({ ...seat, broker, share }), own.interest);
    this.#set(share, '', seat);
  }

  wants(filter: string, test: (filter: string) => boolean): boolean {
    return this.index.overlaps(filter, (group) => {
      const theirs = filterOfShare(group.share);
      return this.#rank(group, !this.local.letsOut(filter, theirs)).best.picks.length > 0 && test(theirs);
    });
  }

  /** Every broker that a group might pick for a topic. */
  seatsFor(topic: string): Pick[] {
    return this.#match(topic).flatMap(({ seats }) => [...seats.values()].map(({ pick }) => pick));
  }

  /** Those that take turns for what is published here. A local topic with none in this cluster has those it is kept from. */
  turnsFor(topic: string): Pick[] {
    return this.#match(topic).flatMap((group) => {
      const { picks } = this.#rank(group, this.local.has(topic)).best;
      return picks.length > 0 ? picks : this.#rank(group, false).best.picks;
    });
  }

  pick(message: Message): void {
    if (this.#groups.size === 0) return;
    const picks: Pick[] = [];
    let selects: Judge | undefined;
    for (const group of this.#matches.get(message.topic)) {
      if (group.criteria) selects ??= selectorJudge(message);
      if (selects?.(group.criteria) === false) continue;
      const { best } = this.#rank(group, this.local.has(message.topic));
      if (best.ready || (message.qos > 0 && best.picks.length > 0)) picks.push(next(group, best));
    }
    message.picks = picks.length > 0 ? picks : NO_PICKS;
  }

  staysHere(message: Message): boolean {
    return this.local.keeps(message);
  }

  elsewhere(share: string, here: boolean): Attendance | undefined {
    const group = this.#groups.get(share);
    const others = group && this.#rank(group, here).others;
    if (!others?.picks.length) return undefined;
    return others.ready ? 'ready' : 'waiting';
  }

  pickElsewhere(message: Message, share: string): void {
    const group = this.#groups.get(share) as Group;
    const { others } = this.#rank(group, this.local.keeps(message));
    message.picks = others.picks.length > 0 ? [next(group, others)] : NO_PICKS;
    message.groupsOnly = true;
    if (message.picks !== NO_PICKS) return;
    const { counters, warnings } = this.context;
    counters.dropped++;
    warnings.warn(
      `local ${share}`,
      `dropping messages of local topics for ${share}: it has no member left in this cluster`,
    );
  }

  #set(share: string, key: string, seat: Seat | undefined): void {
    const group: Group = this.#groups.get(share) ?? { share, seats: new Map(), turn: 0 };
    const filter = filterOfShare(share);
    // A broker that has only the group's queue left does not know them.
    if (seat?.criteria && !group.criteria) {
      group.criteria = readCriteria(seat.criteria);
      this.index.touch(filter);
    }
    if (seat) group.seats.set(key, seat);
    else group.seats.delete(key);
    this.#changes++;
    if (group.seats.size === 0) {
      if (this.#groups.delete(share)) this.index.delete(filter, group);
    } else if (!this.#groups.has(share)) {
      this.#groups.set(share, group);
      this.index.add(filter, group);
    }
  }

  #ofBridge(bridge: string): Group[] {
    return [...this.#groups.values()].filter(({ share }) => bridgeOf(share) === bridge);
  }

  #match(topic: string): Group[] {
    const groups: Group[] = [];
    const covers = topicJudge(topic);
    this.index.match(topic, (group) => covers(group.criteria) && groups.push(group));
    return groups;
  }

  #rank(group: Group, here: boolean): Ranking {
    const revision = this.#changes + this.directory.revision;
    const known = here ? group.rankedHere : group.ranked;
    if (known?.revision === revision) return known;
    const seats = [...group.seats.values()].filter(
      ({ attendance, pick }) => attendance !== 'draining' && (!here || pick.cluster === this.context.self.cluster),
    );
    const others = seats.filter((seat) => seat !== group.seats.get(''));
    const ranking = { revision, best: this.#choose(seats), others: this.#choose(others) };
    // Turns among the members that may come to run a bridge would mix up its messages.
    if (isBridgeShare(group.share)) ranking.best.picks.sort((a, b) => (a.broker < b.broker ? -1 : 1)).splice(1);
    group[here ? 'rankedHere' : 'ranked'] = ranking;
    return ranking;
  }

  /** Connected members come first, then offline ones, and of each those in this cluster. Absent brokers come last. */
  #choose(seats: Seat[]): Choice {
    const distance = ({ pick, attendance }: Seat): number =>
      this.#isPresent(pick) ? (attendance === 'ready' ? 0 : 2) + Number(pick.cluster !== this.context.self.cluster) : 4;
    const nearest = seats.reduce((least, seat) => Math.min(least, distance(seat)), 4);
    return { picks: seats.filter((seat) => distance(seat) === nearest).map(({ pick }) => pick), ready: nearest < 2 };
  }

  #isPresent({ cluster, broker }: Pick): boolean {
    return broker === this.context.self.identity || this.directory.isPresent(cluster, broker);
  }
}

/** Criteria that this broker cannot read narrow nothing: too many messages are better than too few. */
function readCriteria(text: string): Criteria | undefined {
  try {
    return Criteria.fromText(text);
  } catch (error) {
    if (Criteria.isFault(error)) return undefined;
    throw error;
  }
}

function next(group: Group, { picks }: Choice): Pick {
  return picks[group.turn++ % picks.length] as Pick;
}
