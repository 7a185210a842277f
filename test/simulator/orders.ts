import packets from 'mqtt-packet';
import { disagreement, leftover } from './convergence.ts';
import { Storm } from './storm.ts';

const SELECTOR = { 'skerry-selector': 'size > 2' };

/**
 * A storm over what JMS adds: transactions whose messages have priorities and delays, for durable subscribers and
 * a shared group with selectors. All is at QoS 2, so every count is exact.
 */
export class Orders extends Storm {
  owedCount = 0;
  settlesFirst = true;
  /** Each has the clients that together must get every selected message once. */
  #audiences = [];
  #group = { clients: [], selective: true };
  #transactions = new Map();
  #count = 0;

  populate(host) {
    const { random } = this.world;
    const selective = random.chance(0.5);
    this.#audiences.push({ clients: [this.#addSubscriber(host, 'durable', 'orders/+', selective)], selective });
    if (random.chance(0.5)) this.#group.clients.push(this.#addSubscriber(host, 'member', '$share/g/orders/#', true));
    const sender = this.enlist(host, `${host.name}-sender`, { persistent: true });
    sender.on('acknowledged', ({ payload }, reason) => {
      this.#transactions.get(payload).refused = reason >= 0x80;
    });
    sender.act = () => this.#commit(sender);
  }

  unrest() {
    const { brokers } = this.world;
    const audiences = [...this.#audiences, this.#group].filter(({ clients }) => clients.length > 0);
    this.owedCount = 0;
    return (
      disagreement(brokers) ??
      this.unanswered() ??
      audiences.map((audience) => this.#check(audience)).find(Boolean) ??
      leftover(brokers)
    );
  }

  #addSubscriber(host, role, filter, selective) {
    const client = this.enlist(host, `${host.name}-${role}`, { persistent: true, receiveMaximum: 3 });
    this.subscribe(client, filter, 2, selective ? SELECTOR : undefined);
    client.act = () => this.world.random.chance(0.03) && client.drop();
    return client;
  }

  #commit(sender) {
    const { random } = this.world;
    if (sender.unacknowledged > 5) return;
    const orders = Array.from({ length: random.integer(1, 4) }, () => ({
      number: ++this.#count,
      sender: sender.id,
      size: random.integer(1, 4),
      priority: random.pick([4, 4, 9]),
      delayMs: random.pick([0, 0, 0, 1500]),
    }));
    const payload = Buffer.concat(orders.map(encode));
    this.#transactions.set(payload, { orders, refused: false });
    sender.publish('$transaction', payload, 2);
  }

  #check({ clients, selective }) {
    const taken = [...this.#transactions.values()].flatMap(({ orders, refused }) => (refused ? [] : orders));
    const owed = new Map(taken.filter(({ size }) => !selective || size > 2).map((order) => [order.number, order]));
    this.owedCount += owed.size;
    const latest = new Map();
    for (const { id, payloads } of clients) {
      for (const number of payloads.map(Number)) {
        const order = owed.get(number);
        if (!owed.delete(number)) this.world.fail(`${id} has ${number} twice, or was never owed it`);
        const kind = `${order.sender} ${order.priority} ${order.delayMs}`;
        if (clients !== this.#group.clients && latest.get(kind) > number) this.world.fail(`${id} has ${number} late`);
        latest.set(kind, number);
      }
    }
    return owed.size > 0 && `${clients[0].id} lacks ${[...owed.keys()]}`;
  }
}

function encode({ number, size, priority, delayMs }) {
  const userProperties = {
    size: String(size),
    'skerry-types': 'size=int',
    JMSPriority: String(priority),
    'skerry-delay-ms': String(delayMs),
  };
  const packet = { cmd: 'publish', topic: `orders/${size}`, payload: String(number), properties: { userProperties } };
  return packets.generate(packet, { protocolVersion: 5 });
}
