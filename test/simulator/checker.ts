import { matches } from '../support/naive-match.ts';
import { OrderChecker } from './order-checker.ts';

/** The brokers that one says that it reaches now. */
function reachedBy(host) {
  const { members, tree } = host.status();
  return [
    ...members,
    ...tree.filter(({ cluster, attached }) => attached && cluster !== host.cluster).flatMap((node) => node.members),
  ];
}

/** Of a cluster with two representatives, a broker may list the half that is cut off while the other half answers. */
function isListedInError(world, host, name) {
  const other = world.brokers.find((broker) => broker.name === name);
  const represents = (broker) => broker.cluster === other.cluster && broker.broker.router.representative;
  return !world.internet.open(host, other) && world.running.filter(represents).length > 1;
}

/** The messages that keep their order among themselves. */
function lineOf({ publisher, qos, topic }) {
  return `${publisher.id} ${qos} ${topic.startsWith('$ordered/')}`;
}

/**
 * Holds a network to its promises. It keeps its own record of what clients sent and saw, and knows nothing of streams,
 * cursors or tables. All publishing and subscribing goes through it.
 */
export class Checker {
  owedCount = 0;
  #messages = new Map();
  #clients = new Map();

  constructor(private readonly world) {
    this.order = new OrderChecker(world);
  }

  watch(client) {
    const record = { client, published: 0, session: 0, subscriptions: new Map(), got: new Map(), latest: new Map() };
    this.#clients.set(client, record);
    let hadSession = client.connected;
    client.on('connected', (sessionPresent) => {
      if (client.persistent && hadSession && !sessionPresent) this.world.fail(`${client.id} has lost its session`);
      hadSession = true;
    });
    client.on('closed', () => {
      if (client.persistent) return;
      for (const filter of record.subscriptions.keys()) this.#end(record, filter);
      record.session++;
    });
    client.on('sent', ({ payload }) => this.#sent(this.#find(payload)));
    client.on('acknowledged', ({ payload }, reason) =>
      Object.assign(this.#find(payload), { acknowledged: reason < 0x80 }),
    );
    client.on('message', (packet) => this.#arrived(record, packet));
    return client;
  }

  publish(client, topic, qos, paddingBytes = 0) {
    const number = ++this.#clients.get(client).published;
    const id = `${client.id}#${number}`;
    this.#messages.set(id, { id, publisher: client, number, topic, qos, paddingBytes, sends: 0 });
    client.publish(topic, `${id} ${'x'.repeat(paddingBytes)}`, qos);
  }

  subscribe(client, filter, qos) {
    const record = this.#clients.get(client);
    const { host } = client;
    const { session } = record;
    const reachedBefore = reachedBy(host);
    const unconfirmed = host.counters.unconfirmedSubscriptions;
    const { broker } = host;
    const subscription = { filter, qos, knownTo: new Set(), owed: [] };
    record.busy = true;
    client.subscribe(filter, qos, () => {
      record.busy = false;
      record.subscriptions.set(filter, subscription);
      subscription.knownTo.add(host.name);
      const confirmed = host.counters.unconfirmedSubscriptions === unconfirmed && host.broker === broker;
      if (!confirmed || record.session !== session) return;
      for (const name of reachedBy(host)) {
        if (reachedBefore.includes(name) && !isListedInError(this.world, host, name)) subscription.knownTo.add(name);
      }
    });
  }

  unsubscribe(client, filter) {
    const record = this.#clients.get(client);
    this.#end(record, filter);
    record.busy = true;
    client.unsubscribe(filter, () => {
      record.busy = false;
    });
  }

  filtersOf(client) {
    return [...this.#clients.get(client).subscriptions.keys()];
  }

  isBusy(client) {
    return this.#clients.get(client).busy;
  }

  /** The tables have been seen to be equal, so every broker knows of every subscription. */
  allIsKnown() {
    for (const { subscriptions } of this.#clients.values()) {
      for (const { knownTo } of subscriptions.values()) for (const { name } of this.world.brokers) knownTo.add(name);
    }
  }

  /** Something that is owed, and has not arrived. */
  missing() {
    for (const { client, subscriptions, got } of this.#clients.values()) {
      if (client.unacknowledged > 0) return `${client.id} waits for an acknowledgement`;
      for (const { filter, owed } of subscriptions.values()) {
        const lost = owed.find(({ id, acknowledged }) => acknowledged && !got.has(id));
        if (lost) return `${lost.id} on ${lost.topic} is lost: it is owed to ${client.id} for ${filter}`;
      }
    }
  }

  #find(payload) {
    const message = this.#messages.get(payload.toString().split(' ')[0]);
    return message ?? this.world.fail(`nobody published ${payload}`);
  }

  #sent(message) {
    this.world.detail?.(`${message.id} is published on ${message.topic} at QoS ${message.qos}`);
    if (++message.sends > 1 || message.qos === 0) return;
    for (const { subscriptions } of this.#clients.values()) {
      for (const { filter, qos, knownTo, owed } of subscriptions.values()) {
        if (qos === 0 || !knownTo.has(message.publisher.host.name) || !matches(filter, message.topic)) continue;
        owed.push(message);
        this.owedCount++;
      }
    }
  }

  /** A subscription that ends is owed nothing more, but what it did get must have had no gap. */
  #end({ client, subscriptions, got, latest }, filter) {
    for (const message of subscriptions.get(filter).owed) {
      const { id, number, acknowledged } = message;
      if (acknowledged && !got.has(id) && number < latest.get(lineOf(message))) {
        this.world.fail(`${id} is lost: ${client.id} got later messages, and not that one`);
      }
    }
    subscriptions.delete(filter);
  }

  #arrived({ client, session, got, latest }, packet) {
    const { topic, payload, qos, dup } = packet;
    const message = this.#find(payload);
    const { id, publisher, number, sends } = message;
    if (topic !== message.topic || payload.length !== id.length + 1 + message.paddingBytes || qos > message.qos) {
      this.world.fail(`${id} reached ${client.id} changed`);
    }
    this.world.detail?.(`${client.id} gets ${id} on ${topic} at QoS ${qos}${dup ? ' again' : ''}`);
    if (topic.startsWith('$ordered/')) this.order.arrived(client, message, packet);
    const earlier = got.get(id);
    if (earlier) {
      // MQTT itself repeats at QoS 1, and so does a publisher at QoS 2 whose session has ended.
      const redelivered = qos === 1 && dup;
      const once = message.qos === 2 && publisher.persistent && earlier.session === session;
      if (!redelivered && (once || ++earlier.copies > sends)) this.world.fail(`${id} is doubled at ${client.id}`);
      earlier.session = session;
      return;
    }
    got.set(id, { copies: 1, session });
    const line = lineOf(message);
    // What was sent twice has two places in the order.
    if (sends === 1 && number < latest.get(line)) this.world.fail(`${id} is out of order at ${client.id}`);
    if (!(number < latest.get(line))) latest.set(line, number);
  }
}
