// Who can dial whom, at random. Whatever is drawn, the clusters that are no leaves are connected, and so is every leaf
// to one of them. All reach the manager.

const SHAPES = {
  open: () => true,
  /** Some sites only dial out. */
  nat: ({ hidden }, _from, to) => !hidden.includes(to),
  star: ({ hub }, from, to) => from === hub || to === hub,
  sparse: ({ random }) => random.chance(0.15),
  dense: ({ random }) => random.chance(0.7),
};

/** Puts up the firewalls, and gives each cluster's settings. */
export function drawTopology(world, random, clusters, shape = random.pick(['open', 'open', ...Object.keys(SHAPES)])) {
  const shuffled = clusters
    .map((cluster) => [random.next(), cluster])
    .sort(([a], [b]) => a - b)
    .map(([, cluster]) => cluster);
  const [hub, ...others] = shuffled;
  const plan = { random, hub, hidden: others.filter(() => random.chance(0.5)) };
  const leaves = random.chance(0.3) ? others.filter(() => random.chance(0.4)) : [];
  const dials = new Set(
    clusters.flatMap((from) => clusters.filter((to) => SHAPES[shape](plan, from, to)).map((to) => `${from}>${to}`)),
  );
  for (const [index, cluster] of others.entries()) {
    const earlier = shuffled.slice(0, index + 1).filter((other) => !leaves.includes(other));
    if (earlier.some((other) => dials.has(`${cluster}>${other}`) || dials.has(`${other}>${cluster}`))) continue;
    const other = random.pick(earlier);
    dials.add(random.pick([`${cluster}>${other}`, `${other}>${cluster}`]));
  }
  if (shape !== 'open') {
    const allowed = (from, to) =>
      !to.cluster || from.cluster === to.cluster || dials.has(`${from.cluster}>${to.cluster}`);
    world.internet.firewall((from, to) => !allowed(from, to));
  }
  const rule = () => ({ to: random.pick([...clusters, '*']), via: random.pick([...clusters, '*']) });
  const ruled = random.chance(0.25);
  const settings = clusters.map((cluster) => [
    cluster,
    { leaf: leaves.includes(cluster), routes: ruled && random.chance(0.6) ? [rule(), rule()] : [] },
  ]);
  world.trace(`topology ${shape}: ${shape === 'open' ? '' : [...dials]} ${JSON.stringify(settings)}`);
  return Object.fromEntries(settings);
}
