import type { Context } from '../../context.ts';
import type { Interest } from '../../interest.ts';
import { type FilterList, Interests, reweigh } from './interests.ts';
import type { Change, Header, Replica } from './record.ts';
import type { Replicas } from './replicas.ts';

/** A retired record that turns up after it has dropped off the list is simply retired again. */
const MAX_RETIRED = 8;
/** Two authors who each take the other for dead answer each other no faster than this. */
export const REBUTTAL_MS = 1000;

/** Writes one record. It gathers a turn's changes, and gives them one version. */
export class Author<H extends Header> {
  /** All the filters, until there is a version. A broker that restarts may have millions by then. */
  #draft: Interests | undefined = new Interests();
  readonly #pending = new Map<string, Interest | undefined>();
  #retires: Header['retires'] = [];
  #headerText = '';
  #rebuttedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
    readonly key: string,
  ) {
    replicas.authored.add(key);
  }

  get replica(): Replica<H> | undefined {
    return this.replicas.get(this.key) as Replica<H> | undefined;
  }

  get version(): number {
    return this.replica?.version ?? 0;
  }

  /** The interest as it will be after the next change. */
  get(filter: string): Interest | undefined {
    if (this.#draft) return this.#draft.get(filter);
    return this.#pending.has(filter) ? this.#pending.get(filter) : this.replica?.filters.get(filter);
  }

  set(filter: string, interest: Interest | undefined): void {
    if (this.#draft) this.#draft.put(filter, interest);
    else if (interest === this.replica?.filters.get(filter)) this.#pending.delete(filter);
    else this.#pending.set(filter, interest);
  }

  /** The next change ends these records, so it must hold all of their interest that still counts. */
  retire(replicas: Replica[]): void {
    if (replicas.length === 0) return;
    const retires = new Map<string, number>();
    const inherited = replicas.flatMap(({ header }) => header.retires);
    for (const [key, version] of [
      ...inherited,
      ...this.#retires,
      ...replicas.map((r) => [r.key, r.version] as const),
    ]) {
      const highest = Math.max(version, retires.get(key) ?? 0);
      retires.delete(key);
      if (key !== this.key) retires.set(key, highest);
    }
    this.#retires = [...retires].slice(-MAX_RETIRED);
  }

  /** Applies what has changed, if anything, and gives what to tell the others. */
  commit(fields: Omit<H, 'retires'>): Change | undefined {
    const { version: base } = this;
    const header = { ...fields, retires: this.#retires } as H;
    const headerText = JSON.stringify(header);
    const newHeader = headerText !== this.#headerText;
    // Those who took this record for ended have dropped it, and need all of it again.
    const retired = this.replicas.isRetired(this.key, base) || this.replicas.disowned.get(this.key) === base;
    if (retired && this.context.wheel.nowMs - this.#rebuttedAtMs < REBUTTAL_MS) return undefined;
    if (!retired && !newHeader && this.#pending.size === 0) return undefined;

    const change: Change = { type: 'change', key: this.key, base, version: base + 1, ...this.#changedFilters() };
    if (newHeader) change.header = header;
    const draft = this.#draft;
    this.#draft = undefined;
    this.#pending.clear();
    this.#headerText = headerText;
    this.replicas.apply(change, draft);
    if (!retired) return change;
    this.#rebuttedAtMs = this.context.wheel.nowMs;
    return this.replicas.whole(this.replica as Replica);
  }

  /** The record stays as it is, like that of any author who is away. */
  resign(): void {
    this.replicas.authored.delete(this.key);
    this.replicas.disowned.delete(this.key);
    if (this.replica && this.replicas.isRetired(this.key, this.version)) this.replicas.remove(this.replica);
  }

  #changedFilters(): FilterList & { checksum: number } {
    if (this.#draft) return { ...this.#draft.list, checksum: this.#draft.checksum };
    const { replica } = this;
    let checksum = replica?.checksum ?? 0;
    for (const [filter, interest] of this.#pending) {
      checksum = reweigh(checksum, filter, replica?.filters.get(filter), interest);
    }
    const interests = Array.from(this.#pending.values(), (interest) => interest ?? null);
    return { filters: [...this.#pending.keys()], interests, checksum };
  }
}
