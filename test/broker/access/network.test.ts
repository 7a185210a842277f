import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { addRule, addUser, removeUser, SHA512 } from './fixtures.ts';
import { change, logIn } from './simulated.ts';

const knows = (host, name) => host.broker.access.roster.user(name) !== undefined;

test('a user that is added at one broker logs in at all, and is disconnected at all when another removes it', async (t) => {
  const world = simulate(t);
  const { a2, c1 } = world.build({ a: 2, b: 2, c: 1 });
  for (const name of ['alice', 'bob']) change(a2, addUser, name, SHA512);
  world.until(() => world.brokers.every((host) => knows(host, 'bob')), 'the users to spread');
  const [alices, bobs] = [[], []];
  for (const host of world.brokers) {
    alices.push(await logIn(world, host, 'alice'));
    bobs.push(await logIn(world, host, 'bob'));
  }
  t.true([...alices, ...bobs].every(({ code }) => code === 0));

  change(c1, removeUser, 'alice');
  world.until(() => alices.every(({ closed }) => closed), 'alice to be disconnected');
  t.false(bobs.some(({ closed }) => closed));
  t.is((await logIn(world, a2, 'alice')).code, 0x86);
});

test('a site that was away learns of changes on its return, passes on its own, and keeps them', async (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  for (const name of ['alice', 'bob']) change(a1, addUser, name, SHA512);
  world.until(() => knows(b2, 'bob'), 'the users to spread');
  const alice = await logIn(world, b2, 'alice');

  const heal = world.isolate(b1, b2);
  change(a1, removeUser, 'alice');
  change(a1, addRule, 'user bob', 'read', 'a');
  change(b2, addUser, 'carol', SHA512);
  world.run(60_000);
  t.false(alice.closed);
  heal();
  world.until(() => alice.closed && knows(a1, 'carol'), 'both sides to catch up', 120_000);

  world.run(1000);
  world.isolate(b2);
  b2.kill();
  b2.start();
  t.deepEqual(b2.broker.access.roster.list(), a1.broker.access.roster.list());
  t.false(b2.broker.access.permit('bob', 'c').mayPublish('a'));
});
