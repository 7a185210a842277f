import { simulate } from '../../simulator/world.ts';

export const VIDEO = { video: { clientIds: ['cam*'] } };

export function withLanes(t, lanes, shape = { a: 1 }, settings = {}) {
  const world = simulate(t);
  return { world, ...world.build(shape, { lanes, ...settings }) };
}

export const laneOf = (host, lane) => host.status().lanes.find(({ name }) => name === lane);

export const connectionsOf = (host) =>
  Object.fromEntries(host.status().lanes.map(({ name, connections }) => [name, connections]));

/** The host as a client sees it that comes to a lane's own port. */
export function portOf(host, lane) {
  return {
    get process() {
      return host.process;
    },
    connect: (process) => host.connect(process, lane),
  };
}

/** Publishes a number every 5 ms. Gives the function that ends this, which says how many there were. */
export function count(world, client, topic, qos) {
  let next = 0;
  const timer = world.process.every(5, () => client.publish(topic, `${next++}`, qos));
  return () => {
    timer.cancel();
    return next;
  };
}

/** The reason codes of the PUBACKs that it gets from now on. */
export function reasonsOf(client) {
  const reasons = [];
  client.on('acknowledged', (_packet, reason) => reasons.push(reason));
  return reasons;
}
