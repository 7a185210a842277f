import test from 'ava';
import { formatStatus } from '../../../cli/output/status.ts';
import { simulate } from '../../simulator/world.ts';
import { networkAt, observe } from './observe.ts';

const figuresOf = ({ clusters }) => clusters.flatMap(({ members }) => members.map(({ figures }) => figures));
const statusAt = async (world, host) => formatStatus({ ...host.status(), network: await networkAt(world, host) });
const linkCount = (world) => world.running.reduce((sum, host) => sum + host.status().links.length, 0);

test('a member sees the figures of every broker, also behind a NAT, and no link is dialled for that', async (t) => {
  const world = simulate(t);
  world.internet.firewall((_, to) => to.cluster === 'e');
  const { b2, e2 } = world.build({ a: 1, b: 2, c: 1, d: 1, e: 2 }, { maxChildren: 2 });
  world.client(e2);
  world.run(70_000);
  const links = linkCount(world);

  const { clusters, links: shown } = await networkAt(world, b2);
  t.deepEqual(
    clusters.map(({ name, members }) => [name, ...members.map(({ figures }) => figures.clients)]),
    [
      ['a', 0],
      ['b', 0, 0],
      ['c', 0],
      ['d', 0],
      ['e', 0, 1],
    ],
  );
  t.is(shown.filter(({ tree }) => tree).length, 8);
  t.true(shown.every(({ roundTripMs }) => roundTripMs >= 20 && roundTripMs < 40));
  t.true(clusters[4].confined);
  world.run(1000);
  t.is(linkCount(world), links);
});

test('rates are there at the first look, and a clock that is off is measured', async (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.subscriber(a1, 'x', 0);
  const publisher = world.client(b1);
  for (let count = 0; count < 600; count++) {
    publisher.publish('x', 'y'.repeat(1000), 0);
    world.run(10);
  }
  b1.process.wallOffsetMs += 3_600_000;
  const network = await networkAt(world, a1);
  const [a, b] = figuresOf(network);
  t.true(Math.abs(b.publishedPerS - 100) < 3 && Math.abs(a.deliveredPerS - 100) < 3);
  t.true(Math.abs(b.clockOffsetMs - 3_600_000) <= b.clockErrorMs && b.clockErrorMs < 20);
  t.true(network.links.find(({ from }) => from === 'b').bytesPerS > 100_000);
  t.deepEqual(network.backlogs, []);
});

test('a third site sees what is held for one that is away, and then the backlog drain', async (t) => {
  const world = simulate(t);
  const { a1, b1, b2, c1 } = world.build({ a: 1, b: 2, c: 1 });
  world.subscriber(c1, 'x', 1);
  const heal = world.isolate(c1);
  world.converge(30_000, [a1, b1, b2]);
  for (const host of [b1, b2])
    for (let count = 0; count < 50; count++) world.publish(host, 'x', world.random.id(10_000));
  const cut = await networkAt(world, a1);
  const [{ heldBytes, holdLeftMs }] = cut.away;
  t.like(cut, { away: [{ name: 'c' }], backlogs: [{ from: 'b', to: 'c', bytes: heldBytes }] });
  t.like(cut.clusters[2], { name: 'c', reachable: false, members: [{ name: 'c1', figures: null }] });
  t.true(heldBytes > 1_000_000 && holdLeftMs > 86_300_000 && holdLeftMs <= 86_400_000);

  world.internet.wan.bytesPerMs = 50;
  heal();
  world.until(() => b1.status().backlog.c + b2.status().backlog.c < 0.7 * heldBytes, 'progress', 60_000);
  const [{ bytes, peakBytes, growthBytesPerS }] = (await networkAt(world, a1)).backlogs;
  t.true(peakBytes === heldBytes && bytes < 0.7 * heldBytes && growthBytesPerS < 0);
  world.run(60_000);
  t.like(await networkAt(world, a1), { away: [], backlogs: [] });
});

test('what is held for a broker shows as a backlog from the moment that it is said to be away', (t) => {
  const world = simulate(t);
  const { a1, b2, c2 } = world.build({ a: 1, b: 2, c: 2 });
  const backlogs = () => a1.broker.observer.figures().backlogs.map(({ to }) => to);
  world.subscriber(b2, 'b', 1);
  world.subscriber(c2, 'c', 1);
  b2.kill();
  c2.kill();
  world.until(() => a1.status().away.length === 2, 'both to be missed');
  world.publish(a1, 'b', 'held');
  t.deepEqual(backlogs(), ['b']);
  world.run(250);
  world.publish(a1, 'c', 'held');
  t.deepEqual(backlogs(), ['b', 'c']);
});

