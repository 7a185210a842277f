import { Checker } from './checker.ts';
import { Client } from './client.ts';
import { disagreement, leftover, tableFault } from './convergence.ts';
import { FAULTS } from './faults.ts';
import { World } from './world.ts';

const TOPICS = ['a', 'a/1', 'a/2', 'b/1', 'b/2', 'b/2/x', 'c', 'd'];
const FILTERS = [...TOPICS, '#', 'a/#', 'b/+', '+/1', '+'];
const MAX_UNACKNOWLEDGED = 30;

/**
 * One seeded run: a random network under traffic and changing subscriptions, twice battered by faults and healed.
 * It throws, naming the seed, if a promise is broken or the network does not come to rest.
 */
export class Storm {
  faults = [];
  #clients = [];
  #busy = false;

  constructor(seed) {
    this.world = new World(seed);
    this.checker = new Checker(this.world);
  }

  run() {
    this.#build();
    for (let round = 0; round < 2; round++) {
      this.#busy = true;
      this.world.run(1000);
      this.#batter();
      this.world.run(this.world.random.between(0, 3000));
      this.#busy = false;
      this.#settle();
    }
  }

  #build() {
    const { world } = this;
    const { random } = world;
    const limits = { maxChildren: random.integer(1, 3), fanOut: random.integer(1, 3) };
    world.internet.wan.delayMs = random.between(1, 25);
    for (const cluster of 'abcdef'.slice(0, random.integer(1, 6))) {
      for (let number = random.integer(1, 3); number > 0; number--) {
        const host = world.host(`${cluster}${number}`, cluster, limits);
        host.syncMs = random.pick([0.2, 2, 20]);
        world.timeline.after(random.between(0, 1000), () => host.start());
        for (const letter of 'xy'.slice(0, random.integer(0, 2))) this.#addClient(host, `${host.name}${letter}`);
      }
    }
    world.run(1000);
    world.converge();
  }

  #addClient(host, id) {
    const { random, process } = this.world;
    const options = {
      persistent: random.chance(0.6),
      version: random.pick([4, 5]),
      receiveMaximum: random.pick([2, 100]),
    };
    const client = this.checker.watch(new Client(this.world, host, id, options));
    this.#clients.push(client);
    const act = () => {
      this.#act(client);
      process.after(random.between(0, 800), act);
    };
    act();
  }

  #act(client) {
    const { checker, world } = this;
    const { random } = world;
    if (!this.#busy || !client.connected || !client.host.process) return;
    const filters = checker.filtersOf(client);
    if (random.chance(filters.length === 0 ? 0.7 : 0.12) && !checker.isBusy(client)) {
      const filter = random.pick(FILTERS);
      world.trace(`${client.id} ${filters.includes(filter) ? 'unsubscribes from' : 'subscribes to'} ${filter}`);
      if (filters.includes(filter)) checker.unsubscribe(client, filter);
      else checker.subscribe(client, filter, random.integer(0, 2));
    } else if (random.chance(0.02)) client.drop();
    else {
      for (let count = random.integer(1, 3); count > 0 && client.unacknowledged < MAX_UNACKNOWLEDGED; count--) {
        checker.publish(
          client,
          random.pick(TOPICS),
          random.integer(0, 2),
          random.chance(0.02) ? random.pick([3000, 20_000, 20_000, 140_000]) : 0,
        );
      }
    }
  }

  /** Faults of different kinds overlap, and each ends in its own time. */
  #batter() {
    const { world } = this;
    const { random } = world;
    const active = new Set();
    for (let count = random.integer(1, 6); count > 0; count--) {
      const name = random.pick(Object.keys(FAULTS));
      if (active.has(name)) continue;
      world.trace(`fault: ${name}`);
      this.faults.push(name);
      active.add(name);
      const heal = FAULTS[name](world, { clients: this.#clients, stir: () => this.#clients.forEach(this.#act, this) });
      world.timeline.after(random.between(0, random.pick([500, 4000, 12_000])), () => {
        world.trace(`healed: ${name}`);
        active.delete(name);
        heal();
      });
      world.run(random.between(0, 2500));
    }
    world.until(() => active.size === 0, 'the faults to end', 20_000, 100);
  }

  #settle() {
    const { world, checker } = this;
    const { brokers } = world;
    const unsettled = () =>
      this.#clients.find((client) => !client.connected || checker.isBusy(client))?.id.concat(' is not served') ??
      disagreement(brokers) ??
      checker.missing() ??
      tableFault(brokers) ??
      leftover(brokers);
    world.until(
      () => !unsettled(),
      () => `rest: ${unsettled()}`,
      30_000,
      500,
    );
    checker.allIsKnown();
  }
}
