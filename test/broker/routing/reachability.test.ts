import test from 'ava';
import { introductions } from '../../../manager/introductions.ts';
import { Random } from '../../simulator/random.ts';
import { drawTopology } from '../../simulator/topology.ts';
import { crossings, Traffic } from '../../simulator/traffic.ts';
import { simulate } from '../../simulator/world.ts';

/** Starts one broker for each name, in turn. `dials` says of two clusters whether the first can dial the second. */
function sites(world, names, dials, settings = {}) {
  world.internet.firewall((from, to) => to.cluster && from.cluster !== to.cluster && !dials(from.cluster, to.cluster));
  const hosts = names.map((name) => {
    const host = world.host(name, name, settings[name]).start();
    world.run(700);
    return [name, host];
  });
  world.converge();
  world.run(3000);
  return Object.fromEntries(hosts);
}

const viaHub = (from, to) => from.startsWith('hub') || to.startsWith('hub');
const SPOKES = [...'abcdefgh'];

for (const first of ['hub', 'a']) {
  test(`sites that reach only a hub find it though ${first} came first, and the first message uses each link once`, (t) => {
    const world = simulate(t);
    const hosts = sites(world, [...new Set([first, ...SPOKES.slice(0, 3), 'hub', ...SPOKES])], viaHub);
    const subscribers = SPOKES.slice(1).map((name) => world.subscriber(hosts[name], 'x', 0));
    t.deepEqual(crossings(world, hosts.a, 'x', 0), ['a>hub', ...SPOKES.slice(1).map((name) => `hub>${name}`)]);
    t.true(subscribers.every(({ received }) => received.length === 1));
    t.deepEqual(hosts.a.status().relays.h, ['hub']);
    t.deepEqual(
      world.brokers.flatMap((host) => host.status().problems),
      [],
    );
  });
}

test('a relay that does not subscribe passes a message on, and keeps it from its members', (t) => {
  const world = simulate(t);
  const { a, b } = sites(world, ['hub', 'a', 'b'], viaHub);
  const member = world.host('member', 'hub').start();
  world.converge();
  const traffic = new Traffic(world, [a, b]);
  traffic.publish();
  t.is(traffic.finish(), 1);
  t.deepEqual(member.rows('SELECT * FROM cursors'), []);
});

test('retained messages and shared groups work through a relay', (t) => {
  const world = simulate(t);
  const { a, b } = sites(world, ['hub', 'a', 'b'], viaHub);
  world.publish(a, 'state', 'on', 1, { retain: true });
  const worker = world.subscriber(b, '$share/workers/jobs', 1);
  world.publish(a, 'jobs', 'one');
  t.deepEqual(world.retainedAt(b), ['state=on']);
  t.deepEqual(worker.payloads, ['one']);
});

test('a site that only dials out is reached through its parent, forwards nothing, and makes links of its own', (t) => {
  const world = simulate(t);
  const hosts = sites(world, ['a', 'b', 'c', 'lte'], (_from, to) => to !== 'lte', { b: { fanOut: 1 } });
  const { a, b, c, lte } = hosts;
  world.run(70_000);
  for (const host of [a, c, lte]) world.subscriber(host, 'x/#', 0);
  for (const topic of ['x/1', 'x/2', 'x/3', 'x/4']) {
    const links = crossings(world, b, topic, 0);
    t.is(links.length, 3);
    t.true(links.includes('a>lte'));
  }
  t.true(new Traffic(world, [b], [lte]).start().catchUp() < 1000);
  world.run(2000);
  t.deepEqual(crossings(world, b, 'numbers/large'), ['b>lte']);
});

test('a first site that only dials out is told by the manager to call the next', (t) => {
  const world = simulate(t);
  const { lte, a, b } = sites(world, ['lte', 'a', 'b'], (_from, to) => to !== 'lte');
  const traffic = new Traffic(world, [lte, a, b]).start();
  world.run(1000);
  t.is(traffic.finish(), 20);
});

for (const manager of ['up', 'down']) {
  test(`two trees join by their only link, which is between no roots, with the manager ${manager}`, (t) => {
    const world = simulate(t);
    const line = ['a', 'b', 'c', 'd', 'e', 'f'];
    const hosts = sites(world, [...'afbecd'], (from, to) => line.indexOf(to) === line.indexOf(from) + 1);
    const traffic = new Traffic(world, [hosts.a, hosts.f]).start();
    if (manager === 'down') world.manager.kill();
    const heal = world.isolate(hosts.c, hosts.d);
    world.run(20_000);
    heal();
    world.converge();
    t.true(traffic.finish() > 400);
    t.deepEqual(crossings(world, hosts.f, 'numbers/large'), ['b>a', 'c>b', 'd>c', 'e>d', 'f>e']);
  });
}

