import { NetworkKey } from '../../../../wire/keys/key.ts';
import { parseEndpoint } from '../../../../wire/net/address.ts';
import { type Evidence, staysHome } from '../evidence.ts';
import { hasKey, type Knocked } from '../knock.ts';
import { type Finding, fault, fromProblem, ok, skipped, warning } from '../report.ts';
import { otherCards } from './interface.ts';
import { rivalOnLan } from './multicast.ts';

const CONSEQUENCE = 'no new site can join, but those that have joined carry on';

export function checkManager(evidence: Evidence): Finding[] {
  const { settings, manager, running } = evidence;
  if (staysHome(evidence)) return [skipped('this broker leaves that to its representative')];
  if (!manager) return [noneFound(evidence)];
  const { address, result } = manager;
  if (result === 'other key') return [skipped(`${address} answers, but with another key: see the key`)];
  if (!hasKey(manager)) return [unreached(evidence, manager)];

  const { rival, managerProblem } = running?.broker.router.representative?.registration ?? {};
  if (rival && !rivalOnLan(evidence)) {
    return [
      fault(
        `the name ${settings.cluster} is taken by ${rival.representative} at ${rival.address}, so this site works alone`,
        'give this site its own --cluster or, if the two are one site, name that broker with --peer',
      ),
    ];
  }
  if (result !== 'other broker') return [ok(`it answers at ${address}`)];
  if (!managerProblem) return [ok(`${address} is a broker, which passes calls on to the manager`)];
  const cure = 'run "skerry doctor" on that broker\'s host, or give --manager the manager\'s own address';
  return [fault(fromProblem('fault', managerProblem).text, cure)];
}

function noneFound({ keys, host, lan, running }: Evidence): Finding {
  if (keys.first === NetworkKey.none) return skipped('none is set or found, and one cluster needs none');
  if (lan.managers.size > 0) return skipped('mDNS finds only one with another key: see the key');
  const text = 'none is set, and none answers by mDNS on this LAN, so this site cannot join others';
  const cards = otherCards(host);
  const cure =
    'start "skerry manager", or pass --manager HOST:7700 if it is at another site or multicast is blocked' +
    (cards.length > 0 ? `; if ${host} is not on this site's LAN, give --address as ${cards.join(' or ')}` : '');
  const { members = [], away = [] } = running?.broker.status() ?? {};
  // Several brokers that know of no other site may be all that there is.
  return members.length > 1 && away.length === 0 ? warning(text, cure) : fault(text, cure);
}

function unreached({ keys, lan, tried }: Evidence, { address, result, reason }: Knocked): Finding {
  const { host, port } = parseEndpoint(address) ?? {};
  const ours = [...lan.managers].filter(([, all]) => all.some((one) => keys.find(one))).map(([found]) => found);
  const open = `open TCP port ${port} of ${host} in the firewalls on the way`;
  if (ours.includes(address)) {
    return fault(`the manager runs, as mDNS shows, but a firewall blocks ${address} (${reason}): ${CONSEQUENCE}`, open);
  }
  if (ours.length > 0) {
    return fault(
      `the manager is at ${ours[0]}, as mDNS shows, and not at ${address} (${reason})`,
      `pass --manager ${ours[0]}`,
    );
  }
  if (result === 'refused') {
    return fault(
      `the manager is stopped, or not at ${address} (${reason}): ${CONSEQUENCE}`,
      `start "skerry manager" on ${host}; if it runs, check the port in --manager, and that no firewall rejects TCP port ${port}`,
    );
  }
  if (result === 'not Skerry') {
    return fault(`${address} is not the manager (${reason})`, "give --manager the address in the manager's ready line");
  }
  const up = tried.some((other) => hasKey(other) && parseEndpoint(other.address)?.host === host);
  return fault(
    `the manager cannot be reached at ${address} (${reason})${up ? ', though a broker on that host can' : ''}: ${CONSEQUENCE}`,
    up ? open : `check the address in --manager and that its host is up, and ${open}`,
  );
}
