import { Client } from './client.ts';
import { FAULTS } from './faults.ts';
import { drawLanes, LANE_FAULTS } from './lane-faults.ts';
import { Random } from './random.ts';
import { drawTopology } from './topology.ts';
import { World } from './world.ts';

/**
 * One seeded run: a random network under load, battered by faults and healed in each round. It throws, naming the seed,
 * if a promise is broken or the network does not come to rest. Each kind of storm has its own `populate(host)`, whose
 * clients each have an `act()`, and its own `unrest()`, which says what is still wrong after the healing.
 */
export class Storm {
  faults = [];
  clients = [];
  rounds = 2;
  maxClusters = 6;
  repertoire = FAULTS;
  /** The longest that a client rests. */
  pauseMs = 800;
  /** Its brokers have lanes, which crash, hang and change. */
  withLanes = false;
  /** Every broker is to know of every subscription before the first message. */
  settlesFirst = false;
  #busy = false;

  constructor(seed) {
    this.world = new World(seed);
  }

  run() {
    this.#build();
    if (this.settlesFirst) {
      this.settle();
      this.world.run(1000);
    }
    for (let round = 0; round < this.rounds; round++) {
      this.#busy = true;
      this.world.run(1000);
      this.#batter();
      this.world.run(this.world.random.between(0, 3000));
      this.#busy = false;
      this.settle();
    }
  }

  enlist(host, id, options) {
    const { random, process } = this.world;
    const client = new Client(this.world, host, id, options);
    this.clients.push(client);
    const act = () => {
      this.#act(client);
      process.after(random.between(0, this.pauseMs), act);
    };
    act();
    return client;
  }

  /** The client is `asking` until SUBACK. */
  subscribe(client, filter, qos, criteria = undefined) {
    client.state = 'asking';
    client.subscribe(filter, qos, () => Object.assign(client, { state: 'in' }), criteria);
  }

  unanswered() {
    const waits = ({ unacknowledged, state }) => unacknowledged > 0 || state === 'asking';
    return this.clients.find(waits)?.id.concat(' waits for an answer');
  }

  faultMs() {
    const { random } = this.world;
    return random.between(0, random.pick([500, 4000, 12_000]));
  }

  settle() {
    const unsettled = () =>
      this.clients.find(({ connected }) => !connected)?.id.concat(' is not served') ?? this.unrest();
    this.world.until(
      () => !unsettled(),
      () => `rest: ${unsettled()}`,
      30_000,
      500,
    );
  }

  #build() {
    const { world } = this;
    const { random } = world;
    const limits = { maxChildren: random.integer(1, 3), fanOut: random.integer(1, 3) };
    world.internet.wan.delayMs = random.between(1, 25);
    const clusters = [...'abcdef'.slice(0, random.integer(1, this.maxClusters))];
    const sites = drawTopology(world, new Random(-world.seed), clusters);
    for (const cluster of clusters) {
      for (let number = random.integer(1, 3); number > 0; number--) {
        const host = world.host(`${cluster}${number}`, cluster, { ...limits, ...sites[cluster] });
        host.syncMs = random.pick([0.2, 2, 20]);
        world.timeline.after(random.between(0, 1000), () => host.start());
        if (this.withLanes) this.#giveLanes(host);
        this.populate(host);
      }
    }
    this.#varyLans();
    world.run(1000);
    world.converge();
  }

  #giveLanes(host) {
    const { random } = this.world;
    const mostMs = random.pick([0.1, 1, 5]);
    host.laneDelayMs = () => random.between(0, mostMs);
    host.keepsSockets = random.chance(0.3);
    host.lanes = drawLanes(random);
  }

  /** Some hosts should not represent. Some LANs have no multicast: there all name all, or one, or each the next. */
  #varyLans() {
    const { brokers, internet, random } = this.world;
    for (const host of brokers) host.situation.representative = random.chance(0.75);
    for (const cluster of new Set(brokers.map((host) => host.cluster))) {
      if (random.chance(0.65)) continue;
      internet.cutMulticast((from) => from.cluster === cluster);
      const hosts = brokers.filter((host) => host.cluster === cluster);
      const named = random.pick([() => hosts, () => hosts.slice(0, 1), (index) => hosts.slice(index + 1, index + 2)]);
      for (const [index, host] of hosts.entries()) host.situation.peer = named(index).map(({ name }) => `${name}:7701`);
    }
  }

  #act(client) {
    if (this.#busy && client.connected && client.host.process) client.act();
  }

  /** Faults of different kinds overlap, and each ends in its own time. */
  #batter() {
    const { world } = this;
    const { random } = world;
    const active = new Set();
    for (let count = random.integer(1, 6); count > 0; count--) {
      const repertoire = this.withLanes && random.chance(0.5) ? LANE_FAULTS : this.repertoire;
      const name = random.pick(Object.keys(repertoire));
      if (active.has(name)) continue;
      world.trace(`fault: ${name}`);
      this.faults.push(name);
      active.add(name);
      const heal = repertoire[name](world, {
        clients: this.clients,
        stir: () => this.clients.forEach(this.#act, this),
      });
      world.timeline.after(this.faultMs(), () => {
        world.trace(`healed: ${name}`);
        active.delete(name);
        heal();
      });
      world.run(random.between(0, 2500));
    }
    world.until(() => active.size === 0, 'the faults to end', 20_000, 100);
  }
}
