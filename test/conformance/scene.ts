import { once } from 'node:events';
import { connect as openSocket } from 'node:net';
import { Client, MARKER } from './client.ts';

/** The fields of CONNECT for a session that outlasts its connection, in every version. */
export const PERSISTENT = { clean: false, properties: { sessionExpiryInterval: 300 } };

/**
 * The clients of one case. Each new name goes to the next cluster, and a name that connects again goes to the next
 * broker of its cluster. The case's number shifts both, so that every broker gets every part.
 */
export function createScene(t, clusters, version, number) {
  const prefix = `case${number}`;
  const places = new Map();
  const clients = [];
  let markers = 0;

  /** Puts a topic or filter under the case's prefix. `$share/group/`, or another first level with `$`, stays in front. */
  const topic = (name) => name.replace(/^(\$share\/[^/]*\/|\$[^/]*\/)?/, (front) => `${front}${prefix}/`);

  function nextBroker(name) {
    if (!places.has(name)) {
      const brokers = clusters[(number + places.size) % clusters.length];
      places.set(name, { brokers, turn: Math.floor(number / clusters.length) + places.size });
    }
    const place = places.get(name);
    return place.brokers[place.turn++ % place.brokers.length];
  }

  /** A connection that has said nothing yet. */
  async function dial(name, { broker = nextBroker(name), protocolVersion = version } = {}) {
    const socket = openSocket({ ...broker.mqtt, noDelay: true });
    t.teardown(() => socket.destroy());
    const client = new Client(socket, protocolVersion, { broker, topic, clientId: `${prefix}-${name}` });
    clients.push(client);
    await once(socket, 'connect');
    return client;
  }

  /** A client that was accepted. `fields` are those of CONNECT, and `broker` to choose the place. */
  async function connect(name, { broker, protocolVersion, ...fields } = {}) {
    const client = await dial(name, { broker, protocolVersion });
    client.send(client.connectPacket(fields));
    await client.accepted();
    return client;
  }

  async function subscriber(name, filter, qos = 1, options = {}) {
    const client = await connect(name);
    t.is(await client.subscribe(filter, qos, options), qos);
    return client;
  }

  /** Subscribes, and gives the retained messages that this brings. One that `publisher` retains last marks their end. */
  async function replay(publisher, client, filter, qos = 1, options = {}) {
    const end = `end-of-replay-${markers++}`;
    await publisher.publish(end, MARKER, { retain: true });
    t.is(await client.subscribe(filter, qos, options), qos);
    await client.subscribe(end, qos);
    return client.receiveUntilMarker();
  }

  const breaches = () => clients.flatMap((client) => client.breaches);
  return { version, prefix, topic, dial, connect, subscriber, replay, breaches };
}