for (const how of ['kill', 'powerOff']) {
  test(`after ${how} of one of two hubs the other relays, and nothing is lost or doubled`, (t) => {
    const world = simulate(t);
    const { hub1, a, b, c } = sites(world, ['hub1', 'hub2', 'a', 'b', 'c'], viaHub);
    const traffic = new Traffic(world, [a, b, c]).start();
    world.run(1000);
    hub1[how]();
    world.run(100);
    t.true(traffic.catchUp() < 12_000);
    t.true(traffic.finish() > 20);
    t.deepEqual(a.status().relays, { b: ['hub2'], c: ['hub2'] });
  });
}

test("a hub's next representative takes over the relaying", (t) => {
  const world = simulate(t);
  const { hub, a, b } = sites(world, ['hub', 'a', 'b'], (_from, to) => to === 'hub');
  world.host('second', 'hub').start();
  world.converge();
  const traffic = new Traffic(world, [a, b]).start();
  world.run(1000);
  hub.powerOff();
  world.run(100);
  t.true(traffic.catchUp() < 6500);
  t.true(traffic.finish() > 20);
});

test('QoS 0 loses nothing while a firewall is found out, nor when it opens again', (t) => {
  const world = simulate(t);
  const { b, c } = sites(world, ['a', 'b', 'c'], () => true);
  const open = world.internet.firewall((from, to) => [from, to].every((host) => host === b || host === c));
  const traffic = new Traffic(world, [b], [c], 0).start(5);
  world.run(3000);
  t.deepEqual(b.status().relays, { c: ['a'] });
  open();
  world.until(() => b.status().tree.every(({ confined }) => !confined), 'the next knock', 5000, 100);
  t.deepEqual(b.status().relays, {});
  t.true(traffic.finish() > 600);
});

test('children past the limit move down once they can', (t) => {
  const world = simulate(t);
  let closed = true;
  const { hub, a, h } = sites(world, ['hub', ...SPOKES], (from, to) => !closed || viaHub(from, to));
  const traffic = new Traffic(world, [a, h], [a, h], 0).start();
  t.is(hub.status().children.length, 8);
  closed = false;
  world.until(() => hub.status().children.length === 4, 'the moves', 60_000, 500);
  t.true(traffic.finish() > 0);
});

test('a backlog crosses a slow link behind a relay about once', (t) => {
  const world = simulate(t);
  const { a, b } = sites(world, ['hub', 'a', 'b'], viaHub);
  const subscriber = world.subscriber(b, 'x', 1);
  const heal = world.isolate(b);
  world.run(10_000);
  const publisher = world.client(a);
  for (let count = 0; count < 200; count++) {
    publisher.publish('x', Buffer.from(world.random.id(1000), 'base64url'), 1);
    world.run(5);
  }
  world.internet.wan.speedOf = (from, to) => (from === b || to === b ? 6.25 : Number.POSITIVE_INFINITY);
  let slowBytes = 0;
  world.internet.tap = (_from, to, bytes) => {
    if (to === b) slowBytes += bytes;
  };
  heal();
  world.until(() => subscriber.received.length === 200, 'the backlog', 50_000, 500);
  t.true(slowBytes < 240_000, `${slowBytes} bytes`);
});

