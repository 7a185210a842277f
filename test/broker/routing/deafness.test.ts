import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';

const problemsOf = (hosts) => hosts.flatMap((host) => host.status().problems);

test('a member that gets no unicast from its start is named by all, with the cure, until it does', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const subscriber = world.subscriber(a1, 'x', 1);
  const a3 = world.host('a3', 'a');
  world.internet.deaf.add(a3);
  a3.start();
  world.run(7000);
  t.is(a3.status().role, 'member');
  t.regex(a1.status().problems[0], /^unicast from this broker does not reach a3, /);
  t.regex(a3.status().problems[0], /^unicast from a1, a2 does not reach this broker, /);
  for (const problem of problemsOf([a1, a2, a3])) t.regex(problem, /: let UDP to a3:7701 through the firewall$/);

  world.internet.deaf.clear();
  world.run(1000);
  t.deepEqual(problemsOf([a1, a2, a3]), []);
  world.publish(a3, 'x', 'heard');
  world.run(100);
  t.deepEqual(subscriber.payloads, ['heard']);
});

test('a member that stops getting unicast says so, and its messages wait', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const [subscriber, publisher] = [world.subscriber(a1, 'x', 1), world.client(a2)];
  world.internet.deaf.add(a2);
  for (const payload of numerals(60)) {
    publisher.publish('x', payload, 1);
    world.run(100);
  }
  t.regex(a2.status().problems[0], /^unicast from a1 does not reach this broker, .*a2:7701/);
  world.internet.deaf.clear();
  world.run(2000);
  t.deepEqual([subscriber.payloads, problemsOf([a1, a2])], [numerals(60), []]);
});
