import { disagreement, leftover } from './convergence.ts';
import { Storm } from './storm.ts';

const NEVER_HANDLED = ['offline', 'gone', 'expired'];
const LIST = [
  { name: 'work', exclusive: false },
  { name: 'only', exclusive: true },
];

/**
 * A storm over named services. Instances come and go, and callers use every form of address but `*`, at QoS 2. Each
 * message is handled once, or its sender is told. At rest presence is true, and an exclusive service has one instance.
 */
export class Services extends Storm {
  owedCount = 0;
  #instances = [];
  #callers = [];
  /** By number. */
  #calls = new Map();

  populate(host) {
    const { random } = this.world;
    host.situation.services = LIST;
    for (let number = random.integer(0, 2); number > 0; number--) this.#addInstance(host, 'work', number);
    if (random.chance(0.4)) this.#addInstance(host, 'only', 0);
    this.#addCaller(host);
  }

  unrest() {
    const { brokers } = this.world;
    const copies = this.#instances.filter(({ service, state }) => service === 'only' && state === 'in');
    return (
      disagreement(brokers) ??
      this.unanswered() ??
      (copies.length > 1 ? `the exclusive service has ${copies.map(({ id }) => id)}` : undefined) ??
      this.#presenceFault() ??
      this.#silence() ??
      leftover(brokers)
    );
  }

  #addInstance(host, service, number) {
    const { random } = this.world;
    const filter = `$service/${service}`;
    const client = this.enlist(host, `${host.name}-${service}${number}`, {
      receiveMaximum: 3,
      persistent: random.chance(0.3),
    });
    const ask = (request, ...details) => {
      client.state = 'asking';
      client[request](filter, ...details, ({ cmd, granted }) => {
        client.state = cmd === 'suback' && granted[0] < 0x80 ? 'in' : 'out';
      });
    };
    Object.assign(client, { service, state: 'out', latest: new Map() });
    client.on('connected', () => client.state === 'asking' || ask('subscribe', 2));
    client.on('message', (packet) => {
      if (packet.topic === '$notices') client.state = client.state === 'asking' ? 'asking' : 'out';
      else this.#handled(client, packet);
    });
    client.act = () => {
      if (random.chance(0.05)) client.drop();
      else if (client.state === 'out' && random.chance(0.5)) ask('subscribe', 2);
      else if (client.state === 'in' && random.chance(0.1)) ask('unsubscribe');
    };
    this.#instances.push(client);
  }

  #addCaller(host) {
    const { random, brokers } = this.world;
    const client = this.enlist(host, `${host.name}-caller`, { persistent: true });
    client.subscribe('$presence/work', 0);
    client.subscribe('$notices', 1);
    client.on('acknowledged', ({ payload }, code) => Object.assign(this.#calls.get(payload), { code }));
    client.on('message', ({ topic, payload, dup }) => {
      if (topic === '$notices') this.#told(client, JSON.parse(payload), dup);
      else client.seen = JSON.parse(payload);
    });
    client.act = () => {
      if (client.unacknowledged > 5) return;
      const { cluster, instance } = random.pick(client.seen?.length ? client.seen : [random.pick(brokers)]);
      const topic = `$service/${random.pick(['only', 'work', 'work/.', `work/${cluster}`, `work/${cluster}/${instance}`])}`;
      const number = String(this.#calls.size);
      this.#calls.set(number, { number, client, run: host.process });
      client.publish(topic, number, 2);
    };
    this.#callers.push(client);
  }

  #handled(instance, { payload }) {
    const call = this.#calls.get(String(payload));
    const { number, client } = call;
    // What a restart of the sender's broker leaves in doubt, its client sends again.
    if (this.#isCertain(call)) {
      if (call.by && call.by !== instance) this.world.fail(`${call.by.id} and ${instance.id} both have ${number}`);
      if (call.by && call.at === instance.host.process) this.world.fail(`${instance.id} has ${number} twice`);
      if (!call.by && instance.latest.get(client) > Number(number))
        this.world.fail(`${instance.id} has ${number} late`);
      instance.latest.set(client, Number(number));
    }
    Object.assign(call, { by: instance, at: instance.host.process });
  }

  #told(client, { reason, excerpt }, duplicate) {
    const call = this.#calls.get(excerpt);
    if (call.client !== client) this.world.fail(`${client.id} is told of ${excerpt}, which it did not send`);
    if (call.reason && !duplicate && this.#isCertain(call)) this.world.fail(`${client.id} is told twice of ${excerpt}`);
    call.reason = reason;
  }

  #isCertain({ client, run }) {
    return client.host.process === run;
  }

  #presenceFault() {
    const online = this.#instances.filter(({ service, state }) => service === 'work' && state === 'in');
    const truth = String(online.map(({ id }) => id).sort());
    const wrong = this.#callers.find(({ seen }) => String(seen?.map(({ instance }) => instance).sort()) !== truth);
    return wrong && `${wrong.id} sees ${wrong.seen?.map(({ instance }) => instance)}, not ${truth}`;
  }

  #silence() {
    const certain = [...this.#calls.values()].filter((call) => this.#isCertain(call));
    const denied = certain.find(({ by, code, reason }) => by && (code !== 0 || NEVER_HANDLED.includes(reason)));
    if (denied) this.world.fail(`${denied.number} was handled, and its sender heard ${denied.reason ?? denied.code}`);
    const owed = certain.filter(({ code }) => code === 0);
    this.owedCount = owed.length;
    const silent = owed.find(({ by, reason }) => !by && (reason === undefined || reason === 'parked'));
    return silent && `${silent.number} of ${silent.client.id} is lost, with the notice ${silent.reason}`;
  }
}
