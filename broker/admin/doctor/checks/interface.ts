import { NetworkKey } from '../../../../wire/keys/key.ts';
import type { Keyring } from '../../../../wire/keys/keyring.ts';
import { familyOf, isLinkLocal, isLoopback } from '../../../../wire/net/address.ts';
import { hostAddresses, isVirtual } from '../../../../wire/net/interfaces.ts';
import { type Finding, fault, fromProblem, ok, orElse, warning } from '../report.ts';

export function checkInterface(keys: Keyring, host: string | undefined, problems: string[]): Finding[] {
  if (host === undefined) {
    const cure = 'bring the interface up, or correct --address';
    // Only that of a missing address ends in its consequence, and not in a cure.
    const findings = problems.map((problem) => fromProblem('fault', problem));
    return orElse(
      findings.map((finding) => (finding.cure?.startsWith('other hosts') ? { ...finding, cure } : finding)),
      fault('this host has no address', cure),
    );
  }
  const findings = problems.map((problem) => fromProblem('warning', problem));
  const card = hostAddresses().find(({ address }) => address === host);
  const where = card ? `${host} on ${card.name}` : host;
  if (isLinkLocal(host)) {
    const text = `${where} is link-local, so other sites are out of reach`;
    findings.push(warning(text, 'check DHCP, or give the interface an address'));
  }
  const why = keys.first === NetworkKey.none ? ', since there is no network key' : '';
  return orElse(findings, ok(isLoopback(host) ? `${host}, for this host only${why}` : where));
}

/** The other network cards, of which one may be the LAN's, as in "10.0.1.5 (eth1)". */
export function otherCards(host: string): string[] {
  const all = hostAddresses().filter((card) => !card.loopback && !card.pointToPoint && !isVirtual(card));
  const own = all.find(({ address }) => address === host);
  return all
    .filter(({ name, address }) => own && name !== own.name && familyOf(address) === familyOf(host))
    .map(({ name, address }) => `${address} (${name})`);
}
