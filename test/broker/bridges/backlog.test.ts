import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { ForeignBroker } from './foreign-broker.ts';
import { configure, numbers, publishAll, restart, startBridged, untilConnected } from './simulated.ts';

const HOUR_MS = 3600_000;

function start(t, habits = {}, settings = {}, options = {}) {
  const world = simulate(t);
  const remote = new ForeignBroker(habits);
  return { world, remote, a1: startBridged(world, 'a1', remote, settings, options) };
}

function cutOff(world, remote) {
  remote.down = true;
  remote.dropAll();
  world.run(200);
}

test('a backlog keeps its order across filters, a power cut and a week, and only what has expired is missing', (t) => {
  const { world, remote, a1 } = start(t, {}, { out: ['x/#', 'y/+', '+/1'] });
  cutOff(world, remote);
  const client = world.client(a1);
  for (const number of numbers(600)) client.publish(['x/1', 'y/1', 'z/1'][number % 3], number, 1 + (number >= 300));
  client.publish('x/1', 'brief', 1, { expiryS: 3600 });
  client.publish('x/1', 'lasting', 1, { expiryS: 8 * 24 * 3600 });
  client.publish('x/1', 'fleeting', 0);
  world.until(() => client.unacknowledged === 0, 'PUBACK');
  t.like(a1.status().bridges, [{ name: 'cloud', host: 'a1', connected: false, backlog: 602 }]);
  t.regex(a1.status().problems.join(), /bridge cloud: it is not connected: the remote closed/);
  a1.powerOff();
  a1.start();
  world.run(2000);
  world.skip(7 * 24 * HOUR_MS);
  remote.down = false;
  world.until(() => a1.status().bridges[0].backlog === 0, 'the backlog to go');
  t.deepEqual(remote.payloads, [...numbers(600), 'lasting']);
  t.true(Math.abs(remote.received.at(-1).properties.messageExpiryInterval - 24 * 3600) < 60);
  t.like(a1.counters, { outdated: 1, dropped: 1, bridgedOut: 601 });
  t.deepEqual(a1.status().problems, []);
});

test("another site holds its messages for days while the bridge's site is away", (t) => {
  const { world, remote, a1 } = start(t);
  const b1 = world.host('b1', 'b').start();
  world.converge();
  const heal = world.isolate(a1);
  world.run(10_000);
  publishAll(world, b1, 'x', numbers(10));
  world.skip(72 * HOUR_MS);
  publishAll(world, b1, 'x', numbers(10, 10));
  heal();
  world.until(() => remote.received.length >= 20, 'the backlog');
  t.deepEqual(remote.payloads, numbers(20));
});

test('a remote that comes up between two dialects is spoken to in the better one', (t) => {
  const world = simulate(t);
  const remote = Object.assign(new ForeignBroker(), { down: true });
  const a1 = configure(world, world.host('a1', 'a'), {
    accept(stream) {
      remote.accept(stream);
      remote.down = false;
    },
  }).start();
  untilConnected(world, a1);
  t.like(a1.status().bridges, [{ protocol: '5', lastError: null }]);
});

test('a remote that has lost everything gets the retained messages, though its first connection breaks', (t) => {
  const { world, remote, a1 } = start(t);
  world.publish(a1, 'x', 'kept', 1, { retain: true });
  world.run(1000);
  remote.dropAll();
  for (const state of [remote.sessions, remote.retained]) state.clear();
  world.until(() => remote.sessions.size > 0, 'a new session');
  remote.dropAll();
  world.run(3000);
  t.deepEqual([...remote.retained.keys()], ['x']);
});

test('a silent link is noticed, and what went into it is sent again', (t) => {
  const { world, remote, a1 } = start(t, {}, { keepAliveS: 4 });
  world.run(20_000);
  t.is(remote.connects.length, 1);
  remote.silent = true;
  publishAll(world, a1, 'x', numbers(5));
  t.true(world.until(() => !a1.status().bridges[0].connected, 'the verdict') <= 6500);
  t.regex(a1.status().bridges[0].lastError, /has not answered/);
  world.run(40_000);
  remote.silent = false;
  untilConnected(world, a1);
  world.run(500);
  t.deepEqual(remote.payloads, numbers(5));
  t.is(a1.status().bridges[0].protocol, '5');
});

test('a message that the remote denies or always disconnects on is given up, and the rest go on', (t) => {
  const { world, remote, a1 } = start(t);
  remote.judge = ({ payload }) => ({ denied: 0x87, vague: 0x80 })[payload] ?? (payload.length > 9 ? 'close' : 0);
  publishAll(world, a1, 'x', ['0', 'denied', '1']);
  world.run(100);
  publishAll(world, a1, 'x', ['x'.repeat(1_200_000), 'poison pill', '2', '3']);
  world.until(() => a1.status().bridges[0].backlog === 0, 'the backlog to go', 60_000);
  publishAll(world, a1, 'x', ['vague']);
  world.run(5000);
  publishAll(world, a1, 'x', ['4']);
  world.until(() => a1.status().bridges[0].backlog === 0, 'the backlog to go');
  t.deepEqual(remote.payloads, numbers(5));
  t.is(a1.counters.unbridged, 4);
  t.regex(a1.lines.join('\n'), /gives up a message to "x": not authorised.*the remote disconnects on it/s);
});

