import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';

const PERSISTENT = { id: 'rover', persistent: true };

function refusalsOf(client) {
  const reasons = new Set();
  client.on('refused', (reason) => reasons.add(reason));
  return reasons;
}

test("clusters do not evict each other's client ids", (t) => {
  const world = simulate(t);
  const { a2, b1 } = world.build({ a: 2, b: 1 });
  const twins = [a2, b1].map((host) => world.subscriber(host, 'x', 1, PERSISTENT).on('closed', () => t.fail()));
  world.publish(a2, 'x', 'both');
  world.run(6000);
  t.deepEqual(
    twins.map(({ payloads }) => payloads),
    [['both'], ['both']],
  );
});

test('a client finds its session and queue at each broker of its cluster, while messages flow', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, b1 } = world.build({ a: 3, b: 1 });
  const rover = world.subscriber(a2, 'x', 2, PERSISTENT).on('connected', (present) => t.true(present));
  const publisher = world.client(b1);
  for (const [round, host] of [a1, a3, a2, a3].entries()) {
    for (const number of numerals(100, 100 * round + 1)) {
      publisher.publish('x', `${number} ${'x'.repeat(5000)}`, 2);
      if (number.endsWith('50')) rover.moveTo(host);
      world.run(5);
    }
  }
  world.run(2000);
  t.deepEqual(
    rover.payloads.map((payload) => payload.split(' ')[0]),
    numerals(400, 1),
  );
  t.deepEqual(
    world.brokers.map((host) => host.rows('SELECT * FROM sessions').length),
    [0, 1, 0, 0],
  );
});

test('a piped client that stops reading holds up no other, and a large message passes both ways', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const [stuck, lively] = ['stuck', 'lively'].map((id) => world.subscriber(a1, 'x', 1, { id, persistent: true }));
  for (const client of [stuck, lively]) client.moveTo(a2);
  world.run(500);
  stuck.stopReading();
  for (let count = 0; count < 4; count++) lively.publish('x', 'x'.repeat(3_000_000), 1);
  world.until(() => lively.received.length === 4, 'the messages');
  t.deepEqual([stuck.received.length, lively.received[3].payload.length], [0, 3_000_000]);
});

test('while the holder restarts a client is told to try again, and then has all of its queue', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const rover = world.subscriber(a2, 'x', 1, PERSISTENT);
  const refusals = refusalsOf(rover);
  a2.powerOff();
  rover.moveTo(a1);
  world.publish(a1, 'x', 'meanwhile');
  world.run(40_000);
  t.deepEqual([rover.connected, [...refusals]], [false, [0x88]]);
  a2.start();
  world.run(5000);
  t.deepEqual([rover.sessionPresent, rover.payloads], [true, ['meanwhile']]);
});

test('if the holder stays away CONNACK says that there is no session, and the old one never comes back', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const rover = world.subscriber(a2, 'old', 1, PERSISTENT);
  a2.powerOff();
  rover.moveTo(a1);
  world.run(100);
  const tookMs = world.until(() => rover.connected, 'a new session', 65_000);
  t.true(tookMs > 55_000 && !rover.sessionPresent);
  world.subscribe(rover, 'new', 1);
  a2.start();
  rover.moveTo(a2);
  world.run(5000);
  for (const topic of ['old', 'new']) world.publish(a1, topic, topic);
  world.run(1000);
  t.deepEqual([rover.sessionPresent, rover.payloads, a2.rows('SELECT * FROM sessions')], [true, ['new'], []]);
});

test('a clean start does not wait for the holder, and ends its session', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const rover = world.subscriber(a2, 'x', 1, PERSISTENT);
  rover.absent = true;
  a2.powerOff();
  const startMs = world.nowMs;
  world.client(a1, { id: 'rover' }).leave();
  t.true(world.nowMs - startMs < 500);
  a2.start();
  rover.absent = false;
  world.run(5000);
  t.deepEqual([rover.connected, rover.sessionPresent], [true, false]);
});

test('of two connections with one id at two brokers in the same instant, one stays', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const twins = [a1, a2].map((host) => Object.assign(world.arrive(host, { id: 'twin' }), { absent: true }));
  world.run(1000);
  t.is(twins.filter(({ connected }) => connected).length, 1);
});

test('of two connections with one id on both sides of a split, the later stays after the heal', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const heal = world.isolate(a2);
  world.run(5000);
  const twins = [a1, a2].map((host) => Object.assign(world.client(host, { id: 'twin' }), { absent: true }));
  heal();
  world.run(5000);
  t.deepEqual(
    twins.map(({ connected }) => connected),
    [false, true],
  );
});
