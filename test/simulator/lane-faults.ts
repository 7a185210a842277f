// Faults that aim at lanes. They have the form of those in faults.ts.

/** Clients' ids end in letters or digits, so these split them in ever other ways. */
export function drawLanes(random) {
  const endings = (letters) => [...letters].filter(() => random.chance(0.4)).map((letter) => `*${letter}`);
  const lanes = ['one', 'two']
    .filter(() => random.chance(0.7))
    .map((name) => [name, { clientIds: ['nobody', ...endings('xyzdersw0123')], threads: random.integer(1, 2) }]);
  return Object.fromEntries(lanes);
}

const someWorker = ({ random, running }) => random.pick(running.flatMap(({ workers }) => [...workers]));

export const LANE_FAULTS = {
  killLane(world, { stir }) {
    stir();
    world.run(world.random.between(0, 5));
    const worker = someWorker(world);
    world.trace(`kill lane ${worker?.lane} of ${worker?.host.name}`);
    worker?.kill();
    return () => {};
  },

  hangLane(world) {
    const worker = someWorker(world);
    const durationMs = world.random.pick([300, 2000, 8000]);
    world.trace(`hang lane ${worker?.lane} of ${worker?.host.name} for ${durationMs} ms`);
    worker?.process.pause(durationMs);
    return () => {};
  },

  changeLanes(world, { stir }) {
    const { brokers, random } = world;
    const change = (share) => {
      for (const host of brokers.filter(() => random.chance(share))) host.setLanes(drawLanes(random));
    };
    stir();
    world.run(random.between(0, 5));
    change(0.5);
    return () => change(0.3);
  },
};
