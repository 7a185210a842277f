import test from 'ava';
import { Courier } from '../../../broker/data/lanes/inside/courier.ts';
import { oncePerTurn } from '../../../wire/clock.ts';
import { numerals } from '../../support/numbers.ts';
import { addRule, addUser, SHA512 } from '../access/fixtures.ts';
import { change, logIn } from '../access/simulated.ts';
import { VIDEO, withLanes } from './simulated.ts';

/** The camera's messages reach a viewer in its own thread by a short cut. */
function cutShort(t, shape = undefined) {
  const { world, ...hosts } = withLanes(t, VIDEO, shape);
  const viewer = world.subscriber(hosts.a1, 'x/y', 1, { id: 'cam-viewer', persistent: true });
  const camera = world.client(hosts.a1, { id: 'cam' });
  camera.publish('x/y', 'first');
  world.run(200);
  viewer.received = [];
  return { world, viewer, camera, ...hosts };
}

test('QoS 0 within a thread does not wait for the main thread, while its lease lasts', (t) => {
  const { world, a1, camera, viewer } = cutShort(t);
  a1.process.pause(2000);
  camera.publish('x/y', 'soon');
  world.run(1000);
  camera.publish('x/y', 'late');
  world.run(500);
  t.deepEqual(viewer.payloads, ['soon']);
  world.run(1000);
  t.deepEqual(viewer.payloads, ['soon', 'late']);
});

test('a short cut overtakes nothing that went the long way', (t) => {
  const { world, a1, camera, viewer } = cutShort(t);
  const panel = world.subscriber(a1, 'x/y', 0);
  a1.laneDelayMs = () => world.random.between(0, 3);
  for (const number of numerals(1000)) {
    camera.publish('x/y', number, 0, { retain: world.random.chance(0.05) });
    world.run(world.random.between(0, 1));
  }
  world.run(500);
  t.deepEqual([viewer.payloads, panel.payloads], [numerals(1000), numerals(1000)]);
});

for (const [where, pick, options] of [
  ['in the same thread', ({ a1 }) => a1, { id: 'cam-2' }],
  ['in another lane', ({ a1 }) => a1],
  ['at another broker', ({ a2 }) => a2],
  ['at another site', ({ b1 }) => b1],
]) {
  test(`a subscriber ${where} gets all that is published after its SUBACK`, (t) => {
    const { world, camera, ...hosts } = cutShort(t, { a: 2, b: 1 });
    hosts.a1.laneDelayMs = () => 60;
    for (const filter of ['x/y', 'x/+', '$share/group/x/#']) {
      camera.publish('x/y', 'before');
      world.run(1000);
      const client = world.subscriber(pick(hosts), filter, 0, options);
      camera.publish('x/y', 'after');
      world.run(1000);
      t.deepEqual(client.payloads, ['after'], filter);
      client.leave();
      world.run(15_000);
    }
  });
}

test('nothing comes after UNSUBACK', (t) => {
  const { world, a1, camera } = cutShort(t);
  const panel = world.subscriber(a1, 'x/y', 0);
  a1.laneDelayMs = () => world.random.between(0, 20);
  world.process.every(1, () => camera.publish('x/y', ''));
  world.run(500);
  let received = 0;
  panel.unsubscribe('x/y', () => {
    received = panel.received.length;
  });
  world.run(500);
  t.true(received > 400);
  t.is(panel.received.length, received);
});

test('a session that comes back gets what is published after its CONNACK', (t) => {
  const { world, camera, viewer } = cutShort(t);
  viewer.on('connected', () => camera.publish('x/y', 'back')).drop();
  world.run(20);
  camera.publish('x/y', 'away');
  world.run(500);
  t.deepEqual(viewer.payloads, ['back']);
});

test('a hung lane delays the SUBACK of another by half a second at most, and then takes no stale short cut', (t) => {
  const { world, a1, camera } = cutShort(t);
  const panel = world.client(a1);
  a1.workersOf('video')[0].process.pause(2000);
  t.true(world.subscribe(panel, 'other', 0) < 10);
  t.true(world.subscribe(panel, 'x/y', 0) < 510);
  camera.publish('x/y', 'after');
  world.run(2000);
  t.deepEqual(panel.payloads, ['after']);
});

for (const user of ['camera', 'viewer']) {
  test(`a short cut ends with the ${user}'s right`, async (t) => {
    const { world, a1 } = withLanes(t, { video: { users: ['camera', 'viewer'] } });
    for (const name of ['camera', 'viewer']) {
      change(a1, addUser, name, SHA512);
      change(a1, addRule, `user ${name}`, 'readwrite', 'x/#');
    }
    const [camera, viewer] = [await logIn(world, a1, 'camera'), await logIn(world, a1, 'viewer')];
    viewer.subscribe('#');
    viewer.subscribe('x/#');
    for (const topic of ['x/y', 'x/y', 'secret', 'secret']) camera.publish(topic, 0);
    change(a1, addRule, `user ${user}`, 'deny', 'x/y');
    world.run(200);
    for (const topic of ['x/y', 'x/y', 'x/z']) camera.publish(topic, 0);
    t.deepEqual(viewer.topics(), ['x/y', 'x/y', 'x/z']);
  });
}

test('one read for a crowd is delivered over several turns, whole and in order', (t) => {
  const { world, a1, camera, viewer } = cutShort(t);
  const crowd = numerals(199).map((number) => world.subscriber(a1, 'x/y', 0, { id: `cam-${number}` }));
  for (const client of crowd) client.stopReading();
  camera.publish('x/y', 'ask');
  world.run(200);
  const { process } = a1.workersOf('video')[0];
  const { carry } = Courier.prototype;
  const turns = [];
  let carried = 0;
  const endTurn = oncePerTurn(process, () => turns.push(carried));
  Courier.prototype.carry = function (...details) {
    endTurn();
    return carry.apply(this, details) && ++carried > 0;
  };
  camera.cork();
  for (const number of numerals(600)) camera.publish('x/y', number);
  camera.uncork();
  world.run(100);
  Courier.prototype.carry = carry;
  t.deepEqual([turns[0], turns.at(-1)], [250, 600]);
  t.deepEqual(viewer.payloads, ['ask', ...numerals(600)]);
});
