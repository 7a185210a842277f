// Whole brokers and a manager in the simulator, while what they say to each other is damaged behind the encryption.
// A holder of the key can mislead the others, so agreement is not asked for: only that each broker goes on serving.
import test from 'ava';
import { applyChange } from '../../broker/access/changes.ts';
import { FrameQueue } from '../../wire/link/frames.ts';
import { World } from '../simulator/world.ts';
import { checkLog, checkServes } from './bystander.ts';
import { mutateBytes, mutateFrame } from './mutations.ts';
import { connectPacket, encode, laterPacket } from './packets.ts';
import { fuzz } from './runs.ts';

/** Each hands `damage` what passes one layer, and gives the function that ends this. */
const TAPS = {
  'frames on links and on the LAN channel'(_world, damage) {
    const { push } = FrameQueue.prototype;
    FrameQueue.prototype.push = function (frame, kind) {
      return push.call(this, damage(frame, mutateFrame), kind);
    };
    return () => Object.assign(FrameQueue.prototype, { push });
  },

  datagrams({ internet }, damage) {
    const { attach } = internet;
    internet.attach = (...args) => {
      const network = attach.apply(internet, args);
      const { unicast, multicast } = network;
      network.unicast = (payload, lan) => unicast(damage(payload, mutateFrame), lan);
      network.multicast = (payload) => multicast(damage(payload, mutateFrame));
      return network;
    };
    return () => {};
  },

  'bytes on links'({ internet }, damage) {
    for (const host of internet.hosts.values()) {
      const { own } = host;
      host.own = (end) => {
        const { write } = end;
        end.write = (bytes) => write.call(end, damage(bytes, mutateBytes));
        own.call(host, end);
      };
    }
    return () => {};
  },
};

const RULE = { action: 'add-rule', subject: 'user crane', rule: { right: 'read', filter: 'f/%u/#' } };

/** A damaged address leads to a host that is off. */
class Hosts extends Map {
  get(name) {
    return super.get(name) ?? { name, lan: 'nowhere', powered: false };
  }
}

/** Clients that keep to the protocol, and faults, so that brokers have cause to say all that they can. */
function keepBusy(world, random, hosts) {
  const host = random.pick(hosts);
  const roll = random.next();
  if (!host.process) host.start();
  else if (roll < 0.02) host.kill();
  else if (roll < 0.04) host.stop();
  else if (roll < 0.06) world.process.after(random.pick([500, 6000]), world.isolate(host));
  else if (roll < 0.1) applyChange(host.broker.access.roster, RULE);
  else {
    const stream = host.connect(world.process);
    const packets = [connectPacket(random, 5), ...Array.from({ length: 5 }, () => laterPacket(random))];
    for (const packet of packets) stream.write(encode(packet, 5));
    world.process.after(random.pick([100, 2000]), () => stream.destroy());
  }
  world.run(random.pick([10, 200]));
}

for (const [layer, tap] of Object.entries(TAPS)) {
  test.serial(`brokers outlive damaged ${layer}`, (t) => {
    fuzz(t, 3, (random, seed) => {
      const world = new World(seed);
      world.internet.hosts = new Hosts(world.internet.hosts);
      const hosts = ['a1', 'a2', 'b1', 'b2', 'c1'].map((name) => world.host(name, name[0]));
      let share = 0;
      let damaged = 0;
      const untap = tap(world, (bytes, mutate) => {
        if (bytes.length === 0 || !random.chance(share)) return bytes;
        const changed = mutate(random, bytes);
        damaged++;
        world.trace(`damaged: ${changed[0] === 0x7b ? changed : changed.toString('hex')}`.slice(0, 2000));
        return changed;
      });
      try {
        for (const host of hosts) host.start();
        world.converge();
        share = random.pick([0.03, 0.1]);
        for (let round = 0; round < 150; round++) keepBusy(world, random, hosts);
        share = 0;

        world.run(5000);
        // What was stored must not keep a broker from starting.
        random.pick(hosts).kill();
        for (const host of hosts) if (!host.process) host.start();
        for (const host of hosts) checkServes(world, host);
        checkLog(world);
        t.not(damaged, 0);
      } catch (error) {
        t.log(world.log.slice(-8).join('\n'));
        throw error;
      } finally {
        untap();
        world.close();
      }
    });
  });
}
