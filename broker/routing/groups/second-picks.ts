import type { Delivery } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { eachMessage, type Pick } from '../../message.ts';
import type { LocalTopics } from '../local-topics.ts';
import type { Log, LoggedStream } from '../streams/log.ts';
import type { Stop } from '../streams/parcel.ts';
import type { Seats } from './seats.ts';

const LOST_MS = 30_000;
const LOOK_MS = 1000;
const BYTES_PER_TICK = 2 * 2 ** 20;

interface Loss {
  pick: Pick;
  /** Local topics are taken apart from the rest, since they need a member in this cluster. */
  local: boolean;
  sinceMs: number;
}

/**
 * Takes the QoS 1 messages that wait in the log for a lost broker's members of a group, and gives them to the group
 * again. QoS 2 waits, since that broker may have passed them on already.
 */
export class SecondPicks {
  #losses = new Map<string, Loss>();

  constructor(
    private readonly context: Context,
    private readonly seats: Seats,
    private readonly local: LocalTopics,
    private readonly log: Log,
    private readonly deliver: Delivery['deliver'],
  ) {
    context.store.write('DELETE FROM second_picks WHERE stream NOT IN (SELECT stream FROM debts)');
  }

  tick(): void {
    const { store, wheel } = this.context;
    if (wheel.strikes(LOOK_MS)) {
      const before = this.#losses;
      this.#losses = new Map();
      for (const local of this.local.filters.length > 0 ? [false, true] : [false]) {
        for (const pick of this.seats.replaceable(local)) {
          const key = `${local ? 'local ' : ''}${pick.broker} ${pick.share}`;
          this.#losses.set(key, before.get(key) ?? { pick, local, sinceMs: wheel.nowMs });
        }
      }
    }
    for (const [key, loss] of this.#losses) {
      if (wheel.nowMs - loss.sinceMs < LOST_MS || store.congested || store.spareBytes <= 0) continue;
      this.log.debts.get(loss.pick.cluster)?.streams.some((stream) => this.#pickAgain(key, loss, stream));
    }
  }

  /** False if there is nothing more in this stream. */
  #pickAgain(key: string, loss: Loss, stream: LoggedStream): boolean {
    const { share, cluster, broker } = loss.pick;
    const { counters, self, store, topics } = this.context;
    const query = 'SELECT through FROM second_picks WHERE stream = ? AND seat = ?';
    const done = stream.pickedAgain.get(key) ?? store.row<{ through: number }>(query, stream.id, key)?.through ?? 0;
    const after = Math.max(done, stream.floor, stream.cursors.get(broker) ?? 0);
    let number = after;
    stream.pickedAgain.set(key, number);
    if (after >= stream.synced) return false;
    for (const { stops, messages } of this.log.read(cluster, stream, after, BYTES_PER_TICK)) {
      number = (stops[0] as Stop).first - 1;
      for (const message of eachMessage(messages, topics)) {
        const picked = message.picks.some((pick) => pick.broker === broker && pick.share === share);
        if (++number <= after || !picked || message.qos !== 1) continue;
        if (this.local.has(message.topic) !== loss.local) continue;
        message.picks = [{ share, cluster: self.cluster, broker: self.identity }];
        message.groupsOnly = true;
        this.deliver(message.encode(), 0, false);
        counters.handedBack++;
      }
    }
    stream.pickedAgain.set(key, number);
    store.write('REPLACE INTO second_picks VALUES (?, ?, ?)', stream.id, key, number);
    return true;
  }
}
