import { FilterIndex } from '../../../topics/filter-index.ts';
import type { Context } from '../../context.ts';
import { holdOf, type Interest, interestOf, qosOf } from '../../interest.ts';
import type { Qos } from '../../message.ts';
import { isMark } from './marks.ts';
import type { Header, Replica } from './record.ts';
import { type ReplicaObserver, Replicas } from './replicas.ts';

const TABLES = { broker: 'brokers_table', cluster: 'groups_table' } as const;

export interface TablesListener {
  /** The interest of some broker of this cluster in this filter has changed. */
  clusterFilter(filter: string): void;
  /** Another's mark has come or gone, or whether it counts. */
  marked(replica: Replica, mark: string): void;
  headers(): void;
  removed(key: string): void;
  lapsed(replica: Replica): void;
  /** More of this record is on disk. */
  stored(replica: Replica): void;
}

/** `brokers_table` and `groups_table`: the filters of others, in SQLite and in the matching index. */
export class Tables implements ReplicaObserver {
  readonly replicas: Replicas;
  /** Filters whose hold has run out are still here, and no longer count. */
  readonly index = new FilterIndex<Replica>();
  readonly #unsaved = new Set<Replica>();
  #restoring = false;

  constructor(
    private readonly context: Context,
    private readonly listener: TablesListener,
  ) {
    this.replicas = new Replicas(context.uptime, this);
  }

  restore(): void {
    const { store, self, uptime } = this.context;
    type Row = {
      record: string;
      version: number;
      checksum: number;
      header: string;
      forgotten: number;
      left_at_s: number | null;
    };
    type FilterRow = { filter: string; qos: Qos; hold_s: number };
    this.#restoring = true;
    for (const { record: key, version, checksum, left_at_s, ...row } of [...store.rows<Row>('SELECT * FROM records')]) {
      const header = JSON.parse(row.header) as Header;
      const table = TABLES[header.kind];
      const filters: [string, Interest][] = [];
      // Every author starts as away, which ends QoS 0 interest.
      for (const entry of store.rows<FilterRow>(`SELECT * FROM ${table} WHERE record = ? AND qos > 0`, key)) {
        filters.push([entry.filter, interestOf(entry.qos, entry.hold_s)]);
      }
      store.write(`DELETE FROM ${table} WHERE record = ? AND qos = 0`, key);
      const awayS = uptime.secondsSince(left_at_s ?? uptime.nowS);
      const relevant = header.kind === 'cluster' || header.cluster === self.cluster;
      const forgotten = row.forgotten === 1;
      if (relevant)
        this.replicas.apply({ type: 'change', key, base: 0, version, checksum, header, filters, awayS, forgotten });
      if (!this.replicas.get(key)) this.#delete(key, table);
    }
    this.#restoring = false;
  }

  wants(filter: string, test: (filter: string) => boolean): boolean {
    return this.index.overlaps(
      filter,
      (replica, theirs) => replica.counted(replica.filters.get(theirs)) !== undefined && test(theirs),
    );
  }

  filter(replica: Replica, filter: string): void {
    const { header, key } = replica;
    const interest = replica.filters.get(filter);
    if (header.kind === 'broker') this.listener.clusterFilter(filter);
    if (this.#isOwn(header)) return;
    if (isMark(filter)) this.listener.marked(replica, filter);
    const table = TABLES[header.kind];
    if (interest === undefined || (qosOf(interest) === 0 && !replica.present)) {
      this.index.delete(filter, replica);
      this.context.store.write(`DELETE FROM ${table} WHERE record = ? AND filter = ?`, key, filter);
      return;
    }
    if (!isMark(filter)) this.index.add(filter, replica);
    if (this.#restoring) return;
    const row = [
      key,
      filter,
      header.kind === 'broker' ? header.name : header.cluster,
      qosOf(interest),
      holdOf(interest),
    ];
    this.context.store.write(`REPLACE INTO ${table} VALUES (?, ?, ?, ?, ?)`, ...row);
  }

  updated(replica: Replica): void {
    this.#unsaved.add(replica);
    this.context.store.beforeCommit(this.#save);
  }

  removed(replica: Replica): void {
    this.#unsaved.delete(replica);
    this.#delete(replica.key, TABLES[replica.header.kind]);
    this.listener.removed(replica.key);
  }

  lapsed(replica: Replica): void {
    if (!this.#isOwn(replica.header)) this.listener.lapsed(replica);
  }

  headers(): void {
    this.listener.headers();
  }

  /** This broker's own filters are in `clients_table`, and its cluster's in `brokers_table`. */
  #isOwn(header: Header): boolean {
    const { self } = this.context;
    return header.kind === 'broker' ? header.identity === self.identity : header.cluster === self.cluster;
  }

  #delete(key: string, table: string): void {
    this.context.store.write('DELETE FROM records WHERE record = ?', key);
    this.context.store.write(`DELETE FROM ${table} WHERE record = ?`, key);
  }

  readonly #save = (): void => {
    const { store } = this.context;
    for (const replica of this.#unsaved) {
      const { key, version, checksum, header, forgotten, leftAtS, whole } = replica;
      const row = [key, version, checksum, JSON.stringify(header), Number(forgotten), leftAtS];
      store.write('REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)', ...row);
      store.whenSynced(() => {
        if (whole && !forgotten) replica.storedVersion = version;
        this.listener.stored(replica);
      });
    }
    this.#unsaved.clear();
  };
}
