// MQTT clients of brokers that run as processes, on any host of a lab. All times are of `performance.now()`.
import { once } from 'node:events';
import { MqttClient } from 'mqtt';
import { dial } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const STREAM_INTERVAL_MS = 20;
const LONGEST_STREAM_MESSAGES = 10_000;

/** A client of the mqtt package, with `received`: each `{ topic, payload, atMs }` so far. It does not reconnect. */
export async function connectClient(t, broker, options = {}) {
  const socket = (await dial(broker.host, broker.mqttPort)).setNoDelay(true);
  const client = new MqttClient(() => socket, { protocolVersion: 5, reconnectPeriod: 0, ...options });
  t.teardown(() => client.end(true));
  client.received = [];
  client.on('message', (topic, payload) => client.received.push({ topic, payload, atMs: performance.now() }));
  await once(client, 'connect');
  client.on('error', (error) => t.log(`a client of ${broker.name}: ${error.message}`));
  return client;
}

export async function subscribe(t, broker, filter, qos = 1) {
  const client = await connectClient(t, broker);
  await client.subscribeAsync(filter, { qos });
  return client;
}

/** Publishes "0", "1", "2" and so on to `topic`, 50 a second, until `stop()` or the end of the test. */
export async function startStream(t, broker, topic, qos) {
  const client = await connectClient(t, broker);
  const sentAtMs = [];
  const stop = () => clearInterval(timer);
  const timer = setInterval(() => {
    client.publish(topic, String(sentAtMs.length), { qos });
    if (sentAtMs.push(performance.now()) === LONGEST_STREAM_MESSAGES) stop();
  }, STREAM_INTERVAL_MS);
  t.teardown(stop);

  /** What `subscriber` has of this stream, in the order of arrival. */
  const arrivals = (subscriber) =>
    subscriber.received
      .filter((message) => message.topic === topic)
      .map(({ payload, atMs }) => ({ number: Number(payload), atMs }));

  return {
    sentAtMs,
    stop,
    arrivals,
    /**
     * Waits until `count` messages in a row, all published after `sinceMs`, have reached `subscriber`.
     * Returns how long after `sinceMs` the first of them arrived.
     */
    async untilFlowing(subscriber, { sinceMs = performance.now(), count = 25, timeoutMs = 20_000 } = {}) {
      const flowing = () => {
        const fresh = arrivals(subscriber).filter(({ number }) => sentAtMs[number] > sinceMs);
        const start = fresh.findLastIndex(({ number }, index) => fresh[index - 1]?.number !== number - 1);
        return fresh.length - start >= count && fresh[start];
      };
      const first = await until(flowing, `${count} messages in a row on ${topic} from ${broker.name}`, timeoutMs);
      return Math.round(first.atMs - sinceMs);
    },
  };
}

/** Shows that messages on `topic` get from `broker` to each subscriber, and returns once none is under way. */
export async function untilReaching(t, broker, topic, subscribers) {
  const stream = await startStream(t, broker, topic, 1);
  // An earlier stream on this topic used the same numbers.
  for (const subscriber of subscribers) subscriber.received.length = 0;
  await Promise.all(subscribers.map((subscriber) => stream.untilFlowing(subscriber, { count: 5 })));
  stream.stop();
  const hasLast = (subscriber) => stream.arrivals(subscriber).at(-1).number === stream.sentAtMs.length - 1;
  await until(() => subscribers.every(hasLast), `the last message on ${topic}`);
  for (const subscriber of subscribers) subscriber.received.length = 0;
}
