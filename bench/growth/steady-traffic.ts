import { mqttClient } from '../../test/support/mqtt.ts';
import { until } from '../../test/support/wait.ts';

const PAYLOAD_BYTES = 64;
const DRAIN_MS = 30_000;
const PERSISTENT = { clean: false, properties: { sessionExpiryInterval: 3600 } };

/** At each broker, a publisher for each QoS, and a persistent subscriber to all of them, which checks their numbers. */
export class SteadyTraffic {
  deliveries = 0;
  #sent = 0;
  #subscribers = 0;
  readonly #publishers = [];
  #failure;

  static async connect(scope, brokers) {
    const traffic = new SteadyTraffic();
    for (const { name, mqttPort } of brokers) {
      const connect = (options) => mqttClient(scope, { host: '127.0.0.1', port: mqttPort }, options);
      await traffic.#follow(await connect({ clientId: `steady-${name}`, ...PERSISTENT }));
      for (const qos of [0, 1, 2]) {
        traffic.#publishers.push({ client: await connect(), topic: `steady/${name}/${qos}`, qos });
      }
    }
    return traffic;
  }

  publish(count) {
    if (this.#failure) throw new Error(this.#failure);
    for (const end = this.#sent + count; this.#sent < end; this.#sent++) {
      const payload = Buffer.alloc(PAYLOAD_BYTES);
      payload.writeUInt32BE(this.#sent);
      for (const { client, topic, qos } of this.#publishers) client.publish(topic, payload, { qos });
    }
  }

  async finish() {
    const owed = this.#sent * this.#publishers.length * this.#subscribers;
    await until(() => this.#failure || this.deliveries === owed, 'the last numbered messages', DRAIN_MS);
    if (this.#failure) throw new Error(this.#failure);
  }

  async #follow(subscriber) {
    const next = new Map();
    this.#subscribers++;
    subscriber.removeAllListeners('message').on('message', (topic, payload) => {
      const [number, expected] = [payload.readUInt32BE(), next.get(topic) ?? 0];
      if (number !== expected) this.#failure ??= `message ${number} of ${topic} came in the place of ${expected}`;
      next.set(topic, number + 1);
      this.deliveries++;
    });
    await subscriber.subscribeAsync('steady/#', { qos: 2 });
  }
}
