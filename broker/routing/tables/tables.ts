import { FilterIndex } from '../../../topics/filter-index.ts';
import type { Context } from '../../context.ts';
import { holdOf, type Interest, interestOf, qosOf } from '../../interest.ts';
import type { Qos } from '../../message.ts';
import { Chores } from './chores.ts';
import { Interests } from './interests.ts';
import { isLogin, isMark } from './marks.ts';
import type { Header, Replica } from './record.ts';
import { type ReplicaObserver, Replicas } from './replicas.ts';

const TABLES = { broker: 'brokers_table', cluster: 'groups_table' } as const;
const SQL = { broker: statementsOn(TABLES.broker), cluster: statementsOn(TABLES.cluster) };

interface TablesListener {
  /** The interest of some broker of this cluster in this filter has changed. */
  clusterFilter(filter: string): void;
  /** Another's mark has come or gone, or whether it counts. */
  marked(replica: Replica, mark: string): void;
  header(replica: Replica, before: Header | undefined): void;
  removed(key: string): void;
  lapsed(replica: Replica): void;
  /** A version is confirmed only once all of this broker's threads go by it. */
  whenHeeded(action: () => void): void;
  /** More of this record is on disk. */
  stored(replica: Replica): void;
  /** More chores are done. */
  progressed(): void;
}

interface RecordRow {
  record: string;
  version: number;
  checksum: number;
  header: string;
  forgotten: number;
  left_at_s: number | null;
}

interface FilterRow {
  filter: string;
  qos: Qos;
  hold_s: number;
}

type Saved = Pick<Replica, 'key' | 'version' | 'checksum' | 'header' | 'forgotten' | 'leftAtS' | 'whole'>;

/**
 * `brokers_table` and `groups_table`: the filters of others, in SQLite and in the matching index. A record changes at
 * once, and these follow as chores, in the same order. So a retired record counts until its successor does.
 */
export class Tables implements ReplicaObserver {
  readonly replicas: Replicas;
  /** Filters whose hold has run out are still here, and no longer count. */
  readonly index = new FilterIndex<Replica>();
  readonly chores: Chores;
  readonly #unsaved = new Map<Replica, Saved>();
  #restoring = false;

  constructor(
    private readonly context: Context,
    private readonly listener: TablesListener,
  ) {
    this.replicas = new Replicas(context.uptime, this);
    this.chores = new Chores(context, () => listener.progressed());
  }

  restore(): void {
    const { store } = this.context;
    // A crash may have come between a record's filters and its row.
    for (const table of Object.values(TABLES)) {
      store.write(`DELETE FROM ${table} WHERE record NOT IN (SELECT record FROM records)`);
    }
    this.#restoring = true;
    for (const row of [...store.rows<RecordRow>('SELECT * FROM records')]) this.#restoreRecord(row);
    this.chores.finish();
    this.#restoring = false;
  }

  wants(filter: string, test: (filter: string) => boolean): boolean {
    return this.index.overlaps(
      filter,
      (replica, theirs) => replica.counted(replica.filters.get(theirs)) !== undefined && test(theirs),
    );
  }

