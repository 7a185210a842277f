// IPv6 and host names for the hosts of a lab.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryDirectory } from '../support/processes.ts';

/** 10.77.2.11 goes with fd77:2::11. */
function ipv6Of(address) {
  const [, , site, host] = address.split('.');
  return `fd77:${site}::${host}`;
}

function enable(namespace, device) {
  namespace.setKernel(`ipv6/conf/${device}/accept_dad`, 0);
  namespace.setKernel(`ipv6/conf/${device}/disable_ipv6`, 0);
}

/** Has the router carry IPv6 to and from this site. */
export function routeIpv6({ router }, site) {
  const device = `site${site.gateway.split('.')[2]}`;
  enable(router, device);
  router.setKernel('ipv6/conf/all/forwarding', 1);
  router.ip(`address add ${ipv6Of(site.gateway)}/64 dev ${device}`);
  return site;
}

/** A host of such a site, with `address6`, and beside it a temporary address for privacy. */
export function dualStackHost(site) {
  const host = site.host();
  host.address6 = ipv6Of(host.address);
  host.setKernel('ipv6/conf/lan0/use_tempaddr', 2);
  enable(host, 'lan0');
  host.ip(`address add ${host.address6}/64 dev lan0 mngtmpaddr`, `route add ::/0 via ${ipv6Of(site.gateway)}`);
  return host;
}

export function ipv6Host(site) {
  const host = dualStackHost(site);
  host.ip(`address delete ${host.address}/24 dev lan0`);
  return host;
}

/**
 * Gives the programs that start on `host` a hosts file of their own, and a name server that never answers.
 * The result replaces the file's lines. `ip netns exec` makes a mount namespace, so nothing else sees the files.
 */
export function ownNames(t, host, ...lines) {
  const directory = temporaryDirectory(t);
  const write = (...now) => writeFileSync(join(directory, 'hosts'), `${now.join('\n')}\n`);
  write(...lines);
  writeFileSync(join(directory, 'resolv.conf'), 'nameserver 127.0.0.1\noptions timeout:30 attempts:1\n');
  host.nft('table inet names { chain silence { type filter hook input priority 0; th dport 53 drop; }; }');
  const mounts = ['hosts', 'resolv.conf'].map((file) => `mount --no-mtab --bind "$0/${file}" /etc/${file}`);
  host.wrapper = ['sh', '-c', `${mounts.join(' && ')} && exec "$@"`, directory];
  return write;
}
