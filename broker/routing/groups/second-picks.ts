import type { Delivery, Site } from '../../boundary.ts';
import { bridgeOf } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import type { Message, Pick } from '../../message.ts';
import type { LocalTopics } from '../local-topics.ts';
import { isOwed, isServiceLot, type LoggedPicks, type Lot, type Withdrawal } from '../streams/logged-picks.ts';
import type { Streams } from '../streams/streams.ts';
import type { Seats } from './seats.ts';

const LOST_MS = 30_000;
const LOOK_MS = 1000;

/** A group's seat at an absent broker, while the group has a connected member elsewhere. */
interface Loss {
  pick: Pick;
  /** Local topics are taken apart from the rest, since they need a member in this cluster. */
  local: boolean;
  sinceMs: number;
}

/**
 * Takes the messages that wait in the log for a lost broker, and gives them to another. A bridge's go as soon as it has
 * a new host. A group's go after a while, and only at QoS 1, since that broker may have passed them on already.
 */
export class SecondPicks {
  readonly #picks: LoggedPicks;
  #losses = new Map<string, Loss>();

  constructor(
    private readonly context: Context,
    private readonly site: Site,
    private readonly seats: Seats,
    private readonly local: LocalTopics,
    private readonly streams: Streams,
    private readonly deliver: Delivery['deliver'],
  ) {
    this.#picks = streams.origin.picks;
  }

  /** A message for a bridge joins those that still wait for its lost host, so as not to overtake them. */
  keepOrder(message: Message): void {
    message.picks = message.picks.map((pick) => {
      const bridge = bridgeOf(pick.share);
      for (const lot of bridge ? this.#picks.of(bridge) : []) {
        const waits = lot.broker !== pick.broker && this.#isStranded(lot);
        if (waits && this.seats.isSeated(bridge, lot.broker)) return { ...pick, broker: lot.broker };
      }
      return pick;
    });
  }

  tick(): void {
    const { store, wheel } = this.context;
    if (wheel.strikes(LOOK_MS)) this.#look();
    const stranded = this.#picks.all.filter((lot) => !isServiceLot(lot) && this.#isStranded(lot));
    const moving = new Set<string>();
    for (const lot of stranded) {
      if (store.congested || store.spareBytes <= 0) return;
      if (!lot.party) this.#regroup(lot);
      else if (!moving.has(lot.party)) this.#move(lot);
      if (isOwed(lot)) moving.add(lot.party);
    }
  }

  #look(): void {
    const before = this.#losses;
    this.#losses = new Map();
    for (const local of this.local.filters.length > 0 ? [false, true] : [false]) {
      for (const pick of this.seats.replaceable(local)) {
        const key = `${local ? 'local ' : ''}${pick.broker} ${pick.share}`;
        this.#losses.set(key, before.get(key) ?? { pick, local, sinceMs: this.context.wheel.nowMs });
      }
    }
  }

  #move(lot: Lot): void {
    const broker = this.seats.hostOf(lot.party);
    if (broker) this.#picks.withdraw(lot, (message, pick) => this.#hand(message, { ...pick, broker }));
  }

  #regroup(lot: Lot): void {
    for (const [key, { pick: lost, local, sinceMs }] of this.#losses) {
      const due = lost.broker === lot.broker && this.context.wheel.nowMs - sinceMs >= LOST_MS;
      if (!due || !this.seats.isReady(lost.share, local)) continue;
      const withdrawal: Withdrawal = (message, { share }) =>
        share === lost.share &&
        message.qos === 1 &&
        this.local.keeps(message) === local &&
        this.#hand(message, this.seats.pickAgain(share, local));
      this.#picks.withdraw(lot, withdrawal, key);
    }
  }

  #hand(message: Message, pick: Pick): true {
    const { counters, self } = this.context;
    Object.assign(message, { picks: [pick], groupsOnly: true });
    if (pick.broker === self.identity) this.deliver(message.encode(), 0, false);
    else this.streams.publish(message, true);
    counters.handedBack++;
    return true;
  }

  #isStranded(lot: Lot): boolean {
    return isOwed(lot) && !this.site.isPresent(lot.cluster, lot.broker);
  }
}
