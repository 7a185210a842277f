import type {
  AwayView,
  BacklogView,
  ClusterView,
  EventView,
  FiguresView,
  LinkView,
  NetworkView,
} from '../../wire/http/views.ts';
import type { Context } from '../context.ts';
import type { Router } from '../routing/router.ts';
import type { Figures } from '../routing/survey/messages.ts';
import { type Absentee, nameOf } from '../routing/tables/absentees.ts';

type Named = Pick<Surveyed, 'identity' | 'name'>;

/** A broker in reach, with its figures if it has answered a survey. */
export interface Surveyed {
  cluster: string;
  identity: string;
  /** Unique in its cluster. */
  name: string;
  addresses: string[];
  figures: Figures | undefined;
  view: FiguresView | null;
}

/** Puts the map of the network and the last survey together. */
export function networkOf(context: Context, router: Router, brokers: Surveyed[], events: EventView[]): NetworkView {
  const { self } = context;
  const { directory, absentees } = router.books;
  const backlogs = backlogsOf(brokers);
  const away = absentees.all.map((absentee) => awayOf(context, router, absentee, backlogs));

  const clusterOf = (name: string): ClusterView => {
    const { parent = null, leaf = false, members = [] } = directory.current(name)?.header ?? {};
    const present = brokers.filter(({ cluster }) => cluster === name);
    const reachable = present.length > 0;
    return {
      name,
      parent,
      reachable,
      leaf,
      confined: directory.reachable(name) && !directory.atlas.isOpen(name),
      members: reachable
        ? present.map(({ name, addresses, view }) => ({ name, addresses, figures: view }))
        : members.map(({ name, addresses }) => ({ name, addresses, figures: null })),
    };
  };
  const linksOf = ({ cluster: from, figures }: Surveyed): LinkView[] =>
    (figures?.links ?? [])
      .filter(({ to }) => directory.reachable(to))
      .map((link) => ({ from, ...link, tree: directory.atlas.adjacent(from, link.to) }));

  const names = new Set([...brokers, ...away].map(({ cluster }) => cluster));
  const representatives = brokers.filter(({ cluster }, index) => cluster !== brokers[index - 1]?.cluster);
  return {
    program: 'broker',
    viewer: {
      broker: brokers.find(({ identity }) => identity === self.identity)?.name ?? self.name,
      cluster: self.cluster,
    },
    clusters: [...names].sort().map(clusterOf),
    links: representatives.flatMap(linksOf),
    backlogs,
    away,
    events: [...events],
  };
}

/** By cluster, each representative first. A broker that is in no cluster has only itself. */
export function surveyedOf({ self, clock }: Context, { books, inquiries }: Router): Surveyed[] {
  const { directory } = books;
  const clusters = new Set([...directory.known.map(({ cluster }) => cluster), self.cluster]);
  return [...clusters].flatMap((cluster) => {
    const listed = directory.current(cluster)?.header.members ?? [];
    const present = directory.members(cluster);
    return toldApart(present.length === 0 && cluster === self.cluster ? [self] : present).map(({ identity, name }) => {
      const addresses = listed.find((member) => member.identity === identity)?.addresses ?? [];
      const reply = inquiries.survey.returns.of(identity);
      if (!reply) return { cluster, identity, name, addresses, figures: undefined, view: null };
      const { version, clients, publishedPerS, deliveredPerS, spareBytes, problems } = reply.figures;
      const view: FiguresView = {
        ageMs: Math.round(clock.nowMs() - reply.receivedAtMs),
        version,
        clients,
        publishedPerS,
        deliveredPerS,
        clockOffsetMs: identity === self.identity ? 0 : Math.round(reply.clockOffsetMs),
        clockErrorMs: Math.ceil((reply.receivedAtMs - reply.askedAtMs) / 2),
        spareBytes,
        problems,
      };
      return { cluster, identity, name, addresses, figures: reply.figures, view };
    });
  });
}

/** Cloned hosts have one name. Prometheus would add up their figures. */
function toldApart(members: readonly Named[]): Named[] {
  return members.map(({ identity, name }) => {
    const shared = members.some((other) => other.name === name && other.identity !== identity);
    return { identity, name: shared ? `${name}~${identity.slice(0, 4)}` : name };
  });
}

function backlogsOf(brokers: Surveyed[]): BacklogView[] {
  const sums = new Map<string, BacklogView>();
  for (const { cluster: from, figures } of brokers) {
    for (const { to, bytes, peakBytes, growthBytesPerS } of figures?.backlogs ?? []) {
      const sum = sums.get(`${from} ${to}`) ?? { from, to, bytes: 0, peakBytes: 0, growthBytesPerS: 0 };
      sum.bytes += bytes;
      sum.peakBytes += peakBytes;
      sum.growthBytesPerS += growthBytesPerS;
      sums.set(`${from} ${to}`, sum);
    }
  }
  return [...sums.values()];
}

function awayOf({ uptime }: Context, { books }: Router, absentee: Absentee, backlogs: BacklogView[]): AwayView {
  const { cluster, broker } = absentee;
  const leftS = books.tables.replicas.of(cluster).flatMap(({ leftAtS, holders }) => {
    const holds = holders.filter(({ name }) => name === (broker ?? name));
    return leftAtS === null ? [] : holds.map(({ holdS }) => holdS - uptime.secondsSince(leftAtS));
  });
  return {
    name: nameOf(absentee),
    cluster,
    heldBytes: backlogs.reduce((sum, { to, bytes }) => (to === cluster ? sum + bytes : sum), 0),
    holdLeftMs: leftS.length > 0 ? Math.round(1000 * Math.max(0, ...leftS)) : null,
  };
}
