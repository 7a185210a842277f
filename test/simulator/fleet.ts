import { disagreement, leftover } from './convergence.ts';
import { Storm } from './storm.ts';

const SETTINGS = ['set/1', 'set/2', 'set/3'];
const RETAIN = { retain: true };
const SHARE = '$share/workers/jobs';

/**
 * A storm over what spans brokers: devices that roam in their cluster with wills and retained flags, settings that are
 * retained and deleted from anywhere, and jobs for a shared group.
 */
export class Fleet extends Storm {
  #devices = [];
  #watchers = [];
  #workers = [];
  #jobs = new Map();
  #count = 0;

  get owedCount() {
    return this.#jobs.size;
  }

  populate(host) {
    const { random } = this.world;
    const version = random.pick([4, 5]);
    if (random.chance(0.8)) this.#addDevice(host, version);
    if (random.chance(0.6)) this.#watchers.push(this.#addSubscriber(host, 'watcher', version, '+/+', 1));
    if (random.chance(0.5)) {
      const worker = this.#addSubscriber(host, 'worker', version, SHARE, 2);
      this.#workers.push(worker.on('message', ({ payload }) => this.#jobs.get(String(payload)).done++));
    }
    const sender = this.enlist(host, `${host.name}-sender`, { persistent: true });
    sender.on('acknowledged', ({ topic, payload }, reason) => {
      // The answer to a QoS 2 message that is sent again does not repeat that nobody subscribes.
      if (topic === 'jobs') this.#jobs.get(String(payload)).acknowledged = reason === 0 && this.#workers.length > 0;
    });
    sender.act = () => this.#send(sender);
  }

  unrest() {
    const { brokers } = this.world;
    const undone = [...this.#jobs].find(([, { acknowledged, done }]) => acknowledged && done === 0);
    return (
      disagreement(brokers) ??
      this.unanswered() ??
      undone?.[0].concat(' is lost') ??
      leftover(brokers) ??
      this.#retainedFault()
    );
  }

  #addDevice(host, version) {
    const { random, brokers } = this.world;
    const topic = `state/${host.name}`;
    const will = { topic, payload: 'offline', qos: random.integer(0, 2), retain: true };
    const device = this.enlist(host, `${host.name}-device`, { version, will, persistent: random.chance(0.5) });
    device.on('connected', () => device.publish(topic, 'online', 1, RETAIN));
    device.on('acknowledged', (_, reason) => reason >= 0x80 && device.drop());
    device.act = () => {
      if (random.chance(0.05)) device.moveTo(random.pick(brokers.filter(({ cluster }) => cluster === host.cluster)));
    };
    this.#devices.push(device);
  }

  #addSubscriber(host, role, version, filter, qos) {
    const { random } = this.world;
    const client = this.enlist(host, `${host.name}-${role}`, { version, persistent: true, receiveMaximum: 2 });
    this.subscribe(client, filter, qos);
    client.act = () => random.chance(0.03) && client.drop();
    return client;
  }

  #send(sender) {
    const { random } = this.world;
    if (sender.unacknowledged > 10) return;
    const value = `${sender.id}#${++this.#count}`;
    const qos = random.integer(1, 2);
    this.#jobs.set(value, { qos, acknowledged: false, done: 0 });
    sender.publish('jobs', value, qos);
    if (random.chance(0.3)) sender.publish(random.pick(SETTINGS), random.chance(0.3) ? '' : value, qos, RETAIN);
  }

  #retainedFault() {
    const { world } = this;
    const doubled = [...this.#jobs].find(([, { qos, done }]) => qos === 2 && done > 1);
    if (doubled) world.fail(`${doubled[0]} is doubled`);
    const [values, ...others] = world.brokers.map((host) => world.retainedAt(host, '+/+').join(' '));
    const other = others.findIndex((theirs) => theirs !== values);
    if (other >= 0) return `${world.brokers[other + 1].name} has [${others[other]}], not [${values}]`;
    const liar = this.#devices.find(({ will }) => !values.includes(`${will.topic}=online`));
    if (liar) return `${liar.id} is connected, and not said to be online`;
    for (const { id, received } of this.#watchers) {
      const last = new Map(received.map(({ topic, payload }) => [topic, `${topic}=${payload}`]));
      const seen = [...last.values()].filter((value) => !value.endsWith('='));
      if (seen.sort().join(' ') !== values) return `${id} ends on [${seen}], not [${values}]`;
    }
  }
}
