import test from 'ava';
import { Trail } from '../../../broker/routing/trace/trail.ts';
import { formatTrace } from '../../../cli/output/trace.ts';
import { simulate } from '../../simulator/world.ts';
import { observe } from './observe.ts';

const trace = (world, host, topic) => observe(world, host, (observer) => observer.trace(topic, 2000));
const edges = ({ hops }) =>
  hops.flatMap(({ after, broker }) => (after === null ? [] : `${hops[after].broker}>${broker}`)).sort();
const halts = ({ hops, stops }) =>
  stops.map(({ after, before, reason }) => `${hops[after].broker}|${before}: ${reason}`);

test('a probe reports each hop to every subscribing broker, and no subscriber receives it', async (t) => {
  const world = simulate(t);
  const { a2, a3, b2, c1 } = world.build({ a: 3, b: 3, c: 1, d: 1 });
  const clients = [a2, a3, b2, b2].map((host) => world.subscriber(host, '#', 1));
  clients.push(world.subscriber(c1, '$share/g/plant/+', 1));
  const result = await trace(world, a2, 'plant/pump');
  t.deepEqual(edges(result), ['a1>b1', 'a1>c1', 'a2>a1', 'a2>a3', 'b1>b2']);
  t.deepEqual(result.stops, []);
  const [near, far] = ['a3', 'b2'].map((name) => result.hops.find(({ broker }) => broker === name));
  t.true(near.roundTripMs < 5 && far.roundTripMs >= 20 && far.roundTripMs < 30 && far.subscribers === 2);
  t.regex(
    formatTrace(result),
    /^a\/a2 +origin +1\n(.*\n)*. +.─ b\/b1 +\d+\.\d ms +-\n.* └─ b\/b2 .*\n(.*\n)+a message would reach 5 subscribers\na shared group/m,
  );

  world.run(2000);
  t.deepEqual(
    clients.flatMap(({ received }) => received),
    [],
  );
  t.true(world.running.every(({ counters }) => counters.published + counters.copiesSent + counters.skipped === 0));
});

test('the fan-out tree that any broker draws is the one that a probe, and a message, takes', async (t) => {
  const world = simulate(t);
  world.internet.firewall(
    (from, to) => to.cluster === 'h' || (from.cluster === 'h' && !['a1', 'manager'].includes(to.name)),
  );
  const hosts = world.build(Object.fromEntries([...'abcdefgh'].map((name) => [name, 1])), {
    fanOut: 2,
    maxChildren: 8,
  });
  for (const name of 'cdefgh') world.subscriber(hosts[`${name}1`], 'plant/#', 0);
  world.run(20_000);
  for (const topic of ['plant/1', 'plant/2', 'plant/3']) {
    // Traffic has links dialled, which makes for a shorter tree.
    for (let round = 0; round < 3; round++) {
      world.publish(hosts.b1, topic, 'x', 0);
      world.run(1500);
    }
    const drawn = hosts.e1.broker.observer.fanOut(topic, 'b');
    t.deepEqual(drawn.subscribers, [...'cdefgh']);
    t.deepEqual(edges(await trace(world, hosts.b1, topic)), drawn.hops.map(({ from, to }) => `${from}1>${to}1`).sort());

    const sent = () => world.running.map(({ counters }) => counters.copiesSent);
    const before = sent();
    world.publish(hosts.b1, topic, 'x', 0);
    world.run(1000);
    const copies = world.running.map(({ cluster }) => drawn.hops.filter(({ from }) => from === cluster).length);
    t.deepEqual(
      sent().map((count, index) => count - before[index]),
      copies,
    );
  }
});

test('a probe says why nothing would be sent', async (t) => {
  const world = simulate(t);
  const { a1, b1, b2, c1 } = world.build({ a: 1, b: 2, c: 1 }, { local: ['raw/#'], maxLogBytes: 10_000 });
  world.subscriber(b1, 'raw/#', 0);
  world.subscriber(b2, 'x', 1);
  world.subscriber(c1, 'x', 1);
  t.regex(halts(await trace(world, a1, 'nowhere'))[0], /^a1\|null: nobody subscribes/);
  t.deepEqual(halts(await trace(world, a1, 'raw/1')), ['a1|b: the setting "local" keeps it in a']);
  t.throws(() => a1.broker.observer.fanOut('a/+'), { message: /"a\/\+" is no topic/ });
  t.throws(() => a1.broker.observer.fanOut('$SYS/x'), { message: /has no fan-out tree/ });

  b2.kill();
  c1.kill();
  world.converge();
  t.regex(halts(await trace(world, a1, 'x')).join('\n'), /^a1\|c: .*out of reach.*held.*\nb1\|b\/b2: .*away.*held.*$/);
  t.like(a1.broker.observer.fanOut('x'), { subscribers: ['b'], held: ['c'] });
  world.publish(a1, 'x', 'y'.repeat(20_000));
  t.true(halts(await trace(world, a1, 'x')).includes('a1|c: the log for it is full, so QoS 1 and 2 are refused'));
});

