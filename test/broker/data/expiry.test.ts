import test from 'ava';
import { simulate } from '../../simulator/world.ts';

const DAY_MS = 24 * 3600 * 1000;
const left = (client) =>
  client.received.map(({ payload, properties }) => `${payload} ${properties?.messageExpiryInterval}`);

test("a message expires in its origin's log, and does not load the link", (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const heal = world.isolate(b1);
  world.run(5000);
  world.publish(a1, 'x', 'x'.repeat(500_000), 1, { expiryS: 10 });
  world.publish(a1, 'x', 'lasting', 1, { expiryS: 100 });
  world.publish(a1, 'x', 'eternal', 1);
  world.run(20_000);
  const before = world.internet.wanBytes;
  heal();
  const tookS = world.until(() => subscriber.received.length === 2, 'the backlog') / 1000;
  t.deepEqual(left(subscriber), [`lasting ${Math.round(80 - tookS)}`, 'eternal undefined']);
  t.true(world.internet.wanBytes - before < 100_000);
  t.is(b1.counters.outdated, 1);
});

test('the time that a broker is down counts, and a step of its clock does not', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = world.subscriber(a1, 'x', 1, { persistent: true });
  subscriber.leave();
  world.publish(a1, 'x', 'brief', 1, { expiryS: 20 });
  world.publish(a1, 'x', 'lasting', 1, { expiryS: 100 });
  a1.wallOffsetMs = a1.process.wallOffsetMs = DAY_MS;
  world.run(1000);
  a1.powerOff();
  world.run(28_500);
  a1.start();
  subscriber.absent = false;
  world.run(3000);
  t.deepEqual(left(subscriber), ['lasting 70']);
});
