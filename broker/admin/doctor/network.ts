import { checkKey } from './checks/key.ts';
import { checkLinks } from './checks/links.ts';
import { checkManager } from './checks/manager.ts';
import { checkMulticast } from './checks/multicast.ts';
import { gather, type Subject } from './evidence.ts';
import { type Finding, skipped } from './report.ts';

type NetworkChecks = Record<'multicast' | 'key' | 'manager' | 'links', Finding[]>;

/** The checks that use the network. They are the same whether or not a broker runs. */
export async function checkNetwork(subject: Subject, signal: AbortSignal): Promise<NetworkChecks> {
  const evidence = await gather(subject, signal);
  return {
    multicast: checkMulticast(evidence),
    key: checkKey(evidence),
    manager: checkManager(evidence),
    links: checkLinks(evidence),
  };
}

export function withoutNetwork(reason: string): NetworkChecks {
  const findings = [skipped(reason)];
  return { multicast: findings, key: findings, manager: findings, links: findings };
}
