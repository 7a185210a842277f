import { createNetwork, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';

/**
 * Sites a, b and c with two brokers each, with default `settings`. The cluster a is the root, and a1, b1 and c1 are
 * the representatives. The manager has a host of its own at `managerSite`, where brokers find it by mDNS; at the
 * other sites only the first broker is told where it is. `beforeStart` is given the wired but empty lab.
 */
export async function startThreeSites(t, { managerSite = 'a', settings = {}, beforeStart = async () => {} } = {}) {
  const lab = createLab(t);
  const sites = { a: lab.site('a'), b: lab.site('b'), c: lab.site('c') };
  await beforeStart({ lab, sites });
  const network = await createNetwork(t);
  const manager = await network.manager({ host: sites[managerSite].host() });

  async function startFirst(name) {
    const told = name === managerSite ? {} : { manager: manager.address };
    const broker = await network.broker(`${name}1`, { host: sites[name].host(), ...settings, ...told });
    const registered = async () => (await manager.status()).clusters.some((cluster) => cluster.name === name);
    await until(registered, `the cluster ${name} to register`);
    return broker;
  }
  const a1 = await startFirst('a');
  const [b1, c1] = await Promise.all(['b', 'c'].map(startFirst));
  const [a2, b2, c2] = await Promise.all(
    Object.values(sites).map((site) => network.broker(`${site.name}2`, { host: site.host(), ...settings })),
  );

  const brokers = [a1, a2, b1, b2, c1, c2];
  await untilFormed(brokers);
  t.like(await a1.status(), { role: 'representative', parent: null });
  return { lab, sites, network, manager, brokers, a1, a2, b1, b2, c1, c2 };
}
