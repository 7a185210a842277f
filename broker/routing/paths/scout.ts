import { ignore } from '../../../wire/ignore.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import type { ClusterHeader } from '../tables/record.ts';
import { Caller } from '../tree/caller.ts';
import type { Directory } from '../tree/directory.ts';
import type { Peers } from '../tree/peers.ts';
import type { Atlas } from './atlas.ts';

/** A cluster that takes no call in this long, beyond the round trips, is missed. */
const PATIENCE_MS = 1000;
const LONGEST_PAUSE_MS = 16_000;
/** Longer than it takes a dead cluster to drop off the tree. One that is missed for so long is behind a firewall. */
const LASTING_MS = 15_000;

/** Knocks at one cluster, ever more seldom, until it answers. */
interface Trial {
  caller: Caller;
  missed: boolean;
  lasting: boolean;
  /** Whom it is for, and since when. */
  tenure: string | undefined;
  sinceMs: number;
  dueAtMs: number;
}

/** A cluster's last answer to a knock. */
interface Answered {
  tenure: string | undefined;
  atMs: number;
  roundTripMs: number;
}

/**
 * Finds out which clusters this one cannot dial. Each open cluster is knocked at by one other, so most firewalls are
 * known before any message meets them. The rest show when a link is wanted in vain.
 */
export class Scout {
  readonly #trials = new Map<string, Trial>();
  readonly #answered = new Map<string, Answered>();
  #lastAtlas: Atlas | undefined;
  #servingCount = 0;

  constructor(
    private readonly context: Context,
    private readonly dialer: Dialer,
    private readonly directory: Directory,
    private readonly peers: Peers,
    private readonly changed: () => void,
  ) {}

  /** For the cluster's record. */
  get findings(): Pick<ClusterHeader, 'missed' | 'links'> {
    const { atlas } = this.directory;
    const unusual = (cluster: string): boolean =>
      this.directory.reachable(cluster) && !atlas.bothOpen(this.context.self.cluster, cluster);
    return {
      missed: [...this.#trials].flatMap(([cluster, { missed }]) => (missed ? [cluster] : [])).sort(),
      links: this.peers.all
        .filter(this.peers.serves)
        .map(({ cluster }) => cluster)
        .filter(unusual)
        .sort(),
    };
  }

  /** Takes over what an earlier representative found. */
  inherit(missed: string[]): void {
    for (const cluster of missed) Object.assign(this.#trial(cluster), { missed: true, lasting: true });
  }

  tick(): void {
    const { self, wheel } = this.context;
    const { atlas } = this.directory;
    const peers = this.peers.all;
    const usualMs = Math.max(0, ...peers.map(({ link }) => link?.roundTripMs ?? 0));
    const patienceMs = (cluster: string): number =>
      PATIENCE_MS + 4 * Math.max(usualMs, this.#answered.get(cluster)?.roundTripMs ?? 0);
    if (atlas !== this.#lastAtlas) {
      this.#lastAtlas = atlas;
      for (const cluster of wards(atlas, self.cluster)) {
        if (this.#answered.get(cluster)?.tenure !== this.directory.current(cluster)?.key) this.#trial(cluster);
      }
    }
    for (const { cluster, wantedMs } of peers) {
      if (wantedMs <= patienceMs(cluster) || !atlas.bothOpen(self.cluster, cluster)) continue;
      const unheardMs = wheel.nowMs - (this.#answered.get(cluster)?.atMs ?? Number.NEGATIVE_INFINITY);
      if (unheardMs > wantedMs) this.#miss(cluster, this.#trial(cluster));
      // It has answered meanwhile, so the link may be lacking for another reason.
      else if (unheardMs > PATIENCE_MS) this.#trial(cluster);
    }
    for (const [cluster, trial] of this.#trials) this.#pursue(cluster, trial, patienceMs(cluster));
    const { length } = peers.filter(this.peers.serves);
    if (length !== this.#servingCount) this.changed();
    this.#servingCount = length;
  }

  stop(): void {
    for (const { caller } of this.#trials.values()) caller.cancel();
  }

  #pursue(cluster: string, trial: Trial, patienceMs: number): void {
    const { nowMs } = this.context.wheel;
    const record = this.directory.current(cluster);
    if (!this.directory.reachable(cluster)) {
      trial.tenure = undefined;
      if (!trial.lasting || !record || record.forgotten) this.#end(cluster);
      return;
    }
    if (trial.tenure !== record?.key) Object.assign(trial, { tenure: record?.key, sinceMs: nowMs, dueAtMs: nowMs });
    const ageMs = nowMs - trial.sinceMs;
    if (ageMs > patienceMs) this.#miss(cluster, trial);
    trial.lasting ||= trial.missed && ageMs > LASTING_MS;
    if (nowMs < trial.dueAtMs) return;
    trial.dueAtMs = nowMs + Math.min(Math.max(PATIENCE_MS, ageMs / 2), LONGEST_PAUSE_MS);
    trial.caller.dial(this.directory.addressesOf(cluster));
  }

  #miss(cluster: string, trial: Trial): void {
    if (trial.missed) return;
    trial.missed = true;
    this.context.logger.info(
      `cluster ${cluster} takes no call from here; its traffic goes by the links that there are`,
    );
    this.changed();
  }

  #trial(cluster: string): Trial {
    const known = this.#trials.get(cluster);
    if (known) return known;
    const caller = new Caller(this.context.clock, this.dialer, {
      opening: () => ({ type: 'knock', to: cluster }),
      answered: (link, { type }) => {
        link.destroy('it has answered');
        if (type !== 'present') return;
        if (trial.missed) this.context.logger.info(`cluster ${cluster} takes calls from here again`);
        this.#answered.set(cluster, {
          tenure: trial.tenure,
          atMs: this.context.wheel.nowMs,
          roundTripMs: link.roundTripMs,
        });
        this.#end(cluster);
      },
      failed: ignore,
    });
    const trial: Trial = { caller, missed: false, lasting: false, tenure: undefined, sinceMs: 0, dueAtMs: 0 };
    this.#trials.set(cluster, trial);
    return trial;
  }

  #end(cluster: string): void {
    const { caller, missed } = this.#trials.get(cluster) as Trial;
    caller.cancel();
    this.#trials.delete(cluster);
    if (missed) this.changed();
  }
}

/** Each open cluster is the ward of the last open one before it, by name and in a ring, that is not its neighbour. */
function wards(atlas: Atlas, own: string): string[] {
  const open = atlas.clusters.filter((cluster) => atlas.isOpen(cluster));
  const place = open.indexOf(own);
  const ring = place < 0 ? [] : [...open.slice(place + 1), ...open.slice(0, place)];
  return ring.filter(
    (ward, index) =>
      !atlas.adjacent(own, ward) && ring.every((nearer, at) => at >= index || atlas.adjacent(nearer, ward)),
  );
}
