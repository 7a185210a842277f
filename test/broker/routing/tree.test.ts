import test from 'ava';
import { Traffic } from '../../simulator/traffic.ts';
import { simulate } from '../../simulator/world.ts';

const singles = (names) => Object.fromEntries([...names].map((name) => [name, 1]));
const parentsOf = (host) => Object.fromEntries(host.status().tree.map(({ cluster, parent }) => [cluster, parent]));
const registered = (world) => world.manager.rows('SELECT cluster, parent, root FROM clusters ORDER BY cluster');

/** a has the children b and c. Below b are d and f, and below c are e and g. */
function seven(world) {
  return world.build(singles('abcdefg'), { maxChildren: 2 });
}

test('a full cluster refers a new one to its smallest subtree', (t) => {
  const world = simulate(t);
  const parents = { a: null, b: 'a', c: 'a', d: 'b', e: 'c', f: 'b', g: 'c' };
  t.deepEqual(parentsOf(seven(world).g1), parents);
  t.deepEqual(
    registered(world),
    Object.entries(parents).map(([cluster, parent]) => ({ cluster, parent, root: Number(parent === null) })),
  );
});

test('forty clusters that start at once form one tree', (t) => {
  const world = simulate(t);
  for (let number = 0; number < 40; number++) world.host(`h${number}`, `c${number}`).start();
  t.true(world.converge() < 6000);
});

test('a lost leaf is struck from the registry, and its name is free for another site', (t) => {
  const world = simulate(t);
  seven(world).g1.powerOff();
  world.converge(10_000);
  t.false(registered(world).some(({ cluster }) => cluster === 'g'));
  const other = world.host('other', 'g', { lan: 'elsewhere', maxChildren: 2 }).start();
  world.converge();
  t.deepEqual(other.status().problems, []);
});

for (const how of ['kill', 'powerOff']) {
  test(`after ${how} of an inner cluster its children insert themselves again, and traffic past it never stops`, (t) => {
    const world = simulate(t);
    const { b1, d1, g1 } = seven(world);
    const subscriber = world.subscriber(g1, 'x', 0);
    const publisher = world.client(d1);
    b1[how]();
    for (let number = 0; number < 1200; number++) {
      publisher.publish('x', `${number}`);
      world.run(10);
    }
    world.converge(0);
    world.run(100);
    t.deepEqual(d1.status().clusters, [...'acdefg']);
    t.is(subscriber.received.length, 1200);
  });

  for (const manager of ['up', 'down']) {
    test(`after ${how} of the root, with the manager ${manager}, a child is root and subscriptions spread in 10 s`, (t) => {
      const world = simulate(t);
      const { a1, d1, g1 } = seven(world);
      const [subscriber, publisher] = [world.client(d1), world.client(g1)];
      if (manager === 'down') world.manager.kill();
      a1[how]();
      subscriber.subscribe('x', 0);
      world.process.every(100, () => publisher.publish('x', 'hello'));
      world.until(() => subscriber.received.length > 0, 'a message', 10_000);
      world.converge();
      const root = d1.status().tree.find(({ parent }) => parent === null).cluster;
      t.true(['b', 'c'].includes(root));
      if (manager === 'up') t.is(world.manager.status().root, root);
    });
  }
}

test('the first child to report becomes the root, and the old root returns below it', (t) => {
  const world = simulate(t);
  const { a1, c1 } = world.build(singles('abc'));
  world.internet.cut((from, to) => from === a1 && to === c1 && world.nowMs < cutUntilMs);
  const cutUntilMs = world.nowMs + 20_000;
  world.run(1000);
  a1.powerOff();
  world.run(20_000);
  t.deepEqual(parentsOf(c1), { b: 'c', c: null });
  a1.start();
  world.converge();
  t.deepEqual(parentsOf(c1), { a: 'c', b: 'c', c: null });
});

test('with the manager stopped, subscribing, publishing and failover go on, and a new cluster waits for it', (t) => {
  const world = simulate(t);
  const { a1, a2, b2 } = world.build({ a: 2, b: 2 });
  world.manager.kill();
  a1.kill();
  world.converge();
  const subscriber = world.subscriber(a2, 'x', 1);
  world.client(b2).publish('x', 'hello', 1);
  const c1 = world.host('c1', 'c').start();
  world.run(5000);
  t.deepEqual(subscriber.payloads, ['hello']);
  t.deepEqual(c1.status().clusters, ['c']);
  t.regex(c1.status().problems[0], /cannot reach the manager/);
  world.manager.start();
  world.converge(2000);
});

