import { parseEndpoint } from '../../../../wire/net/address.ts';
import type { Directory } from '../../../routing/tree/directory.ts';
import { type Evidence, type Neighbour, type Running, staysHome } from '../evidence.ts';
import { isOpen, type Knocked } from '../knock.ts';
import { count, type Finding, fault, note, ok, orElse, skipped, some, warning } from '../report.ts';

/** A broker that has only just started is heard for less before it joins. */
const APART_MS = 900;
const MAX_LINES = 5;

type Tried = Neighbour & Knocked;

export function checkLinks(evidence: Evidence): Finding[] {
  const { running, tried, untried, callBacks } = evidence;
  if (!running) return [skipped('only a running broker knows the other sites')];
  const { directory } = running.broker.router.books;
  const sites = tried.filter(({ kind }) => kind === 'site');
  const members = tried.filter(({ kind }) => kind === 'member');
  const away = sites.filter(({ cluster }) => !directory.reachable(cluster));
  const closed = sites.filter((site) => directory.reachable(site.cluster) && !isOpen(site));
  const blocked = closed.filter((site) => isFirewalled(site, running, directory));
  const relayed = closed.filter((site) => !blocked.includes(site));
  const findings = [
    ...apart(evidence, running),
    ...deaf(running),
    ...few(
      members.filter((member) => !isOpen(member)),
      closedMember,
    ),
    ...(isCutOff(evidence, sites, away)
      ? [cutOff(evidence, away)]
      : few(
          away.filter(({ result }) => result !== 'other key'),
          (site) => outOfReach(site, directory),
        )),
    ...few(blocked, firewalled),
    ...ownPort(evidence, directory),
  ];
  if (relayed.length > 0) {
    findings.push(
      note(
        `no call from here gets to ${some(relayed.map(describe))}, so that traffic takes other links`,
        'none is needed behind NAT or between the spokes of a VPN; anywhere else, open that TCP port',
      ),
    );
  }
  if (untried > 0) findings.push(skipped(`there was no time left to try ${count(untried, 'more site')}`));
  if (findings.some(({ verdict }) => verdict === 'fault' || verdict === 'warning')) return findings;

  const answered = sites.filter(isOpen).length;
  const good = [
    ...(answered > 0 ? [`calls get through to ${answered} of ${count(sites.length, 'other site')}`] : []),
    ...(members.length > 0 ? [`${count(members.length, 'other member')} can be dialled`] : []),
    ...(callBacks.some(isOpen) ? ["this broker's port is open from outside"] : []),
  ];
  if (good.length > 0) return [ok(good.join('; ')), ...findings];
  if (away.length > 0) return [skipped('the sites that are out of reach have another key: see the key')];
  return orElse(
    findings,
    skipped(staysHome(evidence) ? 'its representative has them' : 'this broker has joined no other'),
  );
}

function describe({ name, address, reason }: Tried): string {
  return `${name} at ${address} (${reason})`;
}

function openPort(address: string): string {
  const { host, port } = parseEndpoint(address) ?? {};
  return `open TCP port ${port} of ${host}`;
}

function openDatagrams(address: string): string {
  const { host, port } = parseEndpoint(address) ?? {};
  return `unless it has only just joined, open UDP port ${port} of ${host} in that host's firewall`;
}

/** One finding each for the first few, and one for the rest. */
function few(all: Tried[], find: (one: Tried) => Finding): Finding[] {
  const [findings, rest] = [all.slice(0, MAX_LINES).map(find), all.slice(MAX_LINES)];
  if (!rest[0]) return findings;
  const text = `and likewise ${some(rest.map(({ name }) => name))}`;
  return [...findings, { verdict: find(rest[0]).verdict, text, cure: null }];
}

function closedMember(member: Tried): Finding {
  if (member.result === 'other broker') {
    const text = `the member ${member.name} takes calls at ${member.address}, but has not got the cluster's tables`;
    return fault(text, openDatagrams(member.address));
  }
  return fault(
    `the link port of the member ${describe(member)} is closed, so clients cannot reach their sessions there from here`,
    `${openPort(member.address)} in that host's firewall`,
  );
}

