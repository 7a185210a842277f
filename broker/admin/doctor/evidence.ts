import type { Keyring } from '../../../wire/keys/keyring.ts';
import { type Endpoint, familyOf, parseEndpoint } from '../../../wire/net/address.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import type { Broker } from '../../broker.ts';
import { type Attachment, STANDARD_GROUPS } from '../../host/attachment.ts';
import type { HostNetwork } from '../../host/network.ts';
import type { BrokerSettings } from '../../settings.ts';
import { askToCallBack, type CallBack } from './call-back.ts';
import { type Knocked, knock, knockAll, type Target } from './knock.ts';
import { type Hearing, listenToLan } from './lan.ts';

const MAX_WITNESSES = 4;

/** The parts of a broker that runs. */
export interface Running {
  broker: Broker;
  attachment: Attachment;
  network: HostNetwork;
}

/** What is examined: a host that has an address, with or without a running broker. */
export interface Subject {
  settings: BrokerSettings;
  keys: Keyring;
  host: string;
  dialer: Dialer;
  running?: Running & { callBackDialer: Dialer };
}

export interface Neighbour extends Target {
  /** A `member` of this cluster, another `site`, or a `peer` of the settings. */
  kind: 'member' | 'site' | 'peer';
  name: string;
}

/** All that was tried and heard. The checks only read it. */
export interface Evidence extends Subject {
  lan: Hearing;
  /** Undefined if none is known. */
  manager: Knocked | undefined;
  tried: (Neighbour & Knocked)[];
  /** How many there was no time for. */
  untried: number;
  callBacks: CallBack[];
}

/** A member that is not meant to represent its site may well be kept in by the firewall. */
export function staysHome({ settings, running }: Subject): boolean {
  return !settings.representative && running?.broker.router.membership.role === 'member';
}

export async function gather(subject: Subject, signal: AbortSignal): Promise<Evidence> {
  const { settings, keys, host, dialer } = subject;
  const group: Endpoint = parseEndpoint(settings.group ?? '') ?? STANDARD_GROUPS[familyOf(host)];
  const listening = listenToLan(keys, settings.cluster ?? 'local', host, group);
  const targets = neighboursOf(subject);
  const [lan, manager, tried, callBacks] = await Promise.all([
    listening,
    tryManager(subject, listening, signal),
    knockAll(dialer, targets, signal),
    haveOwnPortTried(subject, signal),
  ]);
  return { ...subject, lan, manager, tried, untried: targets.length - tried.length, callBacks };
}

async function tryManager(
  subject: Subject,
  listening: Promise<Hearing>,
  signal: AbortSignal,
): Promise<Knocked | undefined> {
  const { settings, keys, dialer, running } = subject;
  if (staysHome(subject)) return undefined;
  const address =
    (running ? running.broker.router.manager.current : settings.manager) ??
    [...(await listening).managers].find(([, fingerprints]) => fingerprints.some((one) => keys.find(one)))?.[0];
  return address === undefined ? undefined : knock(dialer, { cluster: '', addresses: [address] }, signal);
}

function neighboursOf(subject: Subject): Neighbour[] {
  const { cluster = 'local', peer } = subject.settings;
  const peers = peer.map((address): Neighbour => ({ kind: 'peer', name: address, cluster, addresses: [address] }));
  if (!subject.running) return peers;
  const { membership, books, representative } = subject.running.broker.router;
  const members = membership.members
    .filter((member) => member !== membership.me)
    .map(({ name, address }): Neighbour => ({ kind: 'member', name, cluster, addresses: [address] }));
  const sites = new Map<string, string[]>();
  for (const known of books.directory.known) {
    if (!books.directory.current(known.cluster)?.forgotten) {
      sites.set(known.cluster, books.directory.addressesOf(known.cluster));
    }
  }
  const { root, rival } = representative?.registration ?? {};
  if (root && !books.directory.reachable(root.cluster)) sites.set(root.cluster, root.addresses);
  sites.delete(cluster);
  if (rival || staysHome(subject)) sites.clear();
  const others = [...sites]
    .map(([name, addresses]): Neighbour => ({ kind: 'site', name, cluster: name, addresses }))
    // If time runs out, it does so for those whose traffic flows.
    .sort((a, b) => Number(books.directory.reachable(a.cluster)) - Number(books.directory.reachable(b.cluster)));
  return [...(members.length > 0 ? members : peers), ...others];
}

/** The witnesses are the parent, some that have missed this cluster, and the children. */
async function haveOwnPortTried(subject: Subject, signal: AbortSignal): Promise<CallBack[]> {
  const { settings, running } = subject;
  if (!running?.network.location || staysHome(subject)) return [];
  const { directory } = running.broker.router.books;
  const { cluster } = running.broker.context.self;
  const { parent, children = [] } = directory.current(cluster)?.header ?? {};
  const missers = directory.atlas.headers.filter(({ missed }) => missed.includes(cluster)).map((one) => one.cluster);
  const witnesses = [...new Set([...(parent ? [parent] : []), ...missers.slice(0, 2), ...children])]
    .filter((other) => directory.reachable(other))
    .slice(0, MAX_WITNESSES)
    .map((other) => ({ cluster: other, addresses: directory.addressesOf(other) }));
  const addresses = settings.advertise.length > 0 ? settings.advertise : [running.network.location.address];
  const answers = witnesses.map((other) =>
    askToCallBack(running.callBackDialer, other, { cluster, addresses }, signal),
  );
  return (await Promise.all(answers)).filter((answer) => answer !== undefined);
}
