import { Delivery } from './delivery.ts';
import { FAULTS } from './faults.ts';
import { LETTER_FAULTS } from './letter-faults.ts';

const TOPICS = ['$ordered/a', '$ordered/a/1', '$ordered/b', '$ordered/b', 'plain'];
const FILTERS = ['$ordered/#', '$ordered/#', '$ordered/a/#', '$ordered/+', '$ordered/b', 'plain'];
const EVERY_FAULT = { ...FAULTS, ...LETTER_FAULTS };
/** These come up twice as often. */
const AGAIN = Object.fromEntries(
  ['partition', 'cutSite', 'powerOff', 'shunned', 'brokenViewChange'].map((name) => [
    `${name} again`,
    EVERY_FAULT[name],
  ]),
);

/** A storm over ordered topics, with some ordinary messages on the same connections. */
export class Ordered extends Delivery {
  rounds = this.world.random.pick([1, 1, 1, 1, 2]);
  maxClusters = this.world.random.pick([3, 4, 6]);
  repertoire = { ...EVERY_FAULT, ...AGAIN };
  pauseMs = 1500;
  habits = { filters: FILTERS, firstChange: 0.8, laterChange: 0.06, maxUnacknowledged: 20 };

  /** Many last for long enough that a ring forms behind them. */
  faultMs() {
    const { random } = this.world;
    return random.between(0.5, 1) * random.pick([600, 5000, 13_000]);
  }

  populate(host) {
    const { random } = this.world;
    for (const letter of 'xy'.slice(0, random.pick([0, 1, 1, 1, 1, 2]))) {
      this.addClient(host, letter, { persistent: random.chance(0.7), version: random.pick([4, 5, 5]) });
    }
  }

  subscriptionQos() {
    return this.world.random.pick([0, 1, 1, 2, 2]);
  }

  publish(client) {
    const { random } = this.world;
    const paddingBytes = random.chance(0.01) ? random.pick([3000, 20_000, 140_000]) : 0;
    this.checker.publish(client, random.pick(TOPICS), random.integer(0, 2), paddingBytes);
  }

  unrest() {
    return super.unrest() ?? ringFault(this.world.brokers);
  }

  settle() {
    super.settle();
    this.checker.order.compare();
    // Long enough for those who no longer use ordered topics to give up their place.
    if (this.rounds > 1 && this.world.random.chance(0.1)) this.world.run(70_000);
  }
}

/** A healed network has one ring, with three voters where there are three brokers, and one last number. */
export function ringFault(hosts) {
  const statuses = hosts.map((host) => ({ name: host.name, ...host.status().ordering }));
  const [first] = statuses;
  if (statuses.every(({ state }) => state === undefined)) return undefined;
  const last = Math.max(...statuses.map(({ number }) => number));
  for (const { name, state, voters, number } of statuses) {
    if (state !== 'ordering') return `${name} is ${state}`;
    if (String(voters) !== String(first.voters)) return `${name} has the voters ${voters}, not ${first.voters}`;
    if (number !== null && number !== last) return `${name} is at ${number} of ${last}`;
  }
  if (first.voters.length < Math.min(3, hosts.length)) return `the only voters are ${first.voters}`;
}
