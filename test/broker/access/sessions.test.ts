import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { addRule, addUser, PBKDF2, removeUser, SHA512 } from './fixtures.ts';
import { change, logIn } from './simulated.ts';

function setUp(t, shape = { a: 2 }) {
  const world = simulate(t);
  const hosts = world.build(shape);
  for (const name of ['alice', 'bob']) change(hosts.a1, addUser, name, SHA512);
  change(hosts.a1, addRule, 'user bob', 'readwrite', 'open/#');
  world.run(3000);
  return { world, ...hosts };
}
const KEPT = { clientId: 'kept', clean: false, properties: { sessionExpiryInterval: 1000 } };

test('a password that changes while its connection is being piped ends that connection', async (t) => {
  const { world, a1, a2 } = setUp(t);
  (await logIn(world, a2, 'alice', KEPT)).say({ cmd: 'disconnect' });
  const door = a1.broker.mqtt;
  const splice = door.splice.bind(door);
  door.splice = (...details) => {
    splice(...details);
    change(a2, addUser, 'alice', PBKDF2);
  };
  const alice = await logIn(world, a1, 'alice', KEPT);
  world.run(30_000);
  t.true(alice.closed);
});

for (const [name, revoke] of Object.entries({
  'removed user': (host) => change(host, removeUser, 'bob'),
  'user who has lost the right': (host) => change(host, addRule, 'user bob', 'deny', 'open/#'),
})) {
  test(`the will of a ${name} is not published`, async (t) => {
    const { world, a1 } = setUp(t);
    const alice = await logIn(world, a1, 'alice');
    alice.subscribe('#');
    const bob = await logIn(world, a1, 'bob', { will: { topic: 'open/door', payload: 'x' } });
    revoke(a1);
    world.run(500);
    if (!bob.closed) bob.say({ cmd: 'disconnect', reasonCode: 4 });
    t.deepEqual(alice.topics(), []);
  });
}

test('another user does not resume a session, and its owner is told that it is gone', async (t) => {
  const { world, a1 } = setUp(t);
  const first = await logIn(world, a1, 'alice', KEPT);
  first.subscribe('secret');
  first.say({ cmd: 'disconnect' });
  (await logIn(world, a1, 'alice')).publish('secret');
  (await logIn(world, a1, 'bob', KEPT)).say({ cmd: 'disconnect' });
  const back = await logIn(world, a1, 'alice', KEPT);
  world.run(500);
  t.deepEqual([back.packets[0].sessionPresent, a1.counters.sessionsLost], [false, 1]);
});

test('a shared group takes only members who may read all of its topics, also after a change of rules', async (t) => {
  const { world, a1, b1 } = setUp(t, { a: 1, b: 1 });
  const [bob, alice] = [await logIn(world, a1, 'bob'), await logIn(world, b1, 'alice')];
  for (const filter of ['$share/g/#', '$share/g/open/+']) bob.subscribe(filter);
  t.deepEqual(
    bob.packets.flatMap(({ granted = [] }) => granted),
    [0x87, 1],
  );
  alice.subscribe('$share/g/open/+');
  const publisher = await logIn(world, a1, 'alice');
  publisher.publish('open/1');
  change(a1, addRule, 'user bob', 'deny', 'open/2');
  publisher.publish('open/2');
  t.deepEqual([bob.topics(), alice.topics()], [['open/1'], ['open/2']]);
});
