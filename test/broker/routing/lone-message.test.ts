import test from 'ava';
import { simulate } from '../../simulator/world.ts';

const WAN_MS = 10;
/** For the LANs and the clients' connections together. No timer is as short. */
const NEARBY_MS = 0.9;

for (const qos of [0, 1, 2]) {
  test(`a lone message at QoS ${qos} crosses four brokers without waiting for a timer`, (t) => {
    const world = simulate(t);
    const { a2, b2 } = world.build({ a: 2, b: 2 });
    Object.assign(world.internet.wan, { delayMs: WAN_MS, jitterMs: 0 });
    world.internet.lan.jitterMs = 0;
    for (const host of world.brokers) host.syncMs = 0;
    const subscriber = world.subscriber(b2, 'x', qos, { persistent: true });
    const publisher = world.client(a2);
    const timesMs = Array.from({ length: 10 }, (_, number) => {
      world.run(737);
      publisher.publish('x', `${number}`, qos);
      return world.until(() => subscriber.received.length > number, 'the message', 1000, 0.05);
    });
    t.true(Math.max(...timesMs) < WAN_MS + NEARBY_MS, `they took ${timesMs} ms`);
  });
}