/** Brokers of this cluster whose multicast is heard, and that cannot join for want of unicast. */
function apart({ settings, host: own, lan }: Evidence, { broker }: Running): Finding[] {
  const { members, role } = broker.router.membership;
  const joined = [broker.context.self, ...members].map(({ incarnation }) => incarnation);
  const hosts = [...lan.speakers]
    .filter(([incarnation, { forMs }]) => forMs > APART_MS && !joined.includes(incarnation))
    .map(([, { host }]) => host);
  if (hosts.length === 0 || role === 'refused') return [];
  return [
    fault(
      `a broker of this cluster is heard at ${some(hosts)}, but the two do not join: a firewall blocks the link port`,
      `open UDP and TCP port ${settings.linkPort} between ${own} and ${some(hosts)}, both ways`,
    ),
  ];
}

/** Multicast alone is enough to be admitted, but not to be served. */
function deaf({ broker }: Running): Finding[] {
  const { membership, books } = broker.router;
  if (membership.role !== 'member' || !membership.me || books.partners.representative?.synced) return [];
  return [fault("this broker is a member, but has not got the cluster's tables", openDatagrams(membership.me.lan))];
}

/** When several sites and the manager fall silent together, the fault is hardly theirs. */
function isCutOff({ manager }: Evidence, sites: Tried[], away: Tried[]): boolean {
  const silent = away.filter(({ result }) => result === 'silent');
  return sites.length > 1 && silent.length === sites.length && manager?.result === 'silent';
}

function cutOff({ host }: Evidence, away: Tried[]): Finding {
  return fault(
    `this site is cut off: neither the manager nor any other site answers, of ${some(away.map(describe))}`,
    `check the cable and the default route of ${host}, this site's uplink, and that its firewall lets TCP out`,
  );
}

function outOfReach(site: Tried, directory: Directory): Finding {
  const { name, address, result } = site;
  if (isOpen(site)) {
    const text = `cluster ${name} answers at ${address}, but has not joined this site`;
    return warning(text, 'give it a few seconds, and then run "skerry doctor" there');
  }
  const text = `cluster ${describe(site)} is out of reach`;
  const open = `${openPort(address)} in the firewalls on the way`;
  if (!directory.current(name)) {
    return fault(
      `${text}, though it runs: this site is cut off`,
      `${open}; behind NAT, it needs --advertise and a port forward`,
    );
  }
  const cure = result === 'refused' ? 'start its broker' : 'check that its host and its uplink are up';
  return fault(text, `${cure}, or else ${open}; if it will not return, "skerry forget ${name}"`);
}

/** From outside, NAT looks like a firewall that drops. But a site that has called from its own address is behind none. */
function isFirewalled({ cluster, addresses, result }: Tried, { network }: Running, directory: Directory): boolean {
  if (directory.current(cluster)?.header.leaf || directory.policy.leaf) return false;
  const called = addresses.some((address) => network.wasCalledFrom(parseEndpoint(address)?.host ?? ''));
  return result === 'refused' || (result === 'silent' && called);
}

function firewalled(site: Tried): Finding {
  return warning(
    `a firewall blocks the link port of cluster ${describe(site)}, so its traffic depends on the links that it dials`,
    `${openPort(site.address)} in the firewalls on the way, or give that site --leaf if it is meant to take no calls`,
  );
}

function ownPort({ settings, host, callBacks }: Evidence, directory: Directory): Finding[] {
  const failed = callBacks.filter((callBack) => !isOpen(callBack));
  const direct = failed.filter(({ seen }) => seen === host);
  const [first] = direct.length > 0 ? direct : failed;
  if (!first) return [];
  const { address, reason, seen } = first;
  const witnesses = some((direct.length > 0 ? direct : failed).map(({ witness }) => witness));
  const facts = `cluster ${witnesses} cannot dial this broker at ${address} (${reason})`;
  if (directory.policy.leaf) return [note(facts, 'none is needed, since this site is a leaf')];
  const advertised = settings.advertise.length > 0;
  if (direct.length > 0) {
    const cure = `${openPort(address)} in the firewalls of this host and site${advertised ? ' and check --advertise' : ''}`;
    return [
      warning(`a firewall blocks this link port: ${facts}`, `${cure}, or pass --leaf if it is meant to take no calls`),
    ];
  }
  if (advertised && failed.length === callBacks.length) {
    return [
      warning(facts, `check --advertise, and that ${address} is forwarded to TCP port ${settings.linkPort} of ${host}`),
    ];
  }
  return [
    note(
      `this site is behind NAT (seen as ${seen}), so it dials out: ${facts}`,
      'none is needed; to take calls too, forward a port and give it as --advertise',
    ),
  ];
}
