import test from 'ava';
import { simulate } from '../../simulator/world.ts';

for (const { victim, cutMs, seed, outcome } of [
  { victim: 'a2', cutMs: 300, seed: 9, outcome: 'the entries of a member arrive before it is admitted again' },
  { victim: 'b2', cutMs: 1200, seed: 27, outcome: 'a member is back before it has seen the other clusters go' },
  { victim: 'b1', cutMs: 1200, seed: 19, outcome: 'a representative is replaced for a moment' },
]) {
  test(`retained QoS 0 messages that a short cut loses are pulled, when ${outcome}`, (t) => {
    const world = simulate(t, seed);
    const hosts = world.build({ a: 3, b: 2 });
    const retain = (host, topic, payload, qos) => world.publish(host, topic, payload, qos, { retain: true });
    for (const topic of ['k/gone', 'k/v']) retain(hosts.a1, topic, 'old', 1);
    const subscribers = ['a3', 'b2', 'b1', 'a2'].map((name) => world.subscriber(hosts[name], 'k/#', 0));
    world.run(1500);
    const heal = world.isolate(hosts[victim]);
    world.run(cutMs - 200);
    retain(hosts[victim], 'k/v', 'new', 0);
    retain(hosts[victim], 'k/gone', '', 0);
    retain(hosts.a3, 'k/other', 'new', 0);
    world.run(200);
    heal();
    world.run(4000);
    for (const { received } of subscribers) {
      const latest = Object.fromEntries(received.map(({ topic, payload }) => [topic, String(payload)]));
      t.deepEqual(latest, { 'k/v': 'new', 'k/gone': '', 'k/other': 'new' });
    }
  });
}
