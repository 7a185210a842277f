import type { Context } from '../../context.ts';
import type { Replica } from '../tables/record.ts';
import type { Directory } from '../tree/directory.ts';
import type { Lapse, Notice } from './notices.ts';

const RETELL_MS = 500;

interface Entry {
  cluster: string;
  broker: string;
  holdS: number;
}

/**
 * The brokers that this one has stopped holding messages for. Each is told when it returns, however late,
 * so that it ends the sessions that now have a gap.
 */
export class Lapses {
  /** By identity. */
  readonly #entries = new Map<string, Entry>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly notify: (notice: Notice) => void,
    private readonly endSessions: (holdS: number) => void,
  ) {
    for (const entry of context.store.rows<Entry>('SELECT cluster, broker, hold_s AS holdS FROM lapses')) {
      this.#entries.set(entry.broker, entry);
    }
  }

  /** Some of an absent author's QoS 1 or 2 interest has just ended. */
  add(replica: Replica): void {
    const { logger, store } = this.context;
    const { cluster } = replica.header;
    for (const { identity: broker, name } of this.directory.abandoned(replica)) {
      const holdS = Math.max(replica.lapsedS, this.#entries.get(broker)?.holdS ?? 0);
      const cause = replica.forgotten ? 'it is forgotten' : `it has been away for ${Math.round(holdS / 3600)} hours`;
      logger.warn(`messages are no longer held for ${name} of cluster ${cluster}: ${cause}`);
      this.#entries.set(broker, { cluster, broker, holdS });
      store.write('REPLACE INTO lapses VALUES (?, ?, ?)', broker, cluster, holdS);
    }
  }

  tick(): void {
    const { self, wheel } = this.context;
    if (wheel.nowMs % RETELL_MS !== 0) return;
    for (const { cluster, broker, holdS } of this.#entries.values()) {
      if (!this.directory.members(cluster).some(({ identity }) => identity === broker)) continue;
      this.notify({
        type: 'lapse',
        from: self.cluster,
        to: cluster,
        origin: self.identity,
        broker,
        holdS,
        noted: false,
      });
    }
  }

  receive(lapse: Lapse): void {
    const { self, store } = this.context;
    if (!lapse.noted && lapse.broker === self.identity) {
      this.endSessions(lapse.holdS);
      store.whenSynced(() => this.notify({ ...lapse, from: lapse.to, to: lapse.from, noted: true }));
    } else if (
      lapse.noted &&
      lapse.origin === self.identity &&
      this.#entries.get(lapse.broker)?.holdS === lapse.holdS
    ) {
      this.#entries.delete(lapse.broker);
      store.write('DELETE FROM lapses WHERE broker = ?', lapse.broker);
    }
  }
}