test('a manager that has lost its disk learns the network again, and the root stays', (t) => {
  const world = simulate(t);
  const { a1 } = seven(world);
  const before = registered(world);
  world.manager.kill();
  world.manager.wipe();
  world.manager.start();
  world.run(2000);
  t.deepEqual(registered(world), before);
  world.host('h1', 'h', { maxChildren: 2 }).start();
  world.converge();
  t.is(a1.status().parent, null);
});

for (const wiped of [false, true]) {
  test(`a second site of one name is refused with both addresses${wiped ? ', even by a wiped manager' : ''}`, (t) => {
    const world = simulate(t);
    const { a1, b1 } = world.build(singles('ab'));
    const subscriber = world.subscriber(b1, 'x', 1);
    if (wiped) {
      world.internet.cut((from, to) => from === b1 && to === world.manager);
      world.manager.kill();
      world.manager.wipe();
      world.manager.start();
    }
    const second = world.host('second', 'b', { lan: 'elsewhere' }).start();
    world.run(20_000);
    t.regex(second.status().problems[0], /name b is taken by b1 at b1:7701.*--cluster/);
    t.deepEqual(second.status().clusters, ['b']);
    t.true((wiped ? a1 : world.manager).lines.some((line) => /second:7701.*b1:7701/.test(line)));
    world.client(a1).publish('x', 'for the first', 1);
    world.run(500);
    t.deepEqual(subscriber.payloads, ['for the first']);
  });
}

test('an uplink that silently drops everything is noticed on time, while clients keep publishing', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build(singles('ab'));
  world.subscriber(a1, 'x', 1);
  const publisher = world.client(b1);
  world.process.every(10, () => publisher.publish('x', 'data', 1));
  world.run(1000);
  world.isolate(b1);
  t.true(world.until(() => b1.status().parent === null, 'the verdict') < 7500);
  world.until(() => b1.status().clusters.length === 1, 'the status', 2000);
  t.true(publisher.unacknowledged <= 1);
});

for (const [what, delay] of Object.entries({
  'is kept from running just as it leaves': (_world, { process, broker: { router } }) => {
    const stop = router.stop.bind(router);
    router.stop = () => {
      stop();
      process.pause(150);
    };
  },
  'has its last bytes on a slower path': (world, host) => {
    world.internet.wan.delayOf = (from) => (from === host ? 150 : 10);
  },
})) {
  test(`a representative that ${what} does not have its successor refused`, (t) => {
    const world = simulate(t);
    const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
    const traffic = new Traffic(world, [a2], [b1], 1).start(5);
    delay(world, a1);
    world.run(1000);
    a1.stop();
    world.run(100);
    traffic.catchUp(900);
    traffic.finish();
    t.deepEqual(
      world.log.filter((line) => line.includes('is taken')),
      [],
    );
  });
}

test('a peer that dials again replaces its half-open link at once', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build(singles('ab'));
  const publisher = world.client(a1);
  b1.powerOff();
  b1.start();
  const subscriber = world.client(b1);
  // Founding takes half a second. The old link would take three to time out.
  t.true(world.subscribe(subscriber, 'x', 0) < 800);
  publisher.publish('x', 'hello');
  world.run(50);
  t.deepEqual(subscriber.payloads, ['hello']);
});

test('two sites that have both changed representative during a cut find each other without the manager', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, b1, b3 } = world.build({ a: 3, b: 3 });
  world.manager.kill();
  const heal = world.isolate(a1, a2, a3);
  a1.powerOff();
  b1.powerOff();
  world.run(60_000);
  heal();
  world.converge(3000);
  t.deepEqual(b3.status().clusters, ['a', 'b']);
});

test('a link that only carried messages is given up when idle, and loses none by that', (t) => {
  const world = simulate(t);
  const { b1, c1 } = world.build(singles('abc'));
  const subscriber = world.subscriber(b1, 'x', 0);
  const publisher = world.client(c1);
  const gapsMs = Array.from({ length: 30 }, (_, index) => 59_900 + 10 * index);
  for (const gapMs of gapsMs) {
    publisher.publish('x', 'rare');
    world.run(gapMs);
  }
  t.is(subscriber.received.length, gapsMs.length);
  t.true(world.log.some((line) => line.includes('it was idle')));
});