test('a dashboard that polls all the time takes at most a fifth of a slow link, and none once it is closed', async (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1, b: 12 });
  world.internet.wan.bytesPerMs = 2;
  const bytesIn = (seconds, act = () => {}) => {
    const before = world.internet.wanBytes;
    for (let left = seconds; left > 0; left--) {
      a1.process.run(act);
      world.run(1000);
    }
    return world.internet.wanBytes - before;
  };
  const idle = bytesIn(60);
  const watched = bytesIn(60, () => a1.broker.observer.surveyed()) - idle;
  t.true(watched > 10_000 && watched < (2000 * 60) / 5 + 5000, `${watched} bytes`);
  bytesIn(5);
  t.true(bytesIn(60) < 1.2 * idle);
});

test('a broker that has just died holds up a first look for three seconds at most, and a live view only briefly', async (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  world.isolate(b1);
  const startMs = world.nowMs;
  t.deepEqual(figuresOf(await networkAt(world, a1)).map(Boolean), [true, false, true]);
  t.true(world.nowMs - startMs <= 3100);
  world.isolate(c1);
  world.run(1000);
  const againMs = world.nowMs;
  await networkAt(world, a1);
  t.true(world.nowMs - againMs < 300);
});

test('a reply that an outage held up does not keep the figures from being fresh afterwards', async (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.internet.wan.delayMs = 1000;
  await networkAt(world, a1);
  world.internet.wan.delayMs = 10;
  world.client(b1);
  world.run(2000);
  t.is(figuresOf(await networkAt(world, a1))[1].clients, 1);
});

test('every broker lists the elections, losses and merges of all clusters', async (t) => {
  const world = simulate(t);
  const { a1, b1, b2, b3, c1 } = world.build({ a: 1, b: 3, c: 1 });
  const since = async (host, act, hosts = undefined) => {
    const known = (await networkAt(world, host)).events.length;
    act();
    world.run(10_000);
    world.converge(30_000, hosts);
    const { events } = await networkAt(world, host);
    return events
      .slice(0, events.length - known)
      .reverse()
      .map(({ kind, text }) => `${kind}: ${text}`);
  };
  t.deepEqual(await since(c1, () => b1.kill()), ['lost: b1 is gone from b', 'elected: b2 now represents b, after b1']);

  let heal = null;
  const cut = (host) => () => {
    heal = world.isolate(host);
  };
  t.deepEqual(await since(b3, cut(c1), [a1, b2, b3]), ['lost: cluster c is out of reach']);
  t.deepEqual(await since(b3, () => heal()), ['merged: cluster c is in reach again']);
  await since(b3, cut(b3), [a1, b2, c1]);
  t.true((await since(b3, () => heal())).includes('merged: two parts of b have merged: b2 represents it, not b3'));
});

test('the status names the brokers whose figures are missing or old', async (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  const heal = world.isolate(b1);
  t.regex(await statusAt(world, a1), /\n\nb\/b1 has not sent its figures yet(\n\n|$)/);
  heal();
  world.run(30_000);
  t.notRegex(await statusAt(world, a1), /figures/);
  world.run(20_000);
  world.isolate(c1);
  t.regex(await statusAt(world, a1), /\n\nthe figures of c\/c1 are 23 s old(\n\n|$)/);
});

test('a backlog that drains over a very slow link is said to, at about its true rate', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.subscriber(b1, 'x', 1);
  const heal = world.isolate(b1);
  world.converge(30_000, [a1]);
  const publisher = world.client(a1);
  for (let count = 0; count < 300; count++) publisher.publish('x', world.random.id(1000), 1);
  world.run(1000);
  world.internet.wan.bytesPerMs = 2;
  heal();
  world.run(40_000);
  for (let look = 0; look < 10; look++) {
    world.run(3000);
    const [{ growthBytesPerS }] = a1.broker.observer.figures().backlogs;
    t.true(growthBytesPerS < -1000 && growthBytesPerS > -4000, `${growthBytesPerS} bytes a second`);
  }
});

test('a broker without an address represents nobody, and its trace says why', async (t) => {
  const world = simulate(t);
  const { a2 } = world.build({ a: 2 });
  a2.setPlugged(false);
  world.run(8000);
  t.regex(await statusAt(world, a2), /^a +a2 +0 /m);
  const { stops } = await observe(world, a2, (observer) => observer.trace('x', 500));
  t.regex(stops[0].reason, /its network is down/);
});

test("the manager's dashboard takes a small part of a slow link too", async (t) => {
  const world = simulate(t);
  world.build({ a: 20 });
  world.internet.wan.bytesPerMs = 4;
  const visitor = { address: '127.0.0.1', onLoopback: true, authorization: '' };
  const question = { page: { path: '/api/network', parameters: '' }, visitor };
  const [sinceMs, before] = [world.nowMs, world.internet.wanBytes];
  for (let polls = 0; polls < 40; polls++) {
    const { body } = await observe(world, world.running[0], () => world.manager.manager.ask(question));
    t.is(body.clusters[0].members.length, 20);
    world.run(1000);
  }
  const share = (world.internet.wanBytes - before) / (4 * (world.nowMs - sinceMs));
  t.true(share < 0.3, `${share}`);
});