test('a probe says where it stopped: at a link, a dial, a member or the representative', async (t) => {
  const world = simulate(t);
  const { b2, c1, c2, d1, b1 } = world.build({ a: 1, b: 2, c: 2, d: 1 });
  for (const host of [c2, d1]) world.subscriber(host, 'x', 0);
  world.run(70_000);
  const within = async (heal) => {
    const result = await observe(world, b2, (observer) => observer.trace('x', 500));
    heal();
    world.run(15_000);
    world.converge();
    return halts(result).join('\n');
  };
  const between = (one, other) => world.internet.cut((...ends) => ends.includes(one) && ends.includes(other));
  t.regex(await within(between(b1, d1)), /^b1\|d: there is no link to d, and a call to d1:7701 got no answer$/);
  t.regex(await within(between(b1, c1)), /^b1\|c: it went out on the link to c, and nothing came back[^\n]*$/);
  t.is(await within(world.isolate(c2)), 'c1|c/c2: c2 subscribes, and did not answer');
  t.regex(await within(world.isolate(b1)), /^b2\|c: the representative b1 did not answer\nb2\|d: /);
});

test('a probe and a survey that are under way leave no timer behind a broker that stops', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.subscriber(b1, 'x', 0);
  world.isolate(b1);
  const late = [];
  let stopped = false;
  a1.process.run(() => {
    const { survey, tracer } = a1.broker.router.inquiries;
    tracer.trace('x', 25_000, () => late.push('trace'));
    survey.returns.refresh(() => late.push('survey'));
    a1.broker.stop(() => {
      stopped = true;
    });
  });
  world.run(30_000);
  t.deepEqual([stopped, late], [true, []]);
});

test('a probe goes only to those brokers of a shared group that a message might', async (t) => {
  const world = simulate(t);
  const { a1, b1, b2, c1 } = world.build({ a: 1, b: 2, c: 1 });
  for (const host of [b2, c1]) world.subscriber(host, '$share/g/jobs', 1);
  world.subscriber(c1, 'jobs', 0);
  const takers = async (host) => {
    const { hops, stops } = await trace(world, host, 'jobs');
    return [...hops.flatMap(({ broker, subscribers }) => Array(subscribers).fill(broker)).sort(), ...stops];
  };
  t.deepEqual(await takers(a1), ['b2', 'c1', 'c1']);
  t.deepEqual(await takers(b1), ['b2', 'c1']);
  c1.kill();
  world.converge();
  t.deepEqual(await takers(a1), ['b2']);
  t.throws(() => a1.broker.observer.fanOut('$share/g/jobs'), { message: /has no fan-out tree/ });
});

test('a trace says that ordered topics wait, and why a site is alone', async (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const twin = world.host('twin', 'a', { lan: 'elsewhere' }).start();
  for (const host of [a1, b1]) world.subscriber(host, '$ordered/x', 1);
  world.run(10_000);
  t.regex((await trace(world, twin, 'x')).remark, /^the cluster name a is taken/);
  t.deepEqual(halts(await trace(world, a1, '$ordered/x')), []);
  b1.kill();
  world.run(20_000);
  t.regex(halts(await trace(world, a1, '$ordered/x'))[0], /^a1\|null: ordered topics wait for b\/b1/);
});

test("a trail waits for a relay's report that comes after those from behind it", (t) => {
  const named = (cluster) => ({ cluster, identity: cluster, name: `${cluster}1` });
  const takers = { clusters: ['c'], heldClusters: [], barredClusters: [] };
  const trail = new Trail('x', named('a'), named('a'), takers, 0);
  const report = (from, sender) => {
    trail.add({ from, sender, broker: named(from), subscribers: 0, members: [], heldMembers: [], onward: [] }, 1);
    return trail.complete;
  };
  t.deepEqual([report('a', null), report('c', 'b'), report('b', 'a')], [false, false, true]);
  t.deepEqual(edges(trail.trace), ['a1>b1', 'b1>c1']);
});
