import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';
import { publishAll, restart } from '../bridges/simulated.ts';
import { network, settle, TOPIC } from '../ordering/setup.ts';
import { attentive, restore } from '../storage/restoring.ts';

/** All is kept for b2, which is away. The subscriber of b1 has had 0 before the backup, and 1 after it. */
function scene(t, filter = 'x') {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const [subscriber, away] = [attentive(world, b1, filter), attentive(world, b2, 'x')];
  const publish = (payload) => {
    publishAll(world, a1, 'x', [payload]);
    world.run(2000);
  };
  b2.kill();
  publish('0');
  const backup = b1.backup();
  publish('1');
  return { world, a1, b1, b2, subscriber, away, backup, publish };
}

for (const filter of ['x', '$share/g/x']) {
  test(`what the origin still keeps for an absent member does not reach a new subscription to ${filter}`, (t) => {
    const { world, b1, b2, subscriber, away, backup, publish } = scene(t, filter);
    restore(world, b1, backup);
    // So that the client is back before the repair.
    const { inbox } = b1.broker.router.streams;
    inbox.receive = () => {};
    world.run(2000);
    delete inbox.receive;
    publish('2');
    b2.start();
    world.until(() => away.payloads.length >= 3, 'the backlog');
    t.false(subscriber.sessionPresent);
    t.deepEqual([subscriber.payloads, away.payloads, b1.counters.skipped], [numerals(3), numerals(3), 1]);
  });
}

test('behind a cut, a new session gets just what was published after the restore, though both ends restart', (t) => {
  const { world, a1, b1, subscriber, backup, publish } = scene(t);
  const heal = world.isolate(a1);
  b1.wallOffsetMs = 3600_000;
  restore(world, b1, backup);
  world.run(2000);
  publish('2');
  for (const host of [a1, b1]) restart(world, host);
  heal();
  world.converge();
  publish('3');
  t.deepEqual(subscriber.payloads, numerals(4));
});

test('with the queues kept, a session from the backup gets all that follows it, and a new one nothing old', (t) => {
  const { world, a1, b1, subscriber, backup, publish } = scene(t);
  const heal = world.isolate(a1);
  restore(world, b1, backup, { keepQueues: true });
  const newcomer = world.subscriber(b1, 'x', 1);
  heal();
  world.converge();
  publish('2');
  t.deepEqual([subscriber.payloads, newcomer.payloads], [['0', '1', '1', '2'], ['2']]);
});

test('ordered messages that are kept for an absent follower do not reach a new session', (t) => {
  const { world, at, a1, b1, d1 } = network(t, { a: 1, b: 1, c: 1, d: 1 });
  at.a1.on('connected', (present) => present || at.a1.subscribe(TOPIC, 1));
  d1.kill();
  world.converge();
  settle(world);
  const backup = a1.backup();
  world.publish(b1, TOPIC, '0');
  world.run(2000);

  const heal = world.isolate(a1);
  restore(world, a1, backup);
  world.run(7000);
  world.publish(b1, TOPIC, '1');
  heal();
  world.converge();
  world.publish(b1, TOPIC, '2');
  world.until(() => at.a1.payloads.at(-1) === '2', 'the last message');
  t.deepEqual([at.a1.payloads, a1.counters.skipped], [numerals(3), 1]);
});
