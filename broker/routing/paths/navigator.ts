import { crc32 } from 'node:zlib';
import { fits } from '../../../wire/patterns.ts';
import type { Context } from '../../context.ts';
import type { Directory } from '../tree/directory.ts';
import type { Peers } from '../tree/peers.ts';
import { type Ground, Itinerary } from './itinerary.ts';
import { RouteRules } from './route-rules.ts';

/** The hop limit. What follows its itinerary cannot loop, so it counts the times that a relay makes a new one. */
export const MAX_DETOURS = 12;
/** Rules may send it round in a circle. With so many detours left it goes by the links alone, and so arrives. */
const SPARE_DETOURS = 4;
const MAX_CACHED = 4096;
const COURTING_MS = 60_000;
const STANDING_COURTING_MS = 4000;
const REVIEW_MS = 1000;
/** A rule is not blamed for the moment in which a relay fails, or the network forms. */
const COMPLAINT_MS = 10_000;
const LOOP_SHOWN_MS = 60_000;

/** What is to be sent. Cargoes with different `key`s take turns among a rule's relays. */
export interface Cargo {
  destinations: readonly string[];
  fanOut: number;
  detoursLeft: number;
  key: string;
}

/** What holds until the `revision` rises. */
interface View {
  revision: number;
  rules: RouteRules;
  /** After so many turns, each rule's relays have all had as many. */
  turns: number;
  itineraries: Map<string, Itinerary>;
}

/** Finds the way for all that leaves the cluster, and keeps the links that would make it shorter. */
export class Navigator {
  problems: string[] = [];
  #linkChanges = 0;
  #view: View | undefined;
  #complainedSinceMs = new Map<string, number>();
  #loop: { cluster: string; atMs: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly peers: Peers,
  ) {}

  /** Rises whenever an itinerary may come out differently. */
  get revision(): number {
    return this.directory.revision + this.#linkChanges;
  }

  linkChanged(): void {
    this.#linkChanges++;
  }

  /** There is a link, or there is no reason to doubt that a dial would make one. */
  canSendTo(cluster: string): boolean {
    return (
      this.peers.linkTo(cluster) !== undefined || this.directory.atlas.bothOpen(this.context.self.cluster, cluster)
    );
  }

  /** Whether a relay may go on with somebody else's itinerary. */
  approves(receivers: string[], { destinations, detoursLeft }: Cargo): boolean {
    const { relays } = this.#current.rules;
    const ruled = relays.size > 0 ? destinations.find((cluster) => relays.has(cluster)) : undefined;
    if (ruled !== undefined && detoursLeft > SPARE_DETOURS + 1) return false;
    if (ruled !== undefined) this.#loop = { cluster: ruled, atMs: this.context.wheel.nowMs };
    return receivers.every((cluster) => this.canSendTo(cluster));
  }

  plan({ destinations, fanOut, detoursLeft, key }: Cargo): Itinerary {
    const { rules, turns, itineraries } = this.#current;
    const turn = detoursLeft <= SPARE_DETOURS ? undefined : turns > 1 ? crc32(key) % turns : 0;
    const name = `${fanOut} ${turn} ${destinations.join(' ')}`;
    const known = itineraries.get(name);
    if (known) return known;
    const relayFor = (cluster: string): string | undefined => {
      const relays = rules.relays.get(cluster);
      return relays && turn !== undefined ? relays[turn % relays.length] : undefined;
    };
    const itinerary = new Itinerary({ ...this.#ground, relayFor }, destinations, fanOut);
    if (itineraries.size >= MAX_CACHED) itineraries.clear();
    itineraries.set(name, itinerary);
    return itinerary;
  }

  /** A site that takes no calls can often make them, and a link of its own spares the relays. */
  court({ destinations, fanOut }: Cargo): void {
    for (const cluster of destinations.slice(0, fanOut)) {
      if (!this.canSendTo(cluster) && !this.#current.rules.relays.has(cluster))
        this.peers.get(cluster).court(COURTING_MS);
    }
  }

  /** The clusters that are not sent to directly, and the relays that lead there. */
  get detours(): Record<string, string[]> {
    const others = this.directory.atlas.clusters.filter((cluster) => cluster !== this.context.self.cluster);
    const entries = others.map((cluster) => {
      const { paths } = this.plan({ destinations: [cluster], fanOut: 1, detoursLeft: MAX_DETOURS, key: '' });
      return [
        cluster,
        this.#current.rules.relays.get(cluster) ?? (paths.get(cluster) as string[]).slice(0, -1),
      ] as const;
    });
    return Object.fromEntries(entries.filter(([, relays]) => relays.length > 0));
  }

  tick(): void {
    if (!this.context.wheel.strikes(REVIEW_MS)) return;
    this.#keepStandingLinks();
    this.#review();
  }

  get #ground(): Ground {
    const { atlas } = this.directory;
    const { cluster: own } = this.context.self;
    const joined = (sender: string, receiver: string): boolean =>
      sender === own ? this.canSendTo(receiver) : atlas.linked(sender, receiver);
    return { atlas, own, joined };
  }

  get #current(): View {
    const { revision } = this;
    if (this.#view?.revision === revision) return this.#view;
    const rules = new RouteRules(this.directory.policy.routes, this.#ground);
    const counts = new Set([...rules.relays.values()].map(({ length }) => length));
    const turns = [...counts].reduce((product, count) => (product % count === 0 ? product : product * count), 1);
    this.#view = { revision, rules, turns, itineraries: new Map() };
    return this.#view;
  }

  /** Both ends of anybody's rule keep a link, since it may be that only one of them can dial. */
  #keepStandingLinks(): void {
    const { atlas } = this.directory;
    const { cluster: own } = this.context.self;
    const patterns = atlas.headers
      .flatMap(({ routes }) => routes)
      .flatMap(({ to, via }) => (fits(via, own) ? [to] : fits(to, own) ? [via] : []));
    for (const pattern of new Set(patterns)) {
      for (const cluster of atlas.clusters) {
        if (cluster === own || atlas.bothOpen(own, cluster) || !fits(pattern, cluster)) continue;
        this.peers.get(cluster).court(STANDING_COURTING_MS);
      }
    }
  }

  #review(): void {
    const { warnings, wheel } = this.context;
    const { nowMs } = wheel;
    const known = this.directory.policy.routes.length > 0 ? this.directory.known.map(({ cluster }) => cluster) : [];
    const faults = this.#current.rules.problems(known);
    this.#complainedSinceMs = new Map(faults.map((fault) => [fault, this.#complainedSinceMs.get(fault) ?? nowMs]));
    const problems = faults.filter((fault) => nowMs - (this.#complainedSinceMs.get(fault) as number) >= COMPLAINT_MS);
    if (this.#loop && nowMs - this.#loop.atMs < LOOP_SHOWN_MS) {
      problems.push(
        `the routes of this site and others send the traffic for ${this.#loop.cluster} in a loop, until its hop limit ` +
          'ends that: remove one of them',
      );
    }
    for (const problem of problems) if (!this.problems.includes(problem)) warnings.warn(problem, problem);
    this.problems = problems;
  }
}
