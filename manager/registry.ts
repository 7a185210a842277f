import type { Database } from 'better-sqlite3';
import { bySeniority, type Report } from '../wire/manager-protocol.ts';

export const MIGRATIONS = [
  `CREATE TABLE clusters (
     cluster        TEXT PRIMARY KEY,
     representative TEXT NOT NULL,
     address        TEXT NOT NULL,
     parent         TEXT,
     rank           INTEGER NOT NULL,
     root           INTEGER NOT NULL DEFAULT 0
   ) STRICT`,
];

export interface Registration {
  cluster: string;
  representative: string;
  address: string;
  parent: string | null;
  rank: number;
}

/** The clusters that the manager knows. All of it can be learned again from the representatives. */
export class Registry {
  readonly #clusters = new Map<string, Registration>();
  #root: string | undefined;

  constructor(
    private readonly database: Database,
    private readonly failed: (error: unknown) => void,
  ) {
    const rows = database.prepare<[], Registration & { root: number }>('SELECT * FROM clusters').all();
    for (const { root, ...registration } of rows) {
      this.#clusters.set(registration.cluster, registration);
      if (root) this.#root = registration.cluster;
    }
  }

  get all(): Registration[] {
    return [...this.#clusters.values()].sort(bySeniority);
  }

  get root(): Registration | undefined {
    return this.#root === undefined ? undefined : this.#clusters.get(this.#root);
  }

  get(cluster: string): Registration | undefined {
    return this.#clusters.get(cluster);
  }

  /** A first rank is the time of day, so that a manager that lost its disk still ranks newcomers last. */
  record({ cluster, representative, addresses, parent, rank }: Report, wallMs: number): void {
    const address = addresses[0] as string;
    const known = Math.min(rank ?? Number.POSITIVE_INFINITY, this.get(cluster)?.rank ?? Number.POSITIVE_INFINITY);
    const next = Math.max(Math.floor(wallMs), (this.all.at(-1)?.rank ?? 0) + 1);
    this.#save({ cluster, representative, address, parent, rank: Number.isFinite(known) ? known : next });
  }

  /** Frees a lost cluster's name. If it was the root, the cluster that reported it outranks all others from now on. */
  remove(lost: string, reporter: string): void {
    const heir = lost === this.#root ? this.get(reporter) : undefined;
    if (heir) this.#save({ ...heir, parent: null, rank: (this.all[0]?.rank ?? 0) - 1 });
    this.#clusters.delete(lost);
    this.#write('DELETE FROM clusters WHERE cluster = ?', lost);
  }

  markRoot(cluster: string): void {
    this.#root = cluster;
    this.#write('UPDATE clusters SET root = (cluster = ?)', cluster);
  }

  #save(registration: Registration): void {
    this.#clusters.set(registration.cluster, registration);
    this.#write('REPLACE INTO clusters VALUES (:cluster, :representative, :address, :parent, :rank, :root)', {
      ...registration,
      root: Number(registration.cluster === this.#root),
    });
  }

  #write(sql: string, parameters: unknown): void {
    try {
      this.database.prepare(sql).run(parameters);
    } catch (error) {
      this.failed(error);
    }
  }
}
