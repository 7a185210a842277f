import assert from 'node:assert/strict';
import { addUser } from '../../test/broker/access/fixtures.ts';
import { disagreement, leftover, tableFault } from '../../test/simulator/convergence.ts';
import { World } from '../../test/simulator/world.ts';

const STARTING_MS = 1000;
const SYNC_MS = 5;
export const FILTERS = 80;
export const FIRST_SITE = 'site-0';
/** Every broker wants this one. */
const TO_ALL = { topic: 'fleet/announcements', qos: 1 };

/** A tenth have a wildcard, and half are at QoS 1. */
export function subscriptionOf(owner, number) {
  return { topic: `${owner}/device-${number}/${number % 10 === 2 ? '#' : 'orders'}`, qos: number % 2 };
}

/** Clusters of brokers with default settings. Each broker has a client, with so many filters that no other has. */
export class LargeNetwork {
  world = new World();
  /** By host. */
  clients = new Map();
  #unanswered = 0;

  constructor(readonly size) {
    // A switch keeps a burst of datagrams in order.
    this.world.internet.lan.jitterMs = 0;
    for (let site = 0; site < size.clusters; site++) {
      for (let number = 0; number < size.members; number++) this.addHost(`site-${site}`, number);
    }
  }

  get representatives() {
    return this.world.running.filter(({ broker }) => broker.router.representative);
  }

  get members() {
    return this.world.running.filter(({ broker }) => !broker.router.representative);
  }

  get distinctFilters() {
    const filters = this.world.running.flatMap((host) => host.rows('SELECT filter FROM clients_table'));
    return new Set(filters.map(({ filter }) => filter)).size;
  }

  addHost(cluster, number) {
    return Object.assign(this.world.host(`${cluster}-host-${number}`, cluster), {
      allowAnonymous: true,
      syncMs: SYNC_MS,
    });
  }

  /** Starts all with empty disks, within a second. It ends when each has every record on its disk. */
  coldStart() {
    const { world } = this;
    for (const host of world.brokers)
      world.timeline.after(world.random.between(0, STARTING_MS), () => this.start(host));
    world.run(STARTING_MS);
    world.until(() => this.#unanswered === 0 && this.#inStep(), 'equal records', 60_000, 100);
  }

  /** The filters that are not a broker's own are the same throughout its cluster. */
  start(host) {
    this.clients.set(host, this.world.arrive(host.start()));
    const subscriptions = Array.from({ length: FILTERS - 1 }, (_, number) =>
      subscriptionOf(number < this.size.ownFilters ? host.name : host.cluster, number),
    );
    this.subscribe(host, ...subscriptions, this.#allDistinct ? subscriptionOf(host.name, FILTERS - 1) : TO_ALL);
  }

  subscribe(host, ...subscriptions) {
    this.subscribeAs(this.clients.get(host), subscriptions);
  }

  subscribeAs(client, subscriptions) {
    this.#unanswered++;
    client.subscribeToAll(subscriptions, () => this.#unanswered--);
  }

  /** Throws unless all agree on the network, and each one's SQLite tables hold just what the others' clients want. */
  check() {
    const { running } = this.world;
    assert.equal(this.#unanswered, 0);
    assert.equal(disagreement(running) ?? tableFault(running), undefined);
  }

  /** Leaves behind what use does: users, retained values, and streams at both QoS between many brokers. */
  use() {
    const { world, clients } = this;
    const { brokers } = world;
    const { clusters, members } = this.size;
    const inEveryTenthCluster = brokers.filter((_, index) => Math.floor(index / members) % 10 === 0);
    const announcers = inEveryTenthCluster.filter((_, index) => index % members === 1);
    if (this.#allDistinct) for (const host of brokers) this.subscribe(host, TO_ALL);
    world.until(() => this.#unanswered === 0, 'SUBACK');

    for (const host of announcers) {
      host.process.run(() => addUser(host.broker.access, `${host.cluster}-admin`));
    }
    for (const host of inEveryTenthCluster) clients.get(host).publish(`${host.name}/state`, 'up', 1, { retain: true });
    for (const qos of [0, 1]) {
      for (const host of announcers) clients.get(host).publish(TO_ALL.topic, 'hello', qos);
      for (const [index, host] of brokers.entries()) {
        const { name } = brokers[(index + members * Math.ceil(clusters / 3)) % brokers.length];
        clients.get(host).publish(subscriptionOf(name, qos).topic, 'go', qos);
      }
    }
    const expected = 2 * (announcers.length + 1);
    const arrived = () => [...clients.values()].every(({ received }) => received.length === expected);
    world.until(() => arrived() && !leftover(brokers), 'all messages', 30_000, 1000);
  }

  get #allDistinct() {
    return this.size.ownFilters === FILTERS;
  }

  /** What `check` would find, told cheaply. */
  #inStep() {
    const { representatives } = this;
    const recordOf = ({ broker }, key) => broker.router.books.tables.replicas.get(key);
    const tenures = representatives.map((host) => recordOf(host, host.broker.router.representative.tenure));
    const hasStored = (host, record) => record && recordOf(host, record.key)?.storedVersion === record.version;
    const reaches = ({ broker }, { header }) => broker.router.books.directory.onTree(header.cluster);
    return (
      tenures.length === this.size.clusters &&
      tenures.every((record) => record?.header.members.length === this.size.members) &&
      this.world.brokers.every((host) => tenures.every((record) => hasStored(host, record) && reaches(host, record)))
    );
  }
}
