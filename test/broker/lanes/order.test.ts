import test from 'ava';
import { numerals } from '../../support/numbers.ts';
import { noise } from '../../support/telemetry.ts';
import { connectionsOf, portOf, VIDEO, withLanes } from './simulated.ts';

const PORTED = { ...VIDEO, plant: { port: 1884 } };

for (const restart of [false, true]) {
  test(`a client that changes lanes keeps its order at a site that was away${restart ? ', through restarts' : ''}`, (t) => {
    const { world, a1, b1 } = withLanes(t, {}, { a: 1, b: 1 });
    const viewer = world.subscriber(b1, 'x', 1);
    const camera = world.client(a1, { id: 'cam', persistent: true });
    const heal = world.isolate(b1);
    const layouts = [{}, VIDEO, { first: { clientIds: ['c*'] }, ...VIDEO }, VIDEO, {}];
    for (const [index, lanes] of layouts.entries()) {
      if (restart) {
        a1.kill();
        Object.assign(a1, { lanes }).start();
      } else a1.setLanes(lanes);
      for (const number of numerals(50, 50 * index)) camera.publish('x', number.padEnd(5000 - 1000 * index), 1);
      world.until(() => camera.unacknowledged === 0, 'PUBACK');
    }
    heal();
    world.until(() => viewer.received.length >= 250, 'the backlog');
    t.deepEqual(viewer.payloads.map(Number).map(String), numerals(250));
  });
}

/** A camera at the lane's port leaves a backlog for a site that is away. Then `meanwhile` has "last" published. */
function lastBehindBacklog(t, options, meanwhile) {
  const { world, b1, ...hosts } = withLanes(t, PORTED, { a: 2, b: 1 });
  const viewer = world.subscriber(b1, 'x', 1);
  const camera = world.client(portOf(hosts.a1, 'plant'), { id: 'cam', ...options });
  const heal = world.isolate(b1);
  world.run(5000);
  for (const number of numerals(100)) camera.publish('x', noise(2000, Number(number)), 1);
  world.until(() => camera.unacknowledged === 0, 'PUBACK');
  meanwhile({ world, camera, ...hosts });
  world.run(5000);
  world.internet.wan.bytesPerMs = 200;
  heal();
  world.until(() => viewer.received.length === 101, 'the backlog');
  t.is(viewer.payloads.indexOf('last'), 100);
}

const WILL = { will: { topic: 'x', payload: 'last', qos: 1 } };
const KEPT = { persistent: true };

for (const persistent of [false, true]) {
  const kind = persistent ? 'persistent' : 'clean';
  test(
    `the will of a ${kind} session stays behind its messages`,
    lastBehindBacklog,
    { ...WILL, persistent },
    ({ camera }) => Object.assign(camera, { absent: true }).drop(),
  );

  test(
    `the will of a ${kind} session stays behind its messages after a restart`,
    lastBehindBacklog,
    { ...WILL, persistent },
    ({ camera, a1 }) => {
      camera.absent = true;
      a1.kill();
      a1.start();
    },
  );
}

for (const [what, move] of Object.entries({
  'comes back at another port': ({ camera, a1 }) => camera.moveTo(a1),
  'is piped from the same port of another member': ({ camera, a2 }) => camera.moveTo(portOf(a2, 'plant')),
  'falls to an earlier lane, since its own is removed': ({ a1 }) => a1.setLanes(VIDEO),
  'falls to an earlier lane in a restart': ({ a1 }) => {
    a1.kill();
    Object.assign(a1, { lanes: VIDEO }).start();
  },
})) {
  test(`a client keeps its order when it ${what}`, lastBehindBacklog, KEPT, (scene) => {
    move(scene);
    scene.world.until(() => scene.camera.sessionPresent, 'the client to be back');
    scene.camera.publish('x', 'last', 1);
  });
}

test('a client that is piped from the port of another member stays in its lane', (t) => {
  const { world, a1, a2 } = withLanes(t, PORTED, { a: 2 });
  const client = world.client(portOf(a1, 'plant'), KEPT);
  client.moveTo(portOf(a2, 'plant'));
  world.until(() => client.sessionPresent, 'the client to be back');
  t.deepEqual(connectionsOf(a1), { video: 0, plant: 1, default: 0 });
});

test('a client that has changed lanes takes its new track once the earlier one is empty', (t) => {
  const { world, a1, b1 } = withLanes(t, PORTED, { a: 1, b: 1 });
  world.subscriber(b1, 'x', 1);
  const client = world.client(portOf(a1, 'plant'), { id: 'cam', ...KEPT });
  const queued = () => a1.status().lanes.map(({ queuedBytes }) => queuedBytes > 0);
  for (const expected of [
    [false, true, false],
    [true, false, false],
  ]) {
    const heal = world.isolate(b1);
    client.publish('x', '', 1);
    world.run(100);
    client.moveTo(a1);
    world.run(500);
    client.publish('x', '', 1);
    world.run(100);
    t.deepEqual(queued(), expected);
    heal();
    world.run(25_000);
  }
});
