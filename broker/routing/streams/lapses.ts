import type { Context } from '../../context.ts';
import type { Replica } from '../tables/record.ts';
import type { Replicas } from '../tables/replicas.ts';
import type { Directory } from '../tree/directory.ts';
import type { Lapse, Notice } from './notices.ts';

const RETELL_MS = 500;
const SWEEP_MS = 60_000;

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

  /** Some of an absent author's QoS 1 or 2 interest has just ended. `owing`: its cluster has yet to store messages. */
  add(replica: Replica, owing: boolean): void {
    const { cluster } = replica.header;
    if (!owing && ![...this.#entries.values()].some((entry) => entry.cluster === cluster)) {
      // All that matched so far has arrived.
      this.#matched.delete(cluster);
      this.context.store.write('DELETE FROM matched WHERE cluster = ?', cluster);
    }
    for (const { identity: broker, name } of this.directory.abandoned(replica)) {
      const earlier = this.#entries.get(broker);
      const holdS = Math.max(replica.lapsedS, earlier?.holdS ?? 0);
      const cause = replica.forgotten ? 'it is forgotten' : `it has been away for ${Math.round(holdS / 3600)} hours`;
      this.context.logger.warn(`messages are no longer held for ${name} of cluster ${cluster}: ${cause}`);
      this.#save({ cluster, broker, holdS, general: Number(replica.forgotten || earlier?.general === 1) });
    }
  }

  /** Other clusters have this one's record, and so have let go of its absent brokers without knowing it. */
  speakForOthers(): void {
    const { cluster } = this.context.self;
    for (const entry of this.#entries.values()) {
      const absent = !this.#isPresent(entry);
      if (entry.cluster === cluster && absent && !entry.general) this.#save({ ...entry, general: 1 });
    }
  }

  tick(): void {
    const { self, wheel } = this.context;
    if (wheel.strikes(SWEEP_MS)) this.#sweep();
    if (!wheel.strikes(RETELL_MS)) return;
    for (const entry of this.#entries.values()) {
      if (!this.#isPresent(entry)) continue;
      const { cluster, broker, holdS, general } = entry;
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

  #isPresent({ cluster, broker }: Entry): boolean {
    return this.directory.isPresent(cluster, broker);
  }

  #save(entry: Entry): void {
    const { broker, cluster, holdS, general } = entry;
    this.#entries.set(broker, entry);
    this.context.store.write('REPLACE INTO lapses VALUES (?, ?, ?, ?)', broker, cluster, holdS, general);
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
