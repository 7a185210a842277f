import { Checker } from './checker.ts';
import { disagreement, leftover, tableFault } from './convergence.ts';
import { Storm } from './storm.ts';

const TOPICS = ['a', 'a/1', 'a/2', 'b/1', 'b/2', 'b/2/x', 'c', 'd'];
const FILTERS = [...TOPICS, '#', 'a/#', 'b/+', '+/1', '+'];

/** A storm over ordinary messages and changing subscriptions. */
export class Delivery extends Storm {
  checker = new Checker(this.world);
  /** How likely a client is to change a subscription when it acts, with none and with some. */
  habits = { filters: FILTERS, firstChange: 0.7, laterChange: 0.12, maxUnacknowledged: 30 };

  get owedCount() {
    return this.checker.owedCount;
  }

  populate(host) {
    const { random } = this.world;
    for (const letter of 'xy'.slice(0, random.integer(0, 2))) {
      const options = {
        persistent: random.chance(0.6),
        version: random.pick([4, 5]),
        receiveMaximum: random.pick([2, 100]),
      };
      this.addClient(host, letter, options);
    }
  }

  addClient(host, letter, options) {
    const client = this.checker.watch(this.enlist(host, `${host.name}${letter}`, options));
    client.act = () => this.#act(client);
  }

  subscriptionQos() {
    return this.world.random.integer(0, 2);
  }

  publish(client) {
    const { random } = this.world;
    const [topic, qos] = [random.pick(TOPICS), random.integer(0, 2)];
    this.checker.publish(client, topic, qos, random.chance(0.02) ? random.pick([3000, 20_000, 20_000, 140_000]) : 0);
  }

  unrest() {
    const { brokers } = this.world;
    return (
      this.clients.find((client) => this.checker.isBusy(client))?.id.concat(' is not served') ??
      disagreement(brokers) ??
      this.checker.missing() ??
      tableFault(brokers) ??
      leftover(brokers)
    );
  }

  settle() {
    super.settle();
    this.checker.allIsKnown();
  }

  #act(client) {
    const { checker, habits, world } = this;
    const { random } = world;
    const filters = checker.filtersOf(client);
    if (random.chance(filters.length === 0 ? habits.firstChange : habits.laterChange) && !checker.isBusy(client)) {
      const filter = random.pick(habits.filters);
      world.trace(`${client.id} ${filters.includes(filter) ? 'unsubscribes from' : 'subscribes to'} ${filter}`);
      if (filters.includes(filter)) checker.unsubscribe(client, filter);
      else checker.subscribe(client, filter, this.subscriptionQos());
    } else if (random.chance(0.02)) client.drop();
    else {
      for (let count = random.integer(1, 3); count > 0 && client.unacknowledged < habits.maxUnacknowledged; count--) {
        this.publish(client);
      }
    }
  }
}
