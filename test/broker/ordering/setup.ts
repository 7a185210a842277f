import mqtt from 'mqtt-packet';
import { intercept } from '../../simulator/letter-faults.ts';
import { ringFault } from '../../simulator/ordered.ts';
import { simulate } from '../../simulator/world.ts';

export const ALL = '$ordered/#';
export const TOPIC = '$ordered/x';

export const numberOf = ({ properties }) => Number(properties.userProperties['skerry-sequence']);
export const numbersOf = ({ received }) => received.map(numberOf);
export const range = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);
export const ordering = (host) => host.status().ordering;

export function settle(world, hosts = world.running) {
  world.until(
    () => !ringFault(hosts),
    () => `one ring: ${ringFault(hosts)}`,
    30_000,
    100,
  );
}

/** A network with a subscriber to all ordered topics on each broker, under `at`, and a ring that is at rest. */
export function network(t, sizes, { persistent = true, ...settings } = {}) {
  const world = simulate(t);
  const hosts = world.build(sizes, settings);
  const subscriber = (host) => world.subscriber(host, ALL, 1, { persistent, expiryS: 3600 });
  const at = Object.fromEntries(world.brokers.map((host) => [host.name, subscriber(host)]));
  world.run(4000);
  settle(world);
  return { world, at, ...hosts };
}

/** The types of the letters that brokers get from each other meanwhile. */
export function lettersDuring(world, work) {
  const types = [];
  const end = intercept(world, (_host, { type }, deliver) => {
    types.push(type);
    deliver(0);
  });
  work();
  end();
  return types;
}

export function transaction(messages) {
  const packet = ([topic, payload]) => mqtt.generate({ cmd: 'publish', topic, payload }, { protocolVersion: 5 });
  return Buffer.concat(messages.map(packet));
}
