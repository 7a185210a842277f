import type { NetworkView } from '../../wire/http/views.ts';
import type { Context } from '../context.ts';
import type { BridgeStatus } from '../data/bridges/bridges.ts';
import type { LaneStatus } from '../data/lanes/status.ts';
import { deafnessProblem } from '../routing/cluster/deafness.ts';
import type { Role } from '../routing/cluster/membership.ts';
import { type OrderingStatus, orderingProblem, orderingStatus } from '../routing/ordering/standing.ts';
import type { Router } from '../routing/router.ts';
import { nameOf } from '../routing/tables/absentees.ts';
import type { Peer } from '../routing/tree/peer.ts';
import type { Counters } from './counters.ts';

export interface ClusterStatus {
  cluster: string;
  parent: string | null;
  representative: string;
  members: string[];
  /** False in the moment between dropping off the tree and either returning or being given up. */
  attached: boolean;
  leaf: boolean;
  /** Some cluster cannot dial it, so it is reached by the links that it has. */
  confined: boolean;
}

/** A link of the representative to another cluster. */
export interface LinkStatus {
  cluster: string;
  /** Null if the other end dialled. */
  dialled: string | null;
  roundTripMs: number;
  queuedBytes: number;
  bytesSent: number;
  /** By compression. */
  bytesSaved: number;
}

/** What the WS-Notification door keeps. */
export interface WsnStatus {
  subscriptions: number;
  pullPoints: number;
  registrations: number;
  /** Subscriptions, of consumers here or of this broker at publishers, whose last call failed. */
  failing: number;
}

export interface WsnFacts extends WsnStatus {
  problem?: string;
}

export const NO_WSN: WsnFacts = { subscriptions: 0, pullPoints: 0, registrations: 0, failing: 0 };

/** The answer of `/api/status`. */
export interface BrokerStatus {
  name: string;
  cluster: string;
  /** Null while the broker is in no cluster. */
  id: number | null;
  /** Null during an election too. */
  representative: string | null;
  /** Those now reachable, its own included. */
  members: string[];
  clusters: string[];
  parent: string | null;
  children: string[];
  role: Role;
  /** The members that this broker serves by unicast, since its multicast does not reach them. */
  unicast: string[];
  address: string | null;
  manager: string | null;
  tree: ClusterStatus[];
  /** Only the representative has any. */
  links: LinkStatus[];
  /** On the representative: the clusters that it does not send to directly, and the relays for each. */
  relays: Record<string, string[]>;
  /** The bytes in this broker's log for each cluster that has not yet stored them. */
  backlog: Record<string, number>;
  /** What `skerry forget` takes: CLUSTER for one out of reach, CLUSTER/BROKER for a broker that messages are held for. */
  away: string[];
  /** The filters whose topics stay in this cluster, whichever of its brokers has the setting. */
  local: string[];
  /** Null while ordered topics have never been used. */
  ordering: OrderingStatus | null;
  problems: string[];
  clients: number;
  wsn: WsnStatus;
  bridges: BridgeStatus[];
  /** Empty in a broker that has had none. */
  lanes: LaneStatus[];
  counters: Counters;
  /** Only with `?network`, since it takes a survey. */
  network?: NetworkView;
}

export interface HostFacts {
  address: string | undefined;
  problems: string[];
  clients: number;
  wsn: WsnFacts;
  bridges: BridgeStatus[];
  lanes: LaneStatus[];
}

export function statusOf({ self, store, counters }: Context, router: Router, host: HostFacts): BrokerStatus {
  const { membership, books, streams } = router;
  const { directory } = books;
  const tree = directory.known
    .filter(({ cluster }) => directory.reachable(cluster))
    .map(({ cluster, parent, members, leaf }) => ({
      cluster,
      parent,
      representative: members[0]?.name as string,
      members: members.map(({ name }) => name),
      attached: directory.onTree(cluster),
      leaf,
      confined: !directory.atlas.isOpen(cluster),
    }));
  const own = membership.roster && directory.current(self.cluster)?.header;
  const problems = [...host.problems, store.problem, membership.problem, ...(router.representative?.problems ?? [])];
  problems.push(deafnessProblem(membership, router.channel.stuck));
  const { problem: wsnProblem, ...wsn } = host.wsn;
  const debts = [...streams.origin.log.debts].filter(([, { bytes }]) => bytes > 0);
  return {
    name: self.name,
    cluster: self.cluster,
    id: membership.me?.id ?? null,
    representative: membership.role === 'electing' ? null : (membership.members[0]?.name ?? null),
    members: membership.roster ? membership.members.map(({ name }) => name) : [self.name],
    clusters: [...new Set([self.cluster, ...tree.map(({ cluster }) => cluster)])].sort(),
    parent: own?.parent ?? null,
    children: own?.children ?? [],
    role: membership.role,
    unicast: membership.reach.unreached,
    address: host.address ?? null,
    manager: router.manager.current ?? null,
    tree,
    links: linksOf(router.representative?.peers.all ?? []),
    relays: router.representative?.navigator.detours ?? {},
    backlog: Object.fromEntries(debts.map(([cluster, { bytes }]) => [cluster, bytes])),
    away: books.absentees.all.map(nameOf),
    local: directory.policy.local,
    ordering: orderingStatus(router.ordered),
    problems: [...problems, orderingProblem(router.ordered), wsnProblem].filter((problem) => problem !== undefined),
    clients: host.clients,
    wsn,
    bridges: host.bridges,
    lanes: host.lanes,
    counters: { ...counters },
  };
}

function linksOf(peers: Peer[]): LinkStatus[] {
  const links = peers.flatMap(({ cluster, link, dialled = null }) => {
    if (!link) return [];
    const { roundTripMs, queuedBytes, bytesSent, bytesSaved } = link;
    return [{ cluster, dialled, roundTripMs: Math.round(roundTripMs), queuedBytes, bytesSent, bytesSaved }];
  });
  return links.sort((a, b) => (a.cluster < b.cluster ? -1 : 1));
}
