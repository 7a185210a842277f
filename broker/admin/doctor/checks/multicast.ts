import { BlockList, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { familyOf, formatEndpoint, parseEndpoint } from '../../../../wire/net/address.ts';
import type { Rival } from '../../../routing/tree/messages.ts';
import type { Evidence } from '../evidence.ts';
import { count, type Finding, fault, fromProblem, ok, skipped } from '../report.ts';

export function checkMulticast(evidence: Evidence): Finding[] {
  const { settings, host, lan, running } = evidence;
  const { membership } = running?.broker.router ?? {};
  const group = formatEndpoint(lan.group);
  const rival = rivalOnLan(evidence);
  const split = rival && ![...lan.speakers.values()].some((speaker) => speaker.host !== host);
  const peer = `--peer ${rival?.address ?? 'HOST:PORT'}`;
  const blocked = lan.failure !== undefined || !lan.echoed;

  if (!split && (settings.peer.length > 0 || membership?.reach.fallback.expected)) {
    return [skipped('the cluster has --peer, and works without it')];
  }
  const consequence = split
    ? `, so this broker has not found ${rival.representative} at ${rival.address} and is refused as a second cluster ${settings.cluster}`
    : '';
  if (lan.failure !== undefined && lan.failure !== 'EPERM') {
    const text = `multicast to ${group} does not work on ${host} (${lan.failure})${consequence}`;
    return [fault(text, `turn multicast on for the interface, or name another broker of this cluster with ${peer}`)];
  }
  if (blocked) {
    const way = lan.failure ? 'out' : 'in';
    return [
      fault(
        `this host's firewall blocks multicast to ${group}${consequence}`,
        `let UDP to ${lan.group.host} port ${lan.group.port} ${way} here, or name another broker of this cluster with ${peer}`,
      ),
    ];
  }
  if (split) {
    return [
      fault(
        `multicast to ${group} is blocked on this LAN${consequence}`,
        `let it through the switch (IGMP snooping needs a querier) and that host's firewall, and give both one --group, ` +
          `or pass ${peer} here; if that is another site with the same subnet, give each its own --cluster`,
      ),
    ];
  }
  const problem = membership?.reach.fallback.problem;
  if (problem) {
    const { text, cure } = fromProblem('fault', problem);
    return [fault(text, `let UDP to ${group} through the firewalls of those hosts, ${cure}`)];
  }
  const others = (membership?.members.length ?? 1) - 1;
  if (others > 0) return [ok(`${group} reaches ${count(others, 'other member')}`)];
  const heard = !running && lan.speakers.size > 0 ? 'the cluster is heard' : 'no other broker of the cluster is heard';
  return [ok(`${group} passes this host's firewall, and ${heard}`)];
}

/** The holder of this cluster's name, if it is on this subnet: the two should have been one cluster. */
export function rivalOnLan({ host, running }: Evidence): Rival | undefined {
  const rival = running?.broker.router.representative?.registration.rival;
  const other = parseEndpoint(rival?.address ?? '')?.host ?? '';
  const card = Object.values(networkInterfaces())
    .flat()
    .find((entry) => entry?.address === host);
  if (!card?.cidr || !isIP(other)) return undefined;
  const subnet = new BlockList();
  subnet.addSubnet(host, Number(card.cidr.split('/')[1]), familyOf(host));
  return subnet.check(other, familyOf(other)) ? rival : undefined;
}
