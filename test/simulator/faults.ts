const DAY_MS = 24 * 3600 * 1000;

// Each fault starts something bad in a world, and gives the function that ends it. `stir` makes all clients act.

function crash(how) {
  return (world, { stir }) => {
    // A crash does the most harm while messages are between the socket and the disk.
    stir();
    world.run(world.random.between(0, world.random.pick([2, 20, 80])));
    const { random, running } = world;
    const victim = random.pick(running);
    const wholeCluster = random.chance(0.25);
    const victims = running.filter((host) => host === victim || (wholeCluster && host.cluster === victim.cluster));
    world.trace(`${how}: ${victims.map(({ name }) => name)}`);
    for (const host of victims) host[how]();
    return () => {
      for (const host of victims) {
        host.kill();
        host.start();
      }
    };
  };
}

function cut(drawInside) {
  return (world) => {
    const { random, internet } = world;
    const inside = drawInside(world);
    const oneWay = random.pick(['', '', 'in', 'out']);
    world.trace(`cut ${oneWay} around ${inside.map(({ name }) => name)}`);
    return internet.cut((from, to) => {
      if (inside.includes(from) === inside.includes(to)) return false;
      return oneWay === '' || inside.includes(from) === (oneWay === 'out');
    });
  };
}

function change(target, settings) {
  const before = Object.fromEntries(Object.keys(settings).map((name) => [name, target[name]]));
  Object.assign(target, settings);
  return () => Object.assign(target, before);
}

export const FAULTS = {
  kill: crash('kill'),
  powerOff: crash('powerOff'),
  stop: crash('stop'),

  cutSite: cut(({ random, brokers }) => {
    const { cluster } = random.pick(brokers);
    return brokers.filter((host) => host.cluster === cluster);
  }),

  partition: cut(({ random, internet }) => [...internet.hosts.values()].filter(() => random.chance(0.4))),

  cutPairs(world) {
    const hosts = [...world.internet.hosts.keys()];
    const pairs = new Set(hosts.flatMap((a) => hosts.map((b) => `${a}>${b}`)).filter(() => world.random.chance(0.15)));
    world.trace(`cut ${[...pairs]}`);
    return world.internet.cut((from, to) => pairs.has(`${from.name}>${to.name}`));
  },

  /** A new rule that stops some sites from dialling some others, and may end their connections. */
  firewall(world) {
    const { random, brokers, internet } = world;
    const clusters = [...new Set(brokers.map(({ cluster }) => cluster))];
    const barred = clusters.flatMap((a) => clusters.map((b) => `${a}>${b}`)).filter(() => random.chance(0.4));
    for (const host of brokers) if (random.chance(0.5)) host.resetLinks();
    world.trace(`firewall ${barred}`);
    return internet.firewall((from, to) => from.lan !== to.lan && barred.includes(`${from.cluster}>${to.cluster}`));
  },

  /** Both halves still reach the WAN, and both claim the cluster's name. */
  splitLan(world) {
    const { lan } = world.random.pick(world.brokers);
    const half = world.brokers.filter((host) => host.lan === lan && world.random.chance(0.5));
    world.trace(`split ${half.map(({ name }) => name)} from the rest of ${lan}`);
    return world.internet.cut((from, to) => from.lan === to.lan && half.includes(from) !== half.includes(to));
  },

  /** As a snooping switch does: for all, for one receiver, for one sender, or here and there. */
  deadMulticast(world) {
    const { random, brokers } = world;
    const victim = random.pick(brokers);
    const pairs = new Set(brokers.flatMap((a) => brokers.map((b) => a.name + b.name)).filter(() => random.chance(0.5)));
    const [where, drops] = random.pick([
      ['everywhere', () => true],
      [`to ${victim.name}`, (_, to) => to === victim],
      [`from ${victim.name}`, (from) => from === victim],
      ['here and there', (from, to) => pairs.has(from.name + to.name)],
    ]);
    world.trace(`multicast is dead ${where}`);
    return world.internet.cutMulticast(drops);
  },

  /** The host's address goes, and its program knows. */
  unplug(world) {
    const host = world.random.pick(world.brokers);
    world.trace(`unplug ${host.name}`);
    const heal = world.isolate(host);
    host.setPlugged(false);
    return () => {
      heal();
      host.setPlugged(true);
    };
  },

  /** As a firewall does that has lost its state. */
  resetLinks({ random, brokers }) {
    for (const host of brokers) if (random.chance(0.5)) host.resetLinks();
    return () => {};
  },

  absentClients({ random }, { clients }) {
    const absent = clients.filter(() => random.chance(0.3));
    for (const client of absent) Object.assign(client, { absent: true }).drop();
    return () => {
      for (const client of absent) client.absent = false;
    };
  },

  badLan({ random, internet }) {
    return change(internet.lan, {
      loss: random.between(0, 0.3),
      duplication: 0.1,
      jitterMs: random.pick([1, 30, 300]),
    });
  },

  slowWan({ random, internet }) {
    return change(internet.wan, { delayMs: random.between(20, 400), jitterMs: 100 });
  },

  slowDisk({ random, brokers }) {
    return change(random.pick(brokers), { syncMs: random.pick([20, 200, 1500]) });
  },

  narrowWan({ random, internet }) {
    return change(internet.wan, { bytesPerMs: random.pick([6, 50]) });
  },

  nearlyFullDisk({ random, brokers }) {
    return change(random.pick(brokers), { spareBytes: random.pick([0, 100, 10_000]) });
  },

  fullDisk({ random, brokers }) {
    return change(random.pick(brokers), { diskFailure: 'the disk is full' });
  },

  pause(world) {
    const host = world.random.pick(world.running);
    const durationMs = world.random.between(100, 6000);
    world.trace(`pause ${host?.name} for ${Math.round(durationMs)} ms`);
    host?.process.pause(durationMs);
    return () => {};
  },

  clockJump({ random, running, manager }) {
    const { process } = random.pick([...running, manager]);
    if (process) process.wallOffsetMs += random.between(-30, 30) * DAY_MS;
    return () => {};
  },

  manager({ random, manager }) {
    manager[random.pick(['kill', 'powerOff'])]();
    if (random.chance(0.4)) manager.wipe();
    return () => manager.process ?? manager.start();
  },
};
