import { isTopic } from '../../../topics/filters.ts';
import { oncePerTurn } from '../../../wire/clock.ts';
import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { entryBytes } from '../../ledger/entries.ts';
import type { Entry, Vector } from '../../ledger/entry.ts';

const MAX_REMEMBERED_PULLS = 50_000;
/** A smaller pull is cheap to repeat. Clients that come and go under ever-new filters make a great many of those. */
const REMEMBERED_FROM_BYTES = 4096;
const LOOK_MS = 200;
const SLICE_FILTERS = 4096;

interface RefresherListener {
  pulled(entries: Entry[]): void;
  /** The filters of all subscriptions that take retained messages. */
  standingFilters(): Iterator<string>;
}

/** Decides what to pull from whom: new filters from every keeper, and all filters from one that has returned. */
export class Refresher {
  #asked = new Map<string, (() => void)[]>();
  #keepers = new Map<string, string>();
  /** By cluster and wildcard filter, where the last pull ended. The next then costs only what has changed. */
  readonly #cuts = new Map<string, Vector>();
  readonly #pullSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly listener: RefresherListener,
  ) {
    this.#pullSoon = oncePerTurn(context.clock, () => this.#pullAsked());
  }

  /** Every reachable broker knows the filter. */
  refresh(filter: string, done: () => void): void {
    const waiting = this.#asked.get(filter) ?? [];
    waiting.push(done);
    this.#asked.set(filter, waiting);
    this.#pullSoon();
  }

  tick(): void {
    if (!this.routing.ready || !this.context.wheel.strikes(LOOK_MS)) return;
    const before = this.#keepers;
    this.#keepers = this.routing.keepers.eras();
    const returned = [...this.#keepers].filter(([cluster, era]) => before.get(cluster) !== era);
    if (returned.length === 0) return;
    this.routing.whenKnown((confirmed) => {
      for (const [cluster] of returned) {
        if (!confirmed) this.#keepers.delete(cluster);
        this.#pullStanding(cluster, this.listener.standingFilters());
      }
    });
  }

  /** A slice at a time: a long turn could lose this broker its cluster, and each return would cause another. */
  #pullStanding(cluster: string, standing: Iterator<string>): void {
    const filters: string[] = [];
    for (let next = standing.next(); !next.done; next = standing.next()) {
      if (filters.push(next.value) === SLICE_FILTERS) break;
    }
    this.#pull(cluster, filters, (answered) => {
      if (answered && filters.length === SLICE_FILTERS)
        this.context.clock.defer(() => this.#pullStanding(cluster, standing));
    });
  }

  #pullAsked(): void {
    const asked = this.#asked;
    this.#asked = new Map();
    const clusters = [...this.routing.keepers.eras().keys()];
    let left = clusters.length + 1;
    const answered = (): void => {
      if (--left === 0) for (const done of [...asked.values()].flat()) done();
    };
    for (const cluster of clusters) this.#pull(cluster, [...asked.keys()], answered);
    answered();
  }

  #pull(cluster: string, filters: string[], done: (answered: boolean) => void): void {
    if (filters.length === 0) return;
    const wants = filters.map((filter) =>
      isTopic(filter) ? { filter } : { filter, since: this.#cuts.get(`${cluster} ${filter}`) },
    );
    let bytes = 0;
    const take = (entries: Entry[]): void => {
      for (const entry of entries) bytes += entryBytes(entry);
      this.listener.pulled(entries);
    };
    this.routing.keepers.pull(cluster, wants, take, (cut) => {
      if (this.#cuts.size > MAX_REMEMBERED_PULLS) this.#cuts.clear();
      if (!cut) this.#keepers.delete(cluster);
      for (const { filter, since } of wants) {
        const worthwhile = since !== undefined || bytes >= REMEMBERED_FROM_BYTES;
        if (cut && worthwhile && !isTopic(filter)) this.#cuts.set(`${cluster} ${filter}`, cut);
      }
      done(cut !== undefined);
    });
  }
}
