// Numbered traffic between persistent clients of the mqtt package, which reconnect and resend as a user's would.
import { once } from 'node:events';
import { Duplex, PassThrough } from 'node:stream';
import { MqttClient } from 'mqtt';
import { dial } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const BEAT_MS = 10;
const PER_BEAT = { 1: 5, 2: 1 };
const MAX_BEATS = 10_000;
/** Enough that every other site relays some. */
const TOPICS = 7;

/** The mqtt package wants its stream at once, and a socket in a namespace takes a moment. */
function streamTo({ host, mqttPort }) {
  const [readable, writable] = [new PassThrough(), new PassThrough()];
  const stream = Duplex.from({ readable, writable }).on('error', () => {});
  const connected = (socket) => {
    writable.pipe(socket.setNoDelay(true)).pipe(readable);
    socket.on('error', () => {}).on('close', () => stream.destroy());
    stream.on('close', () => socket.destroy());
  };
  dial(host, mqttPort).then(connected, () => stream.destroy());
  return stream;
}

async function persistentClient(t, broker, clientId) {
  const options = { clientId, clean: false, protocolVersion: 4, reconnectPeriod: 100, resubscribe: false };
  const client = new MqttClient(() => streamTo(broker), options).on('error', () => {});
  t.teardown(() => client.end(true));
  await once(client, 'connect');
  return client.on('connect', ({ sessionPresent }) => t.true(sessionPresent, `the session of ${clientId} is there`));
}

/** Each second, 500 messages at QoS 1 and 100 at QoS 2 go from `origin` to a subscriber at each of the `brokers`. */
export async function startSteadyTraffic(t, origin, brokers) {
  const subscribers = await Promise.all(brokers.map((broker) => startSubscriber(t, broker)));
  const publisher = await persistentClient(t, origin, 'publisher');
  const published = { 1: 0, 2: 0 };
  const resent = new Set();
  const sent = new Set();
  publisher.on('packetsend', ({ cmd, qos, payload }) => {
    if (cmd === 'publish' && qos === 1) (sent.has(Number(payload)) ? resent : sent).add(Number(payload));
  });
  let beats = 0;
  const timer = setInterval(() => {
    if (++beats > MAX_BEATS || !publisher.connected) return;
    for (const qos of [1, 2]) {
      for (let count = 0; count < PER_BEAT[qos]; count++) {
        publisher.publish(`steady/${published[qos] % TOPICS}`, String(published[qos]++), { qos });
      }
    }
  }, BEAT_MS);
  t.teardown(() => clearInterval(timer));

  /** Waits until each subscriber has all that is published within this time from now. */
  async function flow(durationMs) {
    const goal = published[1] + (durationMs / BEAT_MS) * PER_BEAT[1];
    await until(() => subscribers.every(({ got }) => got[1].at(-1)?.number >= goal), 'traffic to flow', 40_000);
  }
  await flow(500);

  return {
    flow,
    /** Lets the publisher go on for this long, whatever arrives. */
    async publishFor(durationMs) {
      const goal = beats + durationMs / BEAT_MS;
      await until(() => beats >= goal, 'the publisher', 3 * durationMs);
    },
    /** How long after now the last of the subscribers gets something new. */
    async resumption() {
      const sinceMs = performance.now();
      const counts = subscribers.map(({ got }) => got[1].length);
      await until(
        () => subscribers.every(({ got }, index) => got[1].length > counts[index]),
        'delivery to resume',
        30_000,
      );
      return Math.round(performance.now() - sinceMs);
    },
    longestPauseMs(name, sinceMs) {
      const arrivals = subscribers
        .find((subscriber) => subscriber.name === name)
        .got[1].filter(({ atMs }) => atMs > sinceMs);
      return Math.round(Math.max(...arrivals.map(({ atMs }, index) => atMs - (arrivals[index - 1]?.atMs ?? sinceMs))));
    },
    /** Stops, and asserts that nothing was lost, reordered or doubled. */
    async verify() {
      clearInterval(timer);
      const complete = ({ got }) => [1, 2].every((qos) => got[qos].at(-1)?.number === published[qos] - 1);
      await until(() => subscribers.every(complete), 'the last messages', 30_000);
      for (const { name, got } of subscribers) {
        const faults = [1, 2].map((qos) => faultsOf(got[qos], published[qos], qos === 1 ? resent : undefined));
        t.deepEqual(faults, Array(2).fill({ lost: 0, reordered: 0, doubled: 0 }), `at ${name}`);
      }
      t.log(`${published[1]} messages at QoS 1 and ${published[2]} at QoS 2; the publisher resent ${resent.size}`);
    },
  };
}

async function startSubscriber(t, broker) {
  const client = await persistentClient(t, broker, 'subscriber');
  const got = { 1: [], 2: [] };
  client.on('message', (_topic, payload, { qos, dup }) =>
    got[qos].push({ number: Number(payload), dup, atMs: performance.now() }),
  );
  await client.subscribeAsync('steady/#', { qos: 2 });
  return { name: broker.name, got };
}

/** At QoS 1 a message may come again if the publisher `resent` it, or with the DUP flag. */
function faultsOf(arrivals, published, resent) {
  const seen = new Set();
  const faults = { lost: 0, reordered: 0, doubled: 0 };
  let highest = -1;
  for (const { number, dup } of arrivals) {
    if (seen.has(number)) faults.doubled += Number(!resent || !(dup || resent.has(number)));
    else if (number < highest) faults.reordered++;
    seen.add(number);
    highest = Math.max(highest, number);
  }
  return { ...faults, lost: published - seen.size };
}
