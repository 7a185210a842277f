import type { Context } from '../../context.ts';
import { branches, type Itinerary } from '../paths/itinerary.ts';
import { type Cargo, MAX_DETOURS, type Navigator } from '../paths/navigator.ts';
import type { Directory } from '../tree/directory.ts';
import type { Peers } from '../tree/peers.ts';
import { type Departure, Departures, keyOf, SAME_ASK_MS } from './departures.ts';
import type { Acknowledge, Notice, Relayed } from './notices.ts';
import { delivers, PASSING_THROUGH, type Parcel, type Run, SCATTERED_MS, type Stop } from './parcel.ts';

/** It has no itinerary yet, or follows another cluster's, or had one that leads through a link that is not there. */
type Stage = 'new' | 'passing' | 'recalled';

/** A receiver, and its part of a parcel. */
export type Branch = [cluster: string, part: Parcel];
export const NO_BRANCHES: readonly Branch[] = [];

/** The representative's way out to other clusters. It holds nothing that matters, and may die at any time. */
export class Gateway {
  readonly #departures: Departures;
  readonly #acknowledgements = new Map<string, Acknowledge>();
  readonly #askedAtMs = new Map<string, number>();
  /** The way that QoS 0 last took to each cluster, and when any of those last changed. */
  readonly #paths = new Map<string, string>();
  #lastItinerary: Itinerary | undefined;
  #divertedAtMs = Number.NEGATIVE_INFINITY;
  #revision = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly navigator: Navigator,
    peers: Peers,
  ) {
    this.#departures = new Departures(context, peers);
  }

  /** From this cluster. */
  send(parcel: Parcel): readonly Branch[] {
    return parcel.runs.length > 0 ? this.#begin(parcel, 'new') : NO_BRANCHES;
  }

  /** What is left of a parcel that another cluster has sent here. */
  relay(parcel: Parcel): readonly Branch[] {
    return parcel.runs.length > 0 ? this.#begin(parcel, 'passing') : NO_BRANCHES;
  }

  relayNotice(relayed: Relayed): void {
    this.#begin(relayed, 'passing');
  }

  /** The members' acknowledgements and requests are merged on the way. */
  notify(notice: Notice): void {
    if (notice.type === 'acknowledge') {
      this.#merge(notice);
      return;
    }
    if (notice.type === 'ask') {
      const key = `${notice.stream} ${notice.after}`;
      if (this.#askedAtMs.has(key)) return;
      this.#askedAtMs.set(key, this.context.wheel.nowMs);
    }
    this.#tell(notice);
  }

  linkUp(cluster: string): void {
    this.#departures.linkUp(cluster);
  }

  tick(): void {
    this.#recall();
    this.#departures.tick();
    for (const acknowledgement of this.#acknowledgements.values()) this.#tell(acknowledgement);
    this.#acknowledgements.clear();
    for (const [key, atMs] of this.#askedAtMs)
      if (this.context.wheel.nowMs - atMs >= SAME_ASK_MS) this.#askedAtMs.delete(key);
  }

  #merge(notice: Acknowledge): void {
    const merged = this.#acknowledgements.get(notice.origin) ?? { ...notice, cursors: [] };
    this.#acknowledgements.set(notice.origin, merged);
    for (const { stream, cursor, brokers } of notice.cursors) {
      const same = merged.cursors.find((entry) => entry.stream === stream && entry.cursor === cursor);
      if (same) same.brokers = [...new Set([...same.brokers, ...brokers])];
      else merged.cursors.push({ stream, cursor, brokers });
    }
  }

  #tell(notice: Notice): void {
    if (!this.directory.reachable(notice.to)) return;
    this.#begin({ type: 'relayed', notice, path: [], detoursLeft: MAX_DETOURS }, 'new');
  }

  #begin<Load extends Parcel | Relayed>(load: Load, stage: Stage): [string, Load][] {
    this.#recall();
    const departure = { load, passing: stage === 'passing', sinceMs: this.context.wheel.nowMs };
    return this.#dispatch(departure, stage) as [string, Load][];
  }

  /** What waits for a link that has turned out not to be had goes another way, and before anything newer. */
  #recall(): void {
    if (this.#revision === this.navigator.revision) return;
    this.#revision = this.navigator.revision;
    const recalled = this.#departures.recall((cluster) => !this.navigator.canSendTo(cluster));
    for (const departure of recalled) this.#dispatch(departure, 'recalled');
  }

  #dispatch(departure: Departure, stage: Stage): [string, Parcel | Relayed][] {
    const { load } = departure;
    const parts = 'runs' in load ? this.#split(load, stage) : this.#direct(load, stage);
    for (const [cluster, part] of parts) {
      if (part.detoursLeft >= 0) this.#departures.add(cluster, { ...departure, load: part });
      else this.#departures.drop(part);
    }
    return parts;
  }

  /** Gives each receiver its branches of the parcel's fan-out trees. */
  #split(parcel: Parcel, stage: Stage): Branch[] {
    const { fanOut, detoursLeft } = parcel;
    const key = keyOf(parcel);
    const byReceiver = new Map<string, Run[]>();
    let diverted = false;
    for (const run of parcel.runs) {
      const wanted = run.stops.filter(delivers);
      const cargo = { destinations: wanted.map(({ cluster }) => cluster), fanOut, detoursLeft, key };
      const itinerary = this.#itinerary(cargo, stage, () => branches(run.stops).map(receiverOf));
      if (itinerary && !parcel.reliable) this.#notePaths(itinerary, stage);
      diverted ||= itinerary !== undefined && stage === 'passing';
      for (const stops of branches(itinerary ? arrange(wanted, itinerary) : run.stops)) {
        const runs = byReceiver.get(receiverOf(stops)) ?? [];
        runs.push({ ...run, stops });
        byReceiver.set(receiverOf(stops), runs);
      }
    }
    const scattered = parcel.scattered || this.context.wheel.nowMs - this.#divertedAtMs < SCATTERED_MS;
    const rest = { ...parcel, scattered, detoursLeft: detoursLeft - Number(diverted) };
    return [...byReceiver].map(([cluster, runs]) => [cluster, { ...rest, runs }]);
  }

  #direct(relayed: Relayed, stage: Stage): [string, Relayed][] {
    const { notice, detoursLeft } = relayed;
    const cargo = { destinations: [notice.to], fanOut: 1, detoursLeft, key: notice.origin };
    const itinerary = this.#itinerary(cargo, stage, () => relayed.path.slice(0, 1));
    const [receiver, ...path] = itinerary?.paths.get(notice.to) ?? relayed.path;
    const spent = Number(itinerary !== undefined && stage === 'passing');
    return receiver === undefined ? [] : [[receiver, { ...relayed, path, detoursLeft: detoursLeft - spent }]];
  }

  /** Undefined if it may go on as it is. */
  #itinerary(cargo: Cargo, stage: Stage, receivers: () => string[]): Itinerary | undefined {
    if (stage === 'passing' && this.navigator.approves(receivers(), cargo)) return undefined;
    if (stage === 'new') this.navigator.court(cargo);
    return this.navigator.plan(cargo);
  }

  /** A receiver skips a gap in QoS 0 at once, unless it is told that earlier messages went another way. */
  #notePaths(itinerary: Itinerary, stage: Stage): void {
    const { nowMs } = this.context.wheel;
    if (stage === 'passing') this.#divertedAtMs = nowMs;
    if (itinerary === this.#lastItinerary) return;
    this.#lastItinerary = itinerary;
    for (const [cluster, steps] of itinerary.paths) {
      const path = steps.join(' ');
      if (path !== (this.#paths.get(cluster) ?? path)) this.#divertedAtMs = nowMs;
      this.#paths.set(cluster, path);
    }
  }
}

function receiverOf([first]: Stop[]): string {
  return (first as Stop).cluster;
}

function arrange(wanted: Stop[], { legs }: Itinerary): Stop[] {
  const stops = new Map(wanted.map((stop) => [stop.cluster, stop]));
  return legs.map((leg) => ({ ...(stops.get(leg.cluster) ?? PASSING_THROUGH), ...leg }));
}
