import assert from 'node:assert/strict';
import { metered } from '../../test/simulator/meter.ts';
import { World } from '../../test/simulator/world.ts';

export const PAYLOAD_BYTES = 256;
/** For the last acknowledgements. */
const TAIL_MS = 2000;

/** All of one length. */
export function topicOf(number) {
  return `plant/readings/${String(number).padStart(3, '0')}`;
}

/** A source cluster, and clusters of one broker that each subscribe to all that it publishes. */
export class Broadcast {
  world = new World();
  #arrived = 0;

  constructor(clusters, { origins = 1, ...settings } = {}) {
    const { world } = this;
    const sites = Array.from({ length: clusters }, (_, number) => `site-${number}`);
    const start = (name, cluster) => {
      const host = world.host(name, cluster, settings).start();
      world.until(() => host.broker.router.ready, `${name} to be ready`);
      return host;
    };
    // It comes last, as most clusters are at the foot of the tree.
    this.sinks = sites.map((site) => start(`${site}-host`, site));
    this.origins = Array.from({ length: origins }, (_, number) => start(`source-host-${number}`, 'source'));
    [this.source] = this.origins;
    world.converge();
    for (const host of this.sinks) {
      const subscriber = world.client(host, { receiveMaximum: 65_535 });
      subscriber.subscribe('plant/#', 1);
      subscriber.on('message', () => this.#take(subscriber));
    }
    world.run(1000);
  }

  /** By cluster, its parent or null. */
  get parents() {
    return new Map(this.source.status().tree.map(({ cluster, parent }) => [cluster, parent]));
  }

  /**
   * Publishes `burst` messages at a time, which take turns among the topics and the publishers, and whose payloads
   * are random. Gives the meter that ran meanwhile, and throws unless all arrived everywhere.
   */
  send({ qos, messages, burst, pauseMs, topics, publishers = 1 }) {
    const { world, origins, sinks } = this;
    const clients = Array.from({ length: publishers }, (_, number) => world.client(origins[number % origins.length]));
    this.#arrived = 0;
    const publishAll = () => {
      for (let sent = 0; sent < messages; world.run(pauseMs)) {
        for (const client of clients) client.cork();
        for (const end = sent + burst; sent < end; sent++) {
          const payload = Buffer.from(world.random.id(PAYLOAD_BYTES), 'base64url');
          clients[sent % publishers].publish(topicOf(sent % topics), payload, qos);
        }
        for (const client of clients) client.uncork();
      }
      world.until(() => this.#arrived >= messages * sinks.length, 'all messages');
      world.run(TAIL_MS);
    };
    const meter = metered(world, publishAll, { reading: false });
    assert.equal(this.#arrived, messages * sinks.length);
    for (const client of clients) client.leave();
    return meter;
  }

  #take({ received }) {
    this.#arrived++;
    received.length = 0;
  }
}
