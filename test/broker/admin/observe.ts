/** Runs the simulation until what a broker's observer was asked has an answer. */
export async function observe(world, host, ask) {
  let outcome = null;
  host.process.run(() =>
    ask(host.broker.observer).then((value) => {
      outcome = value;
    }),
  );
  for (let steps = 0; steps < 3000; steps++) {
    for (let turns = 0; turns < 8; turns++) await undefined;
    if (outcome) return outcome;
    world.run(10);
  }
  world.fail('the observer never answered');
}

export function networkAt(world, host) {
  return observe(world, host, (observer) => observer.network());
}
