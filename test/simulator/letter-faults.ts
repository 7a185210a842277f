// Faults that aim at what brokers say about ordered topics. They have the form of those in faults.ts.

/** Puts `meddle(host, letter, deliver)` before each running broker's mailroom. Gives the function that ends that. */
export function intercept(world, meddle) {
  const mailrooms = world.running.map((host) => {
    const { process, broker } = host;
    const { mailroom } = broker.router.ordered;
    const receive = mailroom.receive.bind(mailroom);
    // A token is changed by whoever holds it, so each delivery is a copy.
    const copy = (letter) => (letter.attachment ? letter : structuredClone(letter));
    mailroom.receive = (letter) => {
      if (letter.from.name === host.name) return receive(letter);
      meddle(host, letter, (delayMs) => process.after(delayMs, () => receive(copy(letter))));
    };
    return mailroom;
  });
  return () => {
    for (const mailroom of mailrooms) delete mailroom.receive;
  };
}

export const LETTER_FAULTS = {
  /** Tokens and all else are lost, doubled and overtaken. */
  badPost(world) {
    const { random } = world;
    const loss = random.pick([0.05, 0.3]);
    const lateMs = random.pick([50, 1000, 8000]);
    return intercept(world, (_host, _letter, deliver) => {
      if (!random.chance(loss)) deliver(random.chance(0.1) ? random.between(0, lateMs) : 0);
      if (random.chance(0.2)) deliver(random.between(0, lateMs));
    });
  },

  /** One broker is heard by only some, with the network none the wiser. The others then form a ring without it. */
  shunned(world) {
    const { random, brokers } = world;
    const victim = random.pick(brokers);
    const deaf = brokers.filter(() => random.chance(0.7));
    const late = [];
    world.trace(`${deaf.map(({ name }) => name)} get nothing from ${victim.name}`);
    const end = intercept(world, (host, letter, deliver) => {
      if (letter.from.name === victim.name && deaf.includes(host)) late.push(deliver);
      else deliver(0);
    });
    return () => {
      end();
      for (const deliver of late) deliver(random.between(0, 100));
    };
  },

  /** The token is held up until the voters give it up, and then comes after all, in the middle of their view change. */
  lateToken(world, { stir }) {
    const { random } = world;
    const step = random.pick(['promise', 'install', 'installed']);
    let late = [];
    const release = () => {
      for (const deliver of late ?? []) deliver(random.between(0, 50));
      late = undefined;
    };
    const end = intercept(world, (_host, { type }, deliver) => {
      if (type === step) release();
      if (type === 'token' && late) late.push(deliver);
      else deliver(type === step ? random.between(0, 600) : 0);
    });
    stir();
    for (let steps = 0; steps < 50 && late; steps++) world.run(100);
    return () => {
      end();
      release();
    };
  },

  /** A voter restarts, and brokers crash or are cut off at any step of the view changes that follow. */
  brokenViewChange(world) {
    const { random, running } = world;
    const heals = [];
    const strike = (host, how) => {
      world.trace(`${how}: ${host.name}`);
      if (how === 'isolate') return heals.push(world.isolate(host));
      host[how]();
      const restart = () => host.process ?? host.start();
      world.timeline.after(random.between(0, 3000), restart);
      heals.push(restart);
    };
    let left = 3;
    let over = false;
    const end = intercept(world, (host, { type, from }, deliver) => {
      deliver(0);
      if (!['prepare', 'promise', 'install', 'installed'].includes(type) || !random.chance(0.15) || left-- <= 0) return;
      const victim = random.pick([host, world.brokers.find(({ name }) => name === from.name)]);
      const how = random.pick(['kill', 'powerOff', 'isolate']);
      world.timeline.after(random.between(0, 5), () => over || strike(victim, how));
    });
    const voters = running.filter(({ broker }) => broker.router.ordered.parts.sequence.voting);
    if (voters.length > 0) strike(random.pick(voters), 'kill');
    return () => {
      over = true;
      end();
      for (const heal of heals) heal();
    };
  },
};
