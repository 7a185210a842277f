import assert from 'node:assert/strict';

/** Lets each of these brokers publish numbered messages that all of the others subscribe to. */
export class Traffic {
  #sent = 0;
  #timer;

  constructor(
    private readonly world,
    private readonly sources,
    sinks = sources,
    private readonly qos = 1,
  ) {
    this.subscribers = sinks.map((host) => world.subscriber(host, 'numbers/#', qos));
    this.publishers = sources.map((host) => world.client(host));
  }

  publish() {
    for (const publisher of this.publishers) {
      publisher.publish(`numbers/${publisher.host.name}/${this.#sent % 5}`, `${this.#sent}`, this.qos);
    }
    this.#sent++;
  }

  start(everyMs = 50) {
    this.#timer = this.world.process.every(everyMs, () => this.publish());
    return this;
  }

  /** Waits until all that has been published so far has arrived, and gives how long that took. */
  catchUp(limitMs = 30_000) {
    const sent = this.#sent;
    const has = (subscriber) => this.sources.every((source) => this.#numbers(subscriber, source).length >= sent);
    return this.world.until(() => this.subscribers.every(has), 'the numbered messages', limitMs, 100);
  }

  /** Stops, and throws unless every subscriber gets every number once and in order. Gives the count. */
  finish(limitMs = undefined) {
    this.#timer?.cancel();
    this.catchUp(limitMs);
    this.world.run(1000);
    const expected = Array.from({ length: this.#sent }, (_, number) => number);
    for (const subscriber of this.subscribers) {
      for (const source of this.sources) assert.deepEqual(this.#numbers(subscriber, source), expected);
    }
    return this.#sent;
  }

  #numbers({ received }, { name }) {
    return received.filter(({ topic }) => topic.startsWith(`numbers/${name}/`)).map(({ payload }) => Number(payload));
  }
}

/** The links between clusters that a large message crosses, once for each time, as `from>to`. */
export function crossings(world, host, topic, qos = 1) {
  const payloadBytes = 30_000;
  const bytes = new Map();
  world.internet.tap = (from, to, count) => {
    const link = `${from.cluster}>${to.cluster}`;
    bytes.set(link, (bytes.get(link) ?? 0) + count);
  };
  world.client(host).publish(topic, Buffer.from(world.random.id(payloadBytes), 'base64url'), qos);
  world.run(3000);
  world.internet.tap = undefined;
  return [...bytes].flatMap(([link, count]) => Array(Math.round(count / payloadBytes)).fill(link)).sort();
}
