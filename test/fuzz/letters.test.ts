// Letters about ordered topics that are damaged, and mostly still pass their schema. A holder of the key can mislead
// the others, so agreement is not asked for: only that each broker goes on serving, and that the letters die down.
import test from 'ava';
import { Carrier } from '../../broker/routing/streams/carrier.ts';
import { World } from '../simulator/world.ts';
import { checkLog, checkServes } from './bystander.ts';
import { mutateJson } from './mutations.ts';
import { fuzz } from './runs.ts';

const CALM_MS = 5000;
const MAX_CALM_LETTERS = 2000;

function keepBusy(world, random, clients) {
  const { host } = random.pick(clients);
  const roll = random.next();
  if (!host.process) host.start();
  else if (roll < 0.04) host.kill();
  else if (roll < 0.06) world.process.after(6000, world.isolate(host));
  for (const client of clients) {
    if (client.connected && random.chance(0.3)) client.publish('$ordered/f', 'x', random.integer(0, 2));
  }
  world.run(random.pick([10, 400]));
}

test.serial('brokers outlive damaged letters', (t) => {
  const { send } = Carrier.prototype;
  t.teardown(() => Object.assign(Carrier.prototype, { send }));
  fuzz(t, 3, (random, seed) => {
    const world = new World(seed);
    let share = random.pick([0.03, 0.1]);
    let letters = 0;
    Carrier.prototype.send = function (parcel) {
      const [run] = parcel.addressee === undefined ? [] : parcel.runs;
      if (run) letters++;
      if (run && random.chance(share)) {
        run.messages = mutateJson(random, run.messages);
        world.trace(`damaged: ${run.messages}`.slice(0, 2000));
      }
      return send.call(this, parcel);
    };
    try {
      const hosts = Object.values(world.build({ a: 2, b: 2, c: 1 }));
      const clients = hosts.map((host) => world.subscriber(host, '$ordered/#', 1, { persistent: true }));
      for (let round = 0; round < 100; round++) keepBusy(world, random, clients);
      share = 0;

      world.run(7000);
      // What was stored must not keep a broker from starting.
      random.pick(hosts).kill();
      for (const host of hosts) if (!host.process) host.start();
      for (const host of hosts) checkServes(world, host);
      world.run(CALM_MS);
      letters = 0;
      world.run(CALM_MS);
      if (letters > MAX_CALM_LETTERS) world.fail(`${letters} letters in ${CALM_MS} ms`);
      checkLog(world);
    } catch (error) {
      t.log(world.log.slice(-8).join('\n'));
      throw error;
    } finally {
      world.close();
    }
  });
});
