import type { Context, SitePolicy } from '../../context.ts';
import type { BrokerHeader, Replica } from './record.ts';

/** What the brokers of this cluster say of their site, taken together. This broker's own rules come first. */
export function sitePolicy({ self, situation }: Context, replicas: Replica[]): SitePolicy {
  const fellows = replicas
    .filter((replica) => replica.isBroker())
    .filter((replica) => replica.header.identity !== self.identity && hasSay(replica))
    .sort((a, b) => (a.header.name < b.header.name ? -1 : 1));
  const said = [situation, ...fellows.map(({ header }) => header.policy)];
  const rules = said.flatMap(({ routes }) => routes);
  return {
    leaf: said.some(({ leaf }) => leaf),
    local: [...new Set(said.flatMap(({ local }) => local))],
    routes: [...new Map(rules.map(({ to, via }) => [`${to} ${via}`, { to, via }])).values()],
  };
}

/** A broker that is down keeps its say until it is given up, or a reboot would let local topics out. */
function hasSay({ present, forgotten, header, holders }: Replica<BrokerHeader>): boolean {
  return present || (!forgotten && (header.holdS === 0 || holders.length > 0));
}