test('a site that cannot reach the manager names a broker of the hub in its place', (t) => {
  const world = simulate(t);
  world.internet.firewall((from, to) => to === world.manager && from.cluster !== 'hub');
  const far = { manager: 'hub:7701' };
  const { a, b } = sites(world, ['hub', 'a', 'b'], viaHub, { a: far, b: far });
  const second = world.host('second', 'a', { manager: null }).start();
  world.converge();
  a.powerOff();
  world.until(() => world.manager.status().clusters[1].representative === 'second', 'the registration', 5000);
  t.false(second.lines.some((line) => line.includes('is taken')));
  world.manager.kill();
  world.run(3000);
  t.regex(b.status().problems[0], /manager at hub:7701 \(that is the broker hub, which cannot reach manager:7700/);
});

test('brokers that name each other for the manager are told so', (t) => {
  const world = simulate(t);
  const [a] = [
    world.host('a', 'a', { manager: 'b:7701' }).start(),
    world.host('b', 'b', { manager: 'a:7701' }).start(),
  ];
  world.run(3000);
  t.regex(a.status().problems[0], /leads in a circle/);
});

test('a site that no link reaches says so', (t) => {
  const world = simulate(t);
  sites(world, ['a'], () => false);
  const lonely = world.host('lonely', 'lonely').start();
  world.run(17_000);
  t.regex(lonely.status().problems[0], /finds no link to a at a:7701 \(no answer\).*link port/);
});

test('a leaf does not stay the root, takes no children and relays nothing', (t) => {
  const world = simulate(t);
  const settings = { leaf: { leaf: true }, a: { maxChildren: 1, fanOut: 1 } };
  const { leaf, a, b, c } = sites(world, ['leaf', 'a', 'b', 'c'], () => true, settings);
  t.is(a.status().parent, null);
  t.is(world.manager.status().root, 'a');
  t.deepEqual(leaf.status().children, []);
  for (const host of [leaf, b, c]) world.subscriber(host, '#', 1);
  for (let number = 0; number < 10; number++) world.publish(a, `x/${number}`, 'one');
  world.run(500);
  a.powerOff();
  world.converge(15_000);
  t.not(leaf.status().parent, null);
  t.is(leaf.counters.copiesRelayed, 0);
  t.is(leaf.counters.copiesReceived, 10);
});

test('one member that says leaf makes its site one, and its children go elsewhere without a loss', (t) => {
  const world = simulate(t);
  const { a, b, c } = sites(world, ['a', 'b', 'c'], () => true);
  const traffic = new Traffic(world, [a, b, c]).start();
  world.host('second', 'a', { leaf: true }).start();
  world.converge();
  t.like(a.status(), { role: 'representative', children: [] });
  t.true(traffic.finish() > 0);
});

for (const seed of [3, 8]) {
  test(`twenty sites with random firewalls form one tree, and a message enters each once (seed ${seed})`, (t) => {
    const world = simulate(t, seed);
    const names = Array.from({ length: 20 }, (_, number) => `c${number}`);
    const settings = drawTopology(world, new Random(seed), names, seed === 3 ? 'sparse' : 'dense');
    const hosts = names.map((name) => world.host(name, name, { leaf: settings[name].leaf }).start());
    world.converge(60_000);
    const subscribers = hosts.map((host) => world.subscriber(host, 'x', 1));
    for (let round = 0; round < 5; round++) crossings(world, hosts[0], 'x');
    const entered = crossings(world, hosts[0], 'x').map((link) => link.split('>')[1]);
    t.deepEqual(entered.sort(), names.slice(1).sort());
    t.true(subscribers.every(({ received }) => received.length === 6));
  });
}

test('the manager names a likely hub in every turn, and all others in some turn', (t) => {
  const reports = Array.from({ length: 40 }, (_, rank) => ({ cluster: `c${rank}`, rank, parent: null }));
  const hub = { cluster: 'hub', rank: 99, parent: 'c0' };
  const turns = [0, 1, 2, 3, 4, 5, 6].map((turn) => introductions(reports[1], [...reports, hub], turn));
  t.true(turns.every((named) => named.includes(hub)));
  t.is(new Set(turns.flat()).size, 40);
});

test('a far site is taken for confined only until its distance is known', (t) => {
  const world = simulate(t);
  world.internet.wan.delayOf = (from, to) => (from.name === 'far' || to.name === 'far' ? 750 : 10);
  const { b, far } = sites(world, ['a', 'b', 'far'], () => true);
  const subscriber = world.subscriber(far, 'x', 0);
  const misses = () => b.lines.filter((line) => line.includes('takes no call')).length;
  world.run(10_000);
  b.resetLinks();
  world.run(2000);
  const before = misses();
  world.publish(b, 'x', 'one');
  world.run(7000);
  t.deepEqual(subscriber.payloads, ['one']);
  t.is(misses(), before);
});

test('a single message makes no link to a site that only dials out', (t) => {
  const world = simulate(t);
  const { b, lte } = sites(world, ['a', 'b', 'lte'], (_from, to) => to !== 'lte');
  const subscriber = world.subscriber(b, 'x', 1);
  world.publish(lte, 'x', 'one');
  world.run(3000);
  t.deepEqual(subscriber.payloads, ['one']);
  t.is(lte.status().links.length, 1);
});

test('a site that is gone is called ever more seldom by those who are no root', (t) => {
  const world = simulate(t);
  const { a, b, c } = sites(world, ['a', 'b', 'c'], () => true);
  c.powerOff();
  world.run(80_000);
  const callers = [];
  world.internet.cut((from, to) => to === c && callers.push(from) > 0);
  world.run(10_000);
  t.true(callers.includes(a));
  t.true(callers.filter((host) => host === b).length <= 2);
});

test('the network is told of a link only once that is in service', (t) => {
  const world = simulate(t);
  const { a, b, lte } = sites(world, ['a', 'b', 'lte'], (_from, to) => to !== 'lte');
  const linked = () => a.broker.router.books.directory.atlas.linked('b', 'lte');
  world.subscriber(b, 'x', 0);
  lte.process.run(() => lte.broker.router.representative.peers.get('b').connect());
  world.run(1000);
  t.is(lte.status().links.length, 2);
  t.false(linked());
  world.publish(lte, 'x', 'one');
  world.run(500);
  t.true(linked());
});
