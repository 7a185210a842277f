import type { Context } from '../../context.ts';
import type { Replica } from '../tables/record.ts';
import type { Replicas } from '../tables/replicas.ts';
import type { Directory } from '../tree/directory.ts';
import type { Lapse, Notice } from './notices.ts';

const RETELL_MS = 500;
const SWEEP_MS = 600_000;

interface Entry {
  cluster: string;
  broker: string;
  holdS: number;
  /** 1 if other origins may have given up messages too, without knowing it. */
  general: number;
}

/**
 * The brokers that this one has stopped holding messages for. Each is told when it returns, however late, so that it
 * ends the sessions that now have a gap. A site that was itself cut off must not end everybody else's, so an origin
 * names only the filters that its own messages have matched.
 */
export class Lapses {
  /** By identity. */
  readonly #entries = new Map<string, Entry>();
  /** By cluster, the filters that a QoS 1 or 2 publish here has matched. */
  readonly #matched = new Map<string, Set<string>>();

  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
    private readonly directory: Directory,
    private readonly notify: (notice: Notice) => void,
    private readonly endSessions: (holdS: number, filters: string[] | undefined) => void,
  ) {
    const { store } = context;
    for (const entry of store.rows<Entry>('SELECT cluster, broker, hold_s AS holdS, general FROM lapses')) {
      this.#entries.set(entry.broker, entry);
    }
    for (const { cluster, filter } of store.rows<{ cluster: string; filter: string }>('SELECT * FROM matched')) {
      this.#matchedIn(cluster).add(filter);
    }
  }

  matched(cluster: string, filter: string): void {
    const filters = this.#matchedIn(cluster);
    if (filters.has(filter)) return;
    filters.add(filter);
    this.context.store.write('REPLACE INTO matched VALUES (?, ?)', cluster, filter);
  }

  /** Some of an absent author's QoS 1 or 2 interest has just ended. */
  add(replica: Replica): void {
    const { logger, self, store } = this.context;
    const { cluster } = replica.header;
    // Other clusters only see a broker's filters leave its cluster's record.
    const forOthers =
      replica.isBroker() &&
      this.directory.known.some((other) => other.cluster !== self.cluster && this.directory.reachable(other.cluster));
    for (const { identity: broker, name } of this.directory.abandoned(replica)) {
      const earlier = this.#entries.get(broker);
      const holdS = Math.max(replica.lapsedS, earlier?.holdS ?? 0);
      const general = Number(replica.forgotten || forOthers || earlier?.general === 1);
      const cause = replica.forgotten ? 'it is forgotten' : `it has been away for ${Math.round(holdS / 3600)} hours`;
      logger.warn(`messages are no longer held for ${name} of cluster ${cluster}: ${cause}`);
      this.#entries.set(broker, { cluster, broker, holdS, general });
      store.write('REPLACE INTO lapses VALUES (?, ?, ?, ?)', broker, cluster, holdS, general);
    }
  }

  tick(): void {
    const { self, wheel } = this.context;
    if (wheel.strikes(SWEEP_MS)) this.#sweep();
    if (!wheel.strikes(RETELL_MS)) return;
    for (const { cluster, broker, holdS, general } of this.#entries.values()) {
      if (!this.directory.members(cluster).some(({ identity }) => identity === broker)) continue;
      const filters = general ? undefined : [...this.#matchedIn(cluster)];
      const route = { from: self.cluster, to: cluster, origin: self.identity };
      this.notify({ type: 'lapse', ...route, broker, holdS, filters, noted: false });
    }
  }

  receive({ filters, ...lapse }: Lapse): void {
    const { self, store } = this.context;
    const { noted, broker, origin, holdS } = lapse;
    if (!noted && broker === self.identity) {
      this.endSessions(holdS, filters);
      store.whenSynced(() => this.notify({ ...lapse, from: lapse.to, to: lapse.from, noted: true }));
    } else if (noted && origin === self.identity && this.#entries.get(broker)?.holdS === holdS) {
      this.#entries.delete(broker);
      store.write('DELETE FROM lapses WHERE broker = ?', broker);
    }
  }

  /** Forgets the filters that their cluster no longer has. */
  #sweep(): void {
    for (const [cluster, filters] of this.#matched) {
      const records = this.replicas.all.filter(({ header }) => header.cluster === cluster);
      // Without a record, a cluster has been away for very long, and is still to be told.
      if (records.length === 0) continue;
      for (const filter of filters) {
        if (records.some((record) => record.filters.has(filter))) continue;
        filters.delete(filter);
        this.context.store.write('DELETE FROM matched WHERE cluster = ? AND filter = ?', cluster, filter);
      }
    }
  }

  #matchedIn(cluster: string): Set<string> {
    const filters = this.#matched.get(cluster) ?? new Set();
    this.#matched.set(cluster, filters);
    return filters;
  }
}
