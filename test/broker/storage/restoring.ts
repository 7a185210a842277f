import { prepareRestore } from '../../../broker/storage/restored.ts';
import { leftover, tableFault } from '../../simulator/convergence.ts';

/** As `skerry restore` does, and then starts the broker. */
export function restore(world, host, backup, { keepQueues = false } = {}) {
  host.kill();
  host.restore(backup);
  prepareRestore(host.database, world.process.wallMs() + host.wallOffsetMs, keepQueues);
  host.start();
  world.until(() => host.broker.router.ready, `${host.name} to be ready`);
}

export function untilAtRest(world) {
  const fault = () => leftover(world.brokers) ?? tableFault(world.brokers);
  world.converge();
  world.until(() => !fault(), fault, 60_000, 500);
}

/** It subscribes whenever it is told that it has no session. */
export function attentive(world, host, filter) {
  const client = world.subscriber(host, filter, 1, { persistent: true });
  return client.on('connected', (present) => present || client.subscribe(filter, 1));
}
