import test from 'ava';
import { simulate } from '../../simulator/world.ts';

function retainMany(world, host, count) {
  const publisher = world.client(host);
  for (let number = 0; number < count; number++)
    publisher.publish(`x/${number}`, 'x'.repeat(115_000), 1, { retain: true });
  world.until(() => publisher.unacknowledged === 0, 'PUBACK');
}

test('a client finds its session at a new member that is still catching up', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  retainMany(world, a1, 200);
  const rover = world.subscriber(a1, 'q', 1, { id: 'rover', persistent: true });
  rover.leave();
  world.publish(a1, 'q', 'queued');
  world.internet.lan.jitterMs = 5;
  const a2 = world.host('a2', 'a').start();
  rover.moveTo(a2);
  world.run(3000);
  t.deepEqual([rover.sessionPresent, rover.payloads], [true, ['queued']]);
});

test('a will is with the members before CONNACK, behind many retained messages', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const watcher = world.subscriber(a1, 'state', 1);
  world.internet.lan.jitterMs = 5;
  retainMany(world, a2, 100);
  world.client(a2, { will: { topic: 'state', payload: 'offline', qos: 1 } }).absent = true;
  a2.powerOff();
  world.run(15_000);
  t.deepEqual(watcher.payloads, ['offline']);
});

test('a member whose disk fails keeps no client out at the others', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  a2.diskFailure = 'the disk is full';
  world.client(a2, { will: { topic: 'state', payload: 'offline' } });
  world.run(12_000);
  t.true(world.client(a1, { persistent: true }).connected);
});
