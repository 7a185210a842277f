import { NetworkKey } from '../../../../wire/keys/key.ts';
import { parseEndpoint } from '../../../../wire/net/address.ts';
import type { Evidence } from '../evidence.ts';
import { hasKey } from '../knock.ts';
import { count, type Finding, fault, ok, skipped, some, warning } from '../report.ts';
import { checkKeyFile } from './key-file.ts';

const NO_RESTART = 'it is read again within a second';
const OWN_GROUP = 'if that is another network on this LAN, give it its own --group';
const COMPARE = '"skerry keygen --key-file FILE" shows a file\'s fingerprint';

/** A host that has another key. */
interface Dissenter {
  name: string;
  address: string;
  host: string;
  fingerprint?: string;
  /** This broker needs it. Any other may be of another network. */
  needed: boolean;
}

export function checkKey(evidence: Evidence): Finding[] {
  const { settings, keys, manager, running } = evidence;
  const dissenters = dissentersOf(evidence);
  if (keys.first === NetworkKey.none) {
    return manager?.result === 'other key'
      ? [fault(`the manager at ${manager.address} has a network key, and this broker none`, 'pass its --key-file')]
      : [skipped('there is none; to join other hosts, pass --key-file')];
  }
  const file = settings.keyFile as string;
  const own = keys.first.fingerprint;
  const { clusters = [], members = [] } = running?.broker.status() ?? {};
  const sites = Math.max(0, clusters.length - 1);
  const locals = Math.max(
    members.length - 1,
    evidence.tried.filter((one) => one.kind === 'peer' && hasKey(one)).length,
  );
  const beyond = [
    ...(manager && hasKey(manager) ? [manager.result === 'other broker' ? manager.address : 'the manager'] : []),
    ...(sites ? [count(sites, 'other site')] : []),
  ];
  const sharers = [...beyond, ...(locals > 0 ? [`${count(locals, 'other broker')} of this site`] : [])].join(', ');

  const ofFile = checkKeyFile(file);
  if (dissenters.length === 0) {
    return [
      ok(sharers ? `${own}, shared with ${sharers}` : `${own}; nobody was reached to compare it with`),
      ...ofFile,
    ];
  }
  const needed = dissenters.filter((dissenter) => dissenter.needed);
  // Without a manager, a site's own brokers are all of its network.
  if (beyond.length > 0 || (locals > 0 && needed.length === 0)) {
    const text = (list: Dissenter[]): string =>
      `wrong key at ${describe(list)}: this host's ${own} is shared with ${sharers}`;
    const others = dissenters.filter((dissenter) => !dissenter.needed);
    const cure = `copy ${file} over the key file there; ${NO_RESTART}`;
    return [
      ...(needed.length > 0 ? [fault(text(needed), cure)] : []),
      ...(others.length > 0
        ? [warning(text(others), others.some(({ fingerprint }) => !fingerprint) ? `${cure}; ${OWN_GROUP}` : cure)]
        : []),
      ...ofFile,
    ];
  }
  const where = locals > 0 ? "this site's hosts" : 'this host';
  const finding =
    new Set(dissenters.map(({ host }) => host)).size > 1
      ? fault(
          `wrong key on ${where}, it seems: ${own} differs from that of ${describe(dissenters)}`,
          `copy the key file from there to ${file} on ${where}; ${NO_RESTART}`,
        )
      : fault(
          `wrong key on ${where} or at ${describe(dissenters)}: ${own} is not accepted there`,
          `copy the file that the rest of the network has to the odd one, here to ${file}; ${COMPARE}`,
        );
  return [finding, ...ofFile];
}

function describe(dissenters: Dissenter[]): string {
  return some(
    dissenters.map(
      ({ name, address, fingerprint }) => `${name} (${address}${fingerprint ? `, key ${fingerprint}` : ''})`,
    ),
  );
}

function dissentersOf({ keys, manager, tried, lan, running }: Evidence): Dissenter[] {
  const found: Dissenter[] = [];
  const add = (name: string, address: string, needed: boolean, fingerprint?: string): void => {
    found.push({ name, address, host: parseEndpoint(address)?.host ?? '', needed, fingerprint });
  };
  if (manager?.result === 'other key')
    add('the manager', manager.address, true, lan.managers.get(manager.address)?.[0]);
  for (const [address, fingerprints] of manager ? [] : lan.managers) {
    if (!fingerprints.some((one) => keys.find(one))) add('the manager', address, false, fingerprints[0]);
  }
  for (const { kind, name, address, result } of tried) {
    // A cluster that is in reach has the key. Its private address may be a stranger's here.
    if (result !== 'other key' || (kind === 'site' && running?.broker.router.books.directory.reachable(name))) continue;
    add(kind === 'site' ? `cluster ${name}` : 'a broker', address, true);
  }
  const heard = [...lan.strangers].map((host) => ({ host, fingerprint: undefined }));
  for (const { host, fingerprint } of [...(running?.network.rejections.strangers ?? []), ...heard]) {
    // This host has been given that key since.
    if (fingerprint && keys.find(fingerprint)) continue;
    const known = found.find((dissenter) => dissenter.host === host);
    if (known) known.fingerprint ??= fingerprint;
    else found.push({ name: 'a broker', address: host, host, fingerprint, needed: false });
  }
  return found;
}
