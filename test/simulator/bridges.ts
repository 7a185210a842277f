import { ForeignBroker } from '../broker/bridges/foreign-broker.ts';
import { configure } from '../broker/bridges/simulated.ts';
import { disagreement, leftover } from './convergence.ts';
import { Storm } from './storm.ts';

/**
 * A storm over a bridge that carries everything both ways, and that most members of one cluster may run. Nothing may be
 * lost or come back. Clients publish at QoS 2, so whatever the remote gets twice is the bridge's doing.
 */
export class Bridges extends Storm {
  owedCount = 0;
  settlesFirst = true;
  remote = new ForeignBroker({ v5: this.world.seed % 3 > 0, bit: 'honour' });
  #subscribers = [];
  #acknowledged = [];
  #emitted = [];
  #count = 0;

  populate(host) {
    const { random } = this.world;
    if (host.name === 'a1' || (host.cluster === 'a' && random.chance(0.8))) configure(this.world, host, this.remote);
    const client = this.enlist(host, `${host.name}-client`, { persistent: true });
    this.subscribe(client, '#', 2);
    client.on('acknowledged', ({ payload }, reason) => reason < 0x80 && this.#acknowledged.push(String(payload)));
    client.act = () => {
      if (client.unacknowledged < 5) client.publish('out', `out ${++this.#count}`, 2);
      this.#emitted.push(`in ${this.#count++}`);
      this.remote.emit('in', this.#emitted.at(-1));
      if (random.chance(0.01)) this.remote.dropAll();
    };
    this.#subscribers.push(client);
  }

  unrest() {
    const { brokers } = this.world;
    return (
      disagreement(brokers) ?? this.unanswered() ?? this.#checkHosts() ?? this.#checkMessages() ?? leftover(brokers)
    );
  }

  #checkHosts() {
    const views = this.world.brokers.filter(({ cluster }) => cluster === 'a').map((host) => host.status().bridges[0]);
    if (views.some((view) => !view?.connected)) return 'the bridge is not connected';
    if (new Set(views.map(({ host }) => host)).size > 1) return 'the members disagree on its host';
  }

  #checkMessages() {
    const { world, remote } = this;
    const echo = remote.payloads.find((payload) => payload.startsWith('in'));
    if (echo) world.fail(`the remote has had ${echo} back`);
    this.owedCount = this.#acknowledged.length + this.#emitted.length * this.#subscribers.length;
    for (const { id, payloads } of this.#subscribers) {
      const own = payloads.filter((payload) => payload.startsWith('out'));
      if (new Set(own).size < own.length) world.fail(`${id} has had an echo`);
    }
    return [
      lacking('the remote', remote.payloads, this.#acknowledged),
      ...this.#subscribers.map(({ id, payloads }) => lacking(id, payloads, this.#emitted)),
    ].find(Boolean);
  }
}

function lacking(who, payloads, owed) {
  const had = new Set(payloads);
  const missing = owed.filter((payload) => !had.has(payload));
  return missing.length > 0 && `${who} lacks ${missing}`;
}
