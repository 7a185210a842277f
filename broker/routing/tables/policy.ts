import type { Context, SitePolicy } from '../../context.ts';
import type { BrokerHeader, Replica } from './record.ts';

/** What the brokers of this cluster say of their site, taken together. This broker's own rules come first. */
export function sitePolicy({ self, situation }: Context, replicas: readonly Replica[]): SitePolicy {
  const fellows = replicas
    .filter((replica) => replica.isBroker())
    .filter((replica) => replica.header.identity !== self.identity && (replica.present || !replica.forgotten))
    .sort((a, b) => (a.header.name < b.header.name ? -1 : 1));
  const said = [situation, ...fellows.filter(hasSay).map(({ header }) => header.policy)];
  // Local filters outlast every hold: a broker that stays down must not let topics out.
  const local = [situation, ...fellows.map(({ header }) => header.policy)].flatMap((policy) => policy.local);
  const rules = said.flatMap(({ routes }) => routes);
  return {
    leaf: said.some(({ leaf }) => leaf),
    local: [...new Set(local)],
    routes: [...new Map(rules.map(({ to, via }) => [`${to} ${via}`, { to, via }])).values()],
  };
}

/** A broker that is down keeps its say until it is given up, or a reboot would change the site. */
function hasSay({ present, header, holders }: Replica<BrokerHeader>): boolean {
  return present || header.holdS === 0 || holders.length > 0;
}