for (const [habit, verdict] of [
  ['refuses', 0x97],
  ['disconnects on', 'close'],
]) {
  test(`a remote that ${habit} everything for a while costs no message`, (t) => {
    const { world, remote, a1 } = start(t);
    remote.judge = () => verdict;
    publishAll(world, a1, 'x', numbers(3));
    world.run(70_000);
    t.regex(a1.status().problems.join(), /bridge cloud/);
    remote.judge = () => 0;
    world.until(() => a1.status().bridges[0].backlog === 0, 'the backlog to go', 60_000);
    t.deepEqual(remote.payloads, numbers(3));
  });
}

test('a full queue refuses publishers, and takes them again when it has drained', (t) => {
  const { world, remote, a1 } = start(t, {}, {}, { maxQueueBytes: 2000 });
  cutOff(world, remote);
  const client = world.client(a1);
  const taken = [];
  client.on('acknowledged', ({ payload }, code) => code < 0x80 && taken.push(payload));
  for (const number of numbers(50)) client.publish('x', number.padEnd(100), 1);
  world.until(() => client.unacknowledged === 0, 'the answers');
  t.true(taken.length > 10 && taken.length < 50);
  remote.down = false;
  world.until(() => a1.status().bridges[0].backlog === 0, 'the backlog to go');
  world.publish(a1, 'x', 'more');
  world.run(100);
  t.deepEqual(remote.payloads, [...taken, 'more']);
});

test('what comes in is acknowledged only when it is synced, and waits at the remote while there is no room', (t) => {
  const { world, remote, a1 } = start(t);
  const subscriber = world.subscriber(a1, 'in', 1, { persistent: true });
  a1.syncMs = 400;
  remote.emit('in', '0');
  world.run(150);
  t.is(remote.unacknowledged, 1);
  a1.powerOff();
  Object.assign(a1, { syncMs: 0.2 }).start();
  world.until(() => subscriber.received.length === 1, 'the first');
  a1.spareBytes = 0;
  for (const number of numbers(20, 1)) remote.emit('in', number);
  world.run(3000);
  t.is(remote.unacknowledged, 20);
  t.regex(a1.status().problems.join(), /bridge cloud: this broker has no room/);
  a1.spareBytes = Number.POSITIVE_INFINITY;
  world.until(() => remote.unacknowledged === 0, 'the acknowledgements');
  world.run(100);
  t.deepEqual(subscriber.payloads, numbers(21));
});

test('a remote that sends more than memory holds is made to send the rest again', (t) => {
  const { world, remote, a1 } = start(t, { v5: false });
  const subscriber = world.subscriber(a1, 'in', 1, { persistent: true });
  a1.spareBytes = 0;
  for (const number of numbers(5)) remote.emit('in', Buffer.alloc(8 * 2 ** 20, number));
  world.run(500);
  a1.spareBytes = Number.POSITIVE_INFINITY;
  world.until(() => subscriber.received.length === 5, 'all five');
  t.deepEqual(
    subscriber.received.map(({ payload }) => payload.toString('utf8', 0, 1)),
    numbers(5),
  );
  t.regex(a1.status().bridges[0].lastError, /send that again/);
});

test('a filter that is removed is unsubscribed, and one that is refused is a problem', (t) => {
  const { world, remote, a1 } = start(t, {}, { in: ['old/#', 'kept/#', 'kept/too'] });
  const [session] = remote.sessions.values();
  t.deepEqual([...session.filters.keys()], ['old/#', 'kept/#']);
  restart(world, configure(world, a1, remote, { in: ['kept/#', 'new/#', 'secret'] }));
  untilConnected(world, a1);
  t.deepEqual([...session.filters.keys()], ['kept/#', 'new/#']);
  t.regex(a1.status().problems.join(), /refuses the filter "secret"/);
});

test('the queue of a bridge that is removed stops growing, waits a day for its return, and ends', (t) => {
  const { world, remote, a1 } = start(t);
  const { bridges } = a1;
  const removeWithBacklog = (payloads) => {
    cutOff(world, remote);
    publishAll(world, a1, 'x', payloads);
    restart(world, Object.assign(a1, { bridges: [] }));
    publishAll(world, a1, 'x', ['unwanted']);
  };
  removeWithBacklog(numbers(3));
  world.skip(HOUR_MS);
  t.like(a1.status().bridges, [{ host: null, backlog: 3 }]);
  t.regex(a1.status().problems.join(), /no member runs it/);
  remote.down = false;
  restart(world, Object.assign(a1, { bridges }));
  world.until(() => remote.received.length === 3, 'the backlog');
  world.run(100);

  removeWithBacklog(['doomed']);
  world.skip(25 * HOUR_MS);
  t.like(a1.status(), { counters: { sessionsLost: 1 } });
  t.deepEqual([a1.status().bridges, a1.status().problems, a1.rows('SELECT * FROM queues')], [[], [], []]);
  t.deepEqual(remote.payloads, numbers(3));
});
