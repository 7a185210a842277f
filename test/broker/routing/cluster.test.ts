import test from 'ava';
import { simulate } from '../../simulator/world.ts';

const idsOf = (...hosts) => hosts.map((host) => host.status().id);
const said = (host, pattern) => host.lines.some((line) => pattern.test(line));

test('the first broker founds the cluster, and later ones get rising IDs', (t) => {
  const { a1, a2, a3 } = simulate(t).build({ a: 3 });
  t.deepEqual(idsOf(a1, a2, a3), [1, 2, 3]);
  t.like(a3.status(), { representative: 'a1', members: ['a1', 'a2', 'a3'], clusters: ['a'], parent: null });
});

test('a broker past the size limit is refused, serves its clients, and gets in when there is room', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 }, { maxMembers: 2 });
  const late = world.host('late', 'a').start();
  const client = world.subscriber(late, 'x', 1);
  client.publish('x', 'local', 1);
  world.run(10_000);
  t.like(late.status(), { role: 'refused', id: null, members: ['late'] });
  t.regex(late.status().problems[0], /full with 2 brokers: raise --max-members/);
  t.deepEqual(client.payloads, ['local']);
  t.deepEqual(a1.status().members, ['a1', 'a2']);

  a2.stop();
  world.until(() => a1.status().members.includes('late'), 'the retry', 3000);
});

test('the lowest remaining ID takes over within 2 s, and the manager and the neighbours know', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, b1 } = world.build({ a: 3, b: 1 });
  a1.kill();
  world.until(() => b1.status().tree[0].representative === 'a2', 'the news', 2000);
  world.converge();
  t.like(a3.status(), { representative: 'a2', members: ['a2', 'a3'] });
  t.deepEqual(idsOf(a2, a3), [2, 3]);
  t.like(world.manager.status().clusters[0], { name: 'a', representative: 'a2', connected: true });
  t.is(b1.status().parent, 'a');
});

test('a dead next in line is struck off, and the cluster keeps its place in the tree', (t) => {
  const world = simulate(t);
  const { a1, a2, a4, b1 } = world.build({ a: 4, b: 1 });
  a1.kill();
  a2.kill();
  world.until(() => a4.status().representative === 'a3', 'the election', 2500);
  world.converge();
  t.deepEqual(a4.status().members, ['a3', 'a4']);
  t.false(said(b1, /is lost/));
});

for (const downMs of [0, 700, 5000]) {
  test(`a representative that restarts after ${downMs} ms gets a new ID and unseats nobody`, (t) => {
    const world = simulate(t);
    const { a1 } = world.build({ a: 3 });
    a1.kill();
    world.run(downMs);
    a1.start();
    world.converge();
    t.like(a1.status(), { id: 4, representative: 'a2' });
  });
}

test('a member that stops leaves at once, and a silent one is declared lost', (t) => {
  const world = simulate(t);
  const { a1, a2, a3 } = world.build({ a: 3 });
  a2.stop();
  world.until(() => !a1.status().members.includes('a2'), 'the leave', 100);
  a3.powerOff();
  world.until(() => a1.status().members.length === 1, 'the verdict', 1600);
  t.true(said(a1, /a2.* has left/));
  t.true(said(a1, /a3.* is lost/));
});

test('a site that powers up in one second, with the WAN down, forms one cluster', (t) => {
  for (let seed = 1; seed <= 20; seed++) {
    const world = simulate(t, seed);
    const hosts = Array.from({ length: 8 }, (_, index) => world.host(`a${index}`, 'a'));
    world.isolate(...hosts);
    for (const host of hosts) world.timeline.after(seed % 2 ? 0 : world.random.between(0, 1000), () => host.start());
    world.run(1000);
    world.converge(2000);
    t.is(hosts.filter((host) => said(host, /founding/)).length, 1);
  }
});

test('two halves of a cluster merge under the lower ID', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, a4 } = world.build({ a: 4 });
  const heal = world.isolate(a3, a4);
  world.run(20_000);
  t.like(a2.status(), { representative: 'a1', members: ['a1', 'a2'] });
  t.like(a4.status(), { representative: 'a3', members: ['a3', 'a4'] });
  heal();
  world.converge(1000);
  t.deepEqual(idsOf(a1, a2), [1, 2]);
  t.is(a4.status().representative, 'a1');
});

test('a LAN that loses a tenth of its datagrams loses no member in ten minutes', (t) => {
  const world = simulate(t);
  const hosts = Object.values(world.build({ a: 5 }));
  world.internet.lan.loss = 0.1;
  world.run(600_000);
  t.deepEqual(idsOf(...hosts), [1, 2, 3, 4, 5]);
});

test('a broker that was stalled accuses nobody', (t) => {
  const world = simulate(t);
  const hosts = Object.values(world.build({ a: 3, b: 1 }));
  for (const host of [...hosts, world.manager]) host.process.pause(30_000);
  world.run(40_000);
  t.false(hosts.some((host) => said(host, /lost|gone/)));
});

test('a member learns the manager from its representative, and uses it when it takes over', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const a2 = world.host('a2', 'a', { manager: null }).start();
  world.converge();
  t.is(a2.status().manager, 'manager:7700');
  a1.kill();
  world.until(() => world.manager.status().clusters[0].representative === 'a2', 'the registration', 3000);
});

test('a host cloned with its data is refused, acknowledges nothing for others, and never stands in', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const subscriber = world.subscriber(b1, 'x', 1);
  const twin = world.host('twin', 'a');
  twin.restore(a2.backup());
  twin.start();
  world.until(() => twin.status().role === 'refused', 'the refusal');
  t.regex(twin.status().problems[0], /copy of that of its twin a2 at a2:7701: start it with an empty --data/);

  const reasons = [];
  const publisher = world.client(twin).on('acknowledged', (_, reason) => reasons.push(reason));
  publisher.publish('x', 'from the twin', 1);
  world.client(a2).publish('x', 'from the original', 1);
  world.run(1000);
  t.deepEqual(reasons, [0x97]);
  t.deepEqual(subscriber.payloads, ['from the original']);

  a2.kill();
  world.run(10_000);
  t.deepEqual(a1.status().members, ['a1']);
});

test('of twins that have each founded the cluster, one is refused when they meet', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const twin = world.host('twin', 'a');
  twin.restore(a1.backup());
  a1.kill();
  const heal = world.isolate(twin);
  a1.start();
  twin.start();
  world.run(5000);
  heal();
  world.run(5000);
  t.deepEqual([a1.status().role, twin.status().role].sort(), ['refused', 'representative']);
});

test('a broker that restarts at another address while the representative stalls is no twin of itself', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const moved = world.host('moved', 'a');
  a2.kill();
  moved.restore(a2.backup());
  moved.start();
  world.run(100);
  a1.process.pause(2500);
  world.run(2500);
  world.converge();
  t.deepEqual(a1.status().members, ['a1', 'moved']);
});
