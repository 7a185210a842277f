import type { Delivery } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { eachMessage, type Pick } from '../../message.ts';
import type { Log, LoggedStream } from '../streams/log.ts';
import type { Stop } from '../streams/parcel.ts';
import type { Seats } from './seats.ts';

const LOST_MS = 30_000;
const LOOK_MS = 1000;
const BYTES_PER_TICK = 2 * 2 ** 20;

interface Loss {
  pick: Pick;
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
    private readonly log: Log,
    private readonly deliver: Delivery['deliver'],
  ) {
    context.store.write('DELETE FROM second_picks WHERE stream NOT IN (SELECT stream FROM debts)');
  }

  tick(): void {
    const { store, wheel } = this.context;
    if (wheel.strikes(LOOK_MS)) {
      const losses = this.seats.replaceable.map((pick): [string, Loss] => {
        const key = `${pick.broker} ${pick.share}`;
        return [key, this.#losses.get(key) ?? { pick, sinceMs: wheel.nowMs }];
      });
      this.#losses = new Map(losses);
    }
    for (const loss of this.#losses.values()) {
      if (wheel.nowMs - loss.sinceMs < LOST_MS || store.congested || store.spareBytes <= 0) continue;
      this.log.debts.get(loss.pick.cluster)?.streams.some((stream) => this.#pickAgain(loss.pick, stream));
    }
  }

  /** False if there is nothing more in this stream. */
  #pickAgain({ share, cluster, broker }: Pick, stream: LoggedStream): boolean {
    const { counters, self, store, topics } = this.context;
    const key = `${broker} ${share}`;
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