  filters(replica: Replica, filters: () => Iterable<string>, changed?: (filter: string) => boolean): void {
    if (this.isOwn(replica.header)) {
      if (replica.isBroker()) for (const filter of filters()) this.listener.clusterFilter(filter);
      return;
    }
    const step = (filter: string): void => {
      if (changed?.(filter) === false) return;
      const interest = replica.filters.get(filter);
      const kept = this.#follow(replica, filter, interest);
      // A login means nothing after a restart.
      if (!(kept && this.#restoring) && !isLogin(filter)) this.#write(replica, filter, kept ? interest : undefined);
    };
    this.chores.forEach(filters(), step);
    // A seat changes as one mark goes and another comes, and no message must find it between the two.
    if (!this.chores.idle) for (const filter of filters()) if (isMark(filter)) step(filter);
  }

  updated(replica: Replica): void {
    const { key, version, checksum, header, forgotten, leftAtS, whole } = replica;
    this.chores.after(() => {
      this.#unsaved.set(replica, { key, version, checksum, header, forgotten, leftAtS, whole });
      this.context.store.beforeCommit(this.#save);
    });
  }

  removed(replica: Replica): void {
    const { key, header, filters } = replica;
    this.listener.removed(key);
    if (this.isOwn(header)) this.filters(replica, () => filters.keys());
    else {
      this.chores.forEach(filters.keys(), (filter) => {
        filters.delete(filter);
        this.#follow(replica, filter, undefined);
      });
    }
    this.chores.after(() => {
      this.#unsaved.delete(replica);
      this.#delete(key, TABLES[header.kind]);
    });
  }

  lapsed(replica: Replica): void {
    if (!this.isOwn(replica.header)) this.listener.lapsed(replica);
  }

  header(replica: Replica, before: Header | undefined): void {
    this.listener.header(replica, before);
  }

  #restoreRecord({ record: key, version, checksum, left_at_s, ...row }: RecordRow): void {
    const { store, self, uptime } = this.context;
    const header = JSON.parse(row.header) as Header;
    const table = TABLES[header.kind];
    const filters = new Interests();
    // Every author starts as away, which ends QoS 0 interest.
    const held = store.rows<FilterRow>(`SELECT filter, qos, hold_s FROM ${table} WHERE record = ? AND qos > 0`, key);
    for (const { filter, qos, hold_s } of held) filters.put(filter, interestOf(qos, hold_s));
    store.write(`DELETE FROM ${table} WHERE record = ? AND qos = 0`, key);
    const awayS = uptime.secondsSince(left_at_s ?? uptime.nowS);
    const relevant = header.kind === 'cluster' || header.cluster === self.cluster;
    const forgotten = row.forgotten === 1;
    const fields = { key, base: 0, version, checksum, header, awayS, forgotten };
    if (relevant) this.replicas.apply({ type: 'change', ...fields, filters: [], interests: [] }, filters);
    if (!this.replicas.get(key)) this.#delete(key, table);
  }

  /** This broker's own filters are in `clients_table`, and its cluster's in `brokers_table`. */
  isOwn(header: Header): boolean {
    const { self } = this.context;
    return header.kind === 'broker' ? header.identity === self.identity : header.cluster === self.cluster;
  }

  /** Makes the index agree with the record. True if the filter belongs on disk. */
  #follow(replica: Replica, filter: string, interest: Interest | undefined): boolean {
    if (replica.isBroker()) this.listener.clusterFilter(filter);
    const kept = interest !== undefined && (qosOf(interest) > 0 || replica.present);
    if (isMark(filter)) this.listener.marked(replica, filter);
    else if (kept) this.index.add(filter, replica);
    else this.index.delete(filter, replica);
    return kept;
  }

  #write({ key, header, owner }: Replica, filter: string, interest: Interest | undefined): void {
    const { store } = this.context;
    if (interest === undefined) store.write(SQL[header.kind].delete, key, filter);
    else store.write(SQL[header.kind].replace, key, filter, owner, qosOf(interest), holdOf(interest));
  }

  #delete(key: string, table: string): void {
    this.context.store.write('DELETE FROM records WHERE record = ?', key);
    this.context.store.write(`DELETE FROM ${table} WHERE record = ?`, key);
  }

  readonly #save = (): void => {
    const { store } = this.context;
    for (const [replica, { key, version, checksum, header, forgotten, leftAtS, whole }] of this.#unsaved) {
      const row = [key, version, checksum, JSON.stringify(header), Number(forgotten), leftAtS];
      store.write('REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)', ...row);
      const stored = (): void => {
        if (whole && !forgotten) replica.storedVersion = version;
        this.listener.stored(replica);
      };
      store.whenSynced(() => this.listener.whenHeeded(stored));
    }
    this.#unsaved.clear();
  };
}

function statementsOn(table: string): { replace: string; delete: string } {
  return {
    replace: `REPLACE INTO ${table} VALUES (?, ?, ?, ?, ?)`,
    delete: `DELETE FROM ${table} WHERE record = ? AND filter = ?`,
  };
}
