import { metered } from '../../test/simulator/meter.ts';
import { FIRST_SITE } from './large-network.ts';

/** Links that were dialled for messages are given up after an idle minute, of which this is most. */
export const REST_MS = 55_000;
/** It holds every periodic exchange, most of them a dozen times or more. */
export const IDLE_MS = 60_000;

/** The traffic of a network that is left alone for a while. */
export class Rest {
  constructor(
    private readonly network,
    private readonly durationMs,
  ) {
    const { world } = network;
    const before = process.cpuUsage();
    this.meter = metered(world, () => world.run(durationMs));
    const { user, system } = process.cpuUsage(before);
    this.cpuMs = (user + system) / 1000;
  }

  /** All in a second, and of the worst. */
  get figures() {
    const { meter, network } = this;
    const perS = (count) => (1000 * count) / this.durationMs;
    const worst = (hosts) => perS(Math.max(...hosts.map((host) => meter.bytesOf(host))));
    const worstLink = (test) =>
      perS(Math.max(...[...meter.links].flatMap(([ends, bytes]) => (test(ends) ? [bytes] : []))));
    return {
      cpuMs: perS(this.cpuMs) / network.world.running.length,
      member: worst(network.members),
      representative: worst(network.representatives),
      link: worstLink((ends) => !ends.includes('manager')),
      managerLink: worstLink((ends) => ends.includes('manager')),
    };
  }

  /** What `work` makes hosts send beyond this: for each link of the tree, and on each LAN but the first. */
  cost(work) {
    const { world, size } = this.network;
    const beganAtMs = world.nowMs;
    const meter = metered(world, work);
    const extra = (bytesOf) => bytesOf(meter) - (bytesOf(this.meter) * (world.nowMs - beganAtMs)) / this.durationMs;
    const elsewhere = world.running.filter(({ cluster }) => cluster !== FIRST_SITE);
    return {
      link: extra(({ wan }) => wan.sent.total) / (size.clusters - 1),
      lan: extra(({ lan }) => elsewhere.reduce((sum, host) => sum + lan.sent.of(host), 0)) / (size.clusters - 1),
      news: meter.news,
    };
  }
}
