import test from 'ava';
import { crossings, Traffic } from '../../simulator/traffic.ts';
import { simulate } from '../../simulator/world.ts';

const RULE = { to: 'ship-*', via: 'gateway-*' };

function start(world, settings) {
  const hosts = Object.entries(settings).map(([name, own]) => {
    const host = world.host(name, name, own).start();
    world.run(700);
    return [name, host];
  });
  world.converge();
  world.run(3000);
  return Object.fromEntries(hosts);
}

/** With `afloat`, a ship takes no calls and reaches only the gateways. */
function fleet(world, afloat, everywhere = {}) {
  const atSea = (from, to) => to.name.startsWith('ship') || (from.name.startsWith('ship') && to.name === 'office');
  if (afloat) world.internet.firewall(atSea);
  const others = ['gateway-1', 'gateway-2', 'ship-1', 'ship-2'].map((name) => [name, everywhere]);
  return Object.values(start(world, { office: { routes: [RULE] }, ...Object.fromEntries(others) }));
}

for (const afloat of [false, true]) {
  for (const how of ['kill', 'powerOff']) {
    test(`gateways share the traffic for ships that ${afloat ? 'only dial out' : 'are open'}, and ${how} of one moves it`, (t) => {
      const world = simulate(t);
      const [office, first, second, ...ships] = fleet(world, afloat);
      const traffic = new Traffic(world, [office], ships).start(20);
      world.run(4010);
      const shares = [first, second].map(({ counters }) => counters.copiesRelayed / 2);
      t.true(Math.min(...shares) > 70, `${shares}`);
      t.is(office.counters.copiesSent, 200);
      t.deepEqual(office.status().relays, {
        'ship-1': ['gateway-1', 'gateway-2'],
        'ship-2': ['gateway-1', 'gateway-2'],
      });
      first[how]();
      world.run(100);
      t.true(traffic.catchUp() < (how === 'kill' ? 3000 : 6500));
      t.true(traffic.finish() > 200);
      t.deepEqual(crossings(world, office, 'numbers/large'), [
        'gateway-2>ship-1',
        'gateway-2>ship-2',
        'office>gateway-2',
      ]);
    });
  }
}

test('the same rule at every site makes no loop, and QoS 0 keeps its order over both gateways', (t) => {
  const world = simulate(t);
  const [office, , , ...ships] = fleet(world, false, { routes: [RULE] });
  const traffic = new Traffic(world, [office, ...ships], undefined, 0).start(1);
  world.run(300);
  t.true(traffic.finish() >= 299);
  world.run(12_000);
  t.deepEqual(
    world.brokers.flatMap((host) => host.status().problems),
    [],
  );
});

test('a relay obeys its own rule for what passes through', (t) => {
  const world = simulate(t);
  const { a, x } = start(world, {
    a: { routes: [{ to: 'x', via: 'b' }] },
    b: { routes: [{ to: 'x', via: 'c' }] },
    c: {},
    x: {},
  });
  world.subscriber(x, 'x', 1);
  t.deepEqual(crossings(world, a, 'x'), ['a>b', 'b>c', 'c>x']);
});

test('the hop limit ends a loop of rules, the message arrives once, and the loop is reported', (t) => {
  const world = simulate(t);
  const { a, b, x } = start(world, {
    a: { routes: [{ to: 'x', via: 'b' }] },
    b: { routes: [{ to: 'x', via: 'a' }] },
    x: {},
  });
  const subscriber = world.subscriber(x, 'x', 0);
  const links = crossings(world, a, 'x', 0);
  t.true(links.length <= 10, `${links}`);
  t.is(subscriber.received.length, 1);
  t.regex([a, b].flatMap((host) => host.status().problems).join(), /traffic for x in a loop/);
});

test('repair and retained messages get through a loop of rules too', (t) => {
  const world = simulate(t);
  const { a, x } = start(world, {
    a: { routes: [{ to: 'x', via: 'b' }] },
    b: { routes: [{ to: 'x', via: 'a' }] },
    x: {},
  });
  const subscriber = world.subscriber(x, 'x', 1);
  const heal = world.isolate(x);
  world.run(10_000);
  world.publish(a, 'x', 'held');
  world.publish(a, 'state', 'on', 1, { retain: true });
  heal();
  world.run(5000);
  t.deepEqual(subscriber.payloads, ['held']);
  t.deepEqual(world.retainedAt(x), ['state=on']);
});

test('with every relay dead the traffic goes by other links, which is reported until one is back', (t) => {
  const world = simulate(t);
  const [office, first, second, ...ships] = fleet(world, false);
  const traffic = new Traffic(world, [office], ships).start();
  for (const gateway of [first, second]) gateway.kill();
  world.run(20_000);
  t.true(traffic.finish(1000) > 0);
  t.regex(office.status().problems[0], /no live relay between office and ship-1, ship-2/);
  first.start();
  world.converge();
  world.run(1000);
  t.like(office.status(), { problems: [], relays: { 'ship-1': ['gateway-1'] } });
});

test('rules that can never work are reported', (t) => {
  const world = simulate(t);
  const routes = [
    { to: 'shop-*', via: 'b' },
    { to: 'b', via: 'gatway' },
    { to: 'c', via: 'c*' },
    { to: 'd', via: 'leaf' },
    { to: 'd*', via: 'b' },
  ];
  const { a } = start(world, { a: { routes }, b: {}, c: {}, d: {}, leaf: { leaf: true } });
  world.run(10_000);
  const causes = [
    /fits no cluster/,
    /no cluster has such a name/,
    /only to its own relays/,
    /only leaves/,
    /earlier one/,
  ];
  t.is(a.status().problems.length, causes.length);
  for (const [index, cause] of causes.entries()) t.regex(a.status().problems[index], cause);
  t.true(a.lines.some((line) => line.includes('via "gatway"')));
});

test('a rule whose relay lies behind its destination is reported', (t) => {
  const world = simulate(t);
  world.internet.firewall((from, to) => to.cluster && from.name !== 'hub' && to.name !== 'hub');
  const { a } = start(world, { hub: {}, a: { routes: [{ to: 'hub', via: 'b' }] }, b: {} });
  world.run(10_000);
  t.deepEqual(a.status().relays, { b: ['hub'] });
  t.regex(a.status().problems[0], /no live relay between a and hub/);
});
