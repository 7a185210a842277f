import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import test from 'ava';
import { EVERYTHING } from '../../../broker/access/client-permit.ts';
import { Watch } from '../../../broker/admin/watch.ts';
import { simulate } from '../../simulator/world.ts';

function watched(t) {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const events = new PassThrough({ highWaterMark: 1000 });
  a1.process.run(() => new Watch(a1.broker, 'x', { user: null, permit: EVERYTHING }, events, () => true));
  world.run(500);
  return { world, a1, events, publisher: world.client(a2) };
}

test('a live view that closes while messages wait for the disk is no lost session', async (t) => {
  const { world, a1, events, publisher } = watched(t);
  const [session] = a1.broker.data.sessions.clients.values();
  a1.syncMs = 500;
  publisher.publish('x', 'y', 1);
  world.until(() => session.backlog?.owed > 0, 'the message to wait');
  await once(events.destroy(), 'close');
  world.run(2000);
  t.deepEqual([session.ended, a1.counters.sessionsLost], [true, 0]);
});

test('nothing piles up for a live view that is not read', (t) => {
  const { world, events, publisher } = watched(t);
  for (let count = 0; count < 200; count++) {
    publisher.publish('x', 'y'.repeat(500), 1);
    world.run(100);
  }
  t.true(events.readableLength > 0 && events.writableLength + events.readableLength < 4000);
});
