import type { Database } from 'better-sqlite3';
import type { Clock } from '../wire/clock.ts';
import { decodeControl } from '../wire/link/frames.ts';
import { Link, type LinkListener } from '../wire/link/link.ts';
import { type FromManager, type Outcome, type Query, type Report, toManager } from '../wire/manager-protocol.ts';
import type { Stream } from '../wire/net/network.ts';
import { explainDatabaseError } from '../wire/program/database.ts';
import type { Logger } from '../wire/program/logger.ts';
import { RateLimitedLog } from '../wire/program/rate-limited-log.ts';
import { introductions } from './introductions.ts';
import { Queries } from './queries.ts';
import { Registry } from './registry.ts';

export interface ManagerStatus {
  root: string | null;
  clusters: { name: string; representative: string; address: string; parent: string | null; connected: boolean }[];
}

interface Caller {
  link: Link;
  report?: Report;
  /** The placement that it was last sent. */
  told?: string;
}

/** Registers clusters and tells each where the root is. A name's holder is alive for as long as its link is. */
export class Manager {
  readonly #registry: Registry;
  readonly #callers = new Set<Caller>();
  readonly #registered = new Map<string, Caller>();
  readonly #warnings: RateLimitedLog;
  readonly #queries: Queries;
  #running = true;

  constructor(
    private readonly clock: Clock,
    database: Database,
    private readonly logger: Logger,
  ) {
    this.#warnings = new RateLimitedLog(clock, logger);
    this.#queries = new Queries(clock);
    this.#registry = new Registry(database, (error) =>
      this.#warnings.warn('disk', (explainDatabaseError(error, database.name) as Error).message),
    );
  }

  accept(stream: Stream): void {
    const listener: LinkListener = {
      frame: (frame) => {
        const message = decodeControl(toManager, frame);
        if (message.type === 'report') this.#report(caller, message);
        else if (message.type === 'lost') this.#lost(caller, message.cluster);
        else if (message.type === 'outcome') this.#queries.answered(caller.link, message);
        else this.#introduce(caller, message.round);
      },
      closed: () => {
        this.#callers.delete(caller);
        this.#queries.closed(caller.link);
        const cluster = this.#heldBy(caller);
        if (cluster === undefined) return;
        this.#registered.delete(cluster);
        if (this.#running) this.#place();
      },
    };
    const caller: Caller = { link: new Link(this.clock, stream, listener, 'answering') };
    this.#callers.add(caller);
  }

  status(): ManagerStatus {
    return {
      root: this.#registry.root?.cluster ?? null,
      clusters: this.#registry.all.map(({ cluster, representative, address, parent }) => ({
        name: cluster,
        representative,
        address,
        parent,
        connected: this.#registered.has(cluster),
      })),
    };
  }

  /** Asks the representative of that cluster, or else of the root or any other. Undefined if none is connected. */
  async ask(question: Pick<Query, 'page' | 'visitor'>, via?: string | null): Promise<Outcome | undefined> {
    const clusters = new Set([via, this.#registry.root?.cluster, ...this.#registered.keys()]);
    for (const cluster of clusters) {
      const link = cluster ? this.#registered.get(cluster)?.link : undefined;
      const outcome = link && (await this.#queries.ask(link, question));
      if (outcome) return outcome;
    }
    return undefined;
  }

  stop(): void {
    this.#running = false;
    for (const { link } of this.#callers) link.destroy('the manager is stopping');
  }

  #heldBy(caller: Caller): string | undefined {
    const cluster = caller.report?.cluster;
    return cluster !== undefined && this.#registered.get(cluster) === caller ? cluster : undefined;
  }

  #report(caller: Caller, report: Report): void {
    caller.report = report;
    const holder = this.#registered.get(report.cluster);
    if (holder && holder !== caller) {
      this.#contest(holder, caller);
      return;
    }
    if (!holder) this.logger.info(`cluster ${report.cluster} is represented by ${report.representative}`);
    this.#registered.set(report.cluster, caller);
    this.#registry.record(report, this.clock.wallMs());
    this.#place();
  }

  #contest(holder: Caller, claimant: Caller): void {
    const held = holder.report as Report;
    const claim = claimant.report as Report;
    const [address, claimedAt] = [held.addresses[0] as string, claim.addresses[0]];
    holder.link.probe((alive) => {
      if (!claimant.link.open) return;
      if (!alive) {
        this.#report(claimant, claimant.report as Report);
        return;
      }
      this.#warnings.warn(
        `taken ${claim.cluster}`,
        `refusing ${claim.representative} at ${claimedAt}: the cluster name ${claim.cluster} is taken by ` +
          `${held.representative} at ${address}; give each site its own --cluster`,
      );
      claimant.link.sendControl({
        type: 'taken',
        representative: held.representative,
        address,
      } satisfies FromManager);
      claimant.link.close();
    });
    // The same broker at the same address has dialled again, so its old link is dead.
    if (held.identity === claim.identity && address === claimedAt) holder.link.destroy('it dialled again');
  }

  #lost(caller: Caller, cluster: string): void {
    const reporter = this.#heldBy(caller);
    if (reporter === undefined || this.#registered.has(cluster) || !this.#registry.get(cluster)) return;
    this.logger.warn(`cluster ${cluster} is lost, says ${reporter}`);
    this.#registry.remove(cluster, reporter);
    this.#place();
  }

  /** The stranded cluster calls some others, and in the next round they call it, since either may be behind a NAT. */
  #introduce(caller: Caller, round: number): void {
    if (this.#heldBy(caller) === undefined) return;
    const stranded = caller.report as Report;
    const registered = [...this.#registered.values()].map(({ report }) => report as Report);
    const others = introductions(stranded, registered, Math.floor(round / 2));
    const tell = (link: Link | undefined, reports: Report[]): void => {
      const leads = reports.map(({ cluster, addresses }) => ({ cluster, addresses }));
      link?.sendControl({ type: 'leads', leads } satisfies FromManager);
    };
    if (round % 2 === 0) tell(caller.link, others);
    else for (const { cluster } of others) tell(this.#registered.get(cluster)?.link, [stranded]);
  }

  /** The root is the most senior live cluster that has no parent, unless a senior root is merely between links. */
  #place(): void {
    const marked = this.#registry.root;
    const reportOf = (cluster: string): Report | undefined => this.#registered.get(cluster)?.report;
    const roots = this.#registry.all.filter(({ cluster, parent }) => parent === null && reportOf(cluster));
    const live = roots.find(({ cluster }) => !reportOf(cluster)?.leaf) ?? roots[0];
    const awaited = this.#registry.all.some(
      ({ cluster, parent }) => parent === marked?.cluster && this.#registered.has(cluster),
    );
    const root = marked?.parent === null && !this.#registered.has(marked.cluster) && awaited ? marked : live;
    if (root && root.cluster !== marked?.cluster) {
      this.logger.info(`cluster ${root.cluster} is the root`);
      this.#registry.markRoot(root.cluster);
    }
    for (const [cluster, caller] of this.#registered) {
      const placement: FromManager = {
        type: 'placement',
        rank: this.#registry.get(cluster)?.rank as number,
        root: root ? { cluster: root.cluster, addresses: reportOf(root.cluster)?.addresses ?? [root.address] } : null,
      };
      const text = JSON.stringify(placement);
      if (text !== caller.told) caller.link.sendControl(placement);
      caller.told = text;
    }
  }
}
