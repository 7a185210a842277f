import test from 'ava';
import { metered } from '../../simulator/meter.ts';
import { simulate } from '../../simulator/world.ts';

/** Longer than a link is kept, or pinged every second, after its last use. */
const REST_MS = 65_000;

test('idle traffic keeps its bounds, and does not grow with clusters, members or filters', (t) => {
  const idle = (sizes, filters) => {
    const world = simulate(t);
    const { a1, a2, b1 } = world.build(sizes, { maxChildren: 1 });
    const client = world.client(a2);
    for (let number = 0; number < filters; number++) client.subscribe(`x/${number}`, 1);
    world.run(REST_MS);
    const meter = metered(world, () => world.run(10_000));
    const perS = (bytes) => bytes / 10;
    t.deepEqual(meter.news, []);
    t.true(perS(Math.max(...meter.links.values())) < 200);
    t.true(perS(meter.bytesOf(a2)) < 1000);
    t.true(perS(meter.bytesOf(a1)) < 5000);
    return [a2, b1].map((host) => perS(meter.bytesOf(host)));
  };
  const small = idle({ a: 2, b: 1, c: 1 }, 1);
  const large = idle({ a: 4, b: 1, c: 1, d: 1, e: 1 }, 100);
  for (const [index, bytes] of small.entries()) t.true(large[index] < 1.01 * bytes, `${large} against ${small}`);
});

test("a member's join or leave sends nothing out of its cluster but a change of the record", (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  for (const host of [a1, c1]) world.subscriber(host, '#', 1);
  world.publish(a1, 'kept/in/a', 'value', 1, { retain: true });
  world.publish(b1, 'from/b', 'value');
  world.run(2000);
  const host = world.host('a2', 'a');
  // The second time, it comes with copies of the cluster's retained messages.
  for (const move of ['start', 'stop', 'start', 'kill']) {
    const { news, messages } = metered(world, () => {
      host[move]();
      world.run(2500);
    });
    t.deepEqual(news, ['change', 'confirm'], move);
    t.is(messages.of('change'), 2, 'once over each link');
  }
});

test('a member that brings a retained message has the other clusters pull it', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const subscriber = world.subscriber(b1, '#', 0);
  world.publish(a1, 'kept/by/all', 'old', 0, { retain: true });
  const heal = world.isolate(a2);
  world.run(4000);
  world.publish(a2, 'kept/by/one', 'new', 0, { retain: true });
  heal();
  world.until(() => subscriber.payloads.length === 2, 'the pull', 3000);
  t.deepEqual(subscriber.payloads, ['old', 'new']);
});

test('a burst of subscriptions crosses the WAN as a few changes, and a lone one does not wait', (t) => {
  const world = simulate(t);
  const client = world.client(world.build({ a: 1, b: 1 }).a1);
  const { messages } = metered(world, () => {
    for (let number = 0; number < 100; number++) {
      client.subscribe(`x/${number}`, 1);
      world.run(1);
    }
    world.run(100);
  });
  t.true(messages.of('change') <= 7);
  for (const filter of ['one', 'after', 'another']) t.true(world.subscribe(client, filter, 1) < 30);
});

test('a SUBACK that no longer waits for a lost member comes after the news of that, however busy its cluster is', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  // So that a version is always under way.
  world.internet.wan.delayMs = 100;
  const busy = world.client(a1);
  world.process.every(10, () => busy.subscribe(`at/${world.nowMs}`, 0));
  world.run(50);
  a2.powerOff();
  world.subscriber(b1, 'x', 1);
  t.deepEqual(b1.status().tree[0].members, ['a1']);
});

test('network time spreads up the tree from a member, though pulses only go down', (t) => {
  const world = simulate(t);
  const { a2, b2 } = world.build({ a: 2, b: 2 });
  const [root, leaf] = [a2, b2].map(({ broker }) => broker.context.calendar);
  leaf.hear(leaf.stamp() + 1e9);
  world.until(() => leaf.stamp() - root.stamp() < 50_000, 'the time to spread', 15_500, 100);
  t.pass();
});

for (const victim of ['a1', 'b1']) {
  test(`on an idle link, messages flow again within 3 s of a power cut at representative ${victim}`, (t) => {
    const world = simulate(t);
    const hosts = world.build({ a: 2, b: 2 });
    const subscriber = world.subscriber(hosts.b2, 'x', 1);
    const publisher = world.client(hosts.a2);
    world.run(25_000);
    // The worst moment: the link has just been heard from.
    const { wanBytes } = world.internet;
    world.until(() => world.internet.wanBytes > wanBytes, 'a heartbeat');
    world.run(50);
    hosts[victim].powerOff();
    world.process.every(50, () => publisher.publish('x', 'hello', 1));
    t.true(world.until(() => subscriber.received.length > 0, 'a message') < 3000);
  });
}
