import test from 'ava';
import { Traffic } from '../../simulator/traffic.ts';
import { simulate } from '../../simulator/world.ts';
import { noise } from '../../support/telemetry.ts';

const both = (name) => ({ advertise: [`${name}.vpn:7701`, `${name}.lte:7701`] });
const cutVpn = (world) => world.internet.cut((_from, _to, address) => address?.includes('.vpn'));
const dialled = (...hosts) => hosts.flatMap((host) => host.status().links.flatMap((link) => link.dialled ?? []));

function pair(world) {
  const a = world.host('a', 'a', both('a')).start();
  world.run(1000);
  const b = world.host('b', 'b', both('b')).start();
  world.converge();
  world.run(500);
  return [a, b];
}

for (const seed of [1, 2, 3]) {
  test(`a link fails over to the second address and back, and nothing is lost or doubled (seed ${seed})`, (t) => {
    const world = simulate(t, seed);
    const hosts = pair(world);
    const traffic = new Traffic(world, hosts).start(10);
    world.run(1000);
    t.regex(dialled(...hosts).join(), /^.\.vpn:7701$/);
    const heal = cutVpn(world);
    world.run(100);
    t.true(traffic.catchUp() < 5000);
    t.regex(dialled(...hosts).join(), /^.\.lte:7701$/);
    world.run(20_000);
    heal();
    world.until(() => /^.\.vpn:7701$/.test(dialled(...hosts).join()), 'the way back', 4000, 100);
    t.true(traffic.finish() > 2000);
    t.false(hosts.some(({ lines }) => lines.some((line) => line.includes('is lost'))));
  });
}

test('the way back costs no QoS 0 message, though the second path is slow and has a queue', (t) => {
  const world = simulate(t);
  const heal = cutVpn(world);
  const hosts = pair(world);
  const traffic = new Traffic(world, hosts, hosts, 0).start(5);
  world.internet.wan.speedOf = (_from, _to, address) => (address.includes('.lte') ? 12 : Number.POSITIVE_INFINITY);
  world.run(1000);
  heal();
  world.run(5000);
  t.regex(dialled(...hosts).join(), /^.\.vpn:7701$/);
  t.is(traffic.finish(), 1200);
});

test('what waits on the second path moves to the first when that is back', (t) => {
  const world = simulate(t);
  const heal = cutVpn(world);
  const hosts = pair(world);
  const subscribers = hosts.map((host) => world.subscriber(host, host.name, 0));
  world.internet.wan.speedOf = (_from, _to, address) => (address.includes('.lte') ? 6 : Number.POSITIVE_INFINITY);
  for (const [from, to] of [hosts, hosts.toReversed()]) {
    const publisher = world.client(from);
    for (let count = 0; count < 100; count++) {
      publisher.publish(to.name, noise(1000, count), 0);
      world.run(1);
    }
  }
  heal();
  world.run(5000);
  for (const { received } of subscribers) {
    t.is(received.length, 100);
    t.true(received.every(({ payload }, count) => payload.equals(noise(1000, count))));
  }
});

test('a VPN that flaps is left alone for ever longer, and is used again once it is steady', (t) => {
  const world = simulate(t);
  const [a, b] = pair(world);
  for (let flap = 0; flap < 8; flap++) {
    const heal = cutVpn(world);
    world.run(5000);
    heal();
    world.run(5000);
  }
  t.true(world.log.filter((line) => /a: the link .* is down: (it fell silent|a newer)/.test(line)).length <= 4);
  t.true(world.until(() => dialled(a, b).join().includes('.vpn'), 'the way back', 60_000, 500) > 0);
});

test('a VPN that takes calls and loses full packets gives way to the second address', (t) => {
  const world = simulate(t);
  world.internet.wan.delayOf = (_from, _to, address) => (address.includes('.lte') ? 20 : 10);
  const [a, b] = pair(world);
  const subscriber = world.subscriber(b, 'x', 1);
  world.internet.blackHoles.add((address) => address.includes('.vpn'));
  a.resetLinks();
  world.client(a).publish('x', noise(20_000), 1);
  t.true(world.until(() => subscriber.received.length === 1, 'the message', 30_000, 100) < 12_000);
});

test('a VPN that dies in the middle of the way back costs a few seconds', (t) => {
  const world = simulate(t);
  const heal = cutVpn(world);
  const traffic = new Traffic(world, pair(world)).start(100);
  heal();
  world.internet.tap = (_from, _to, _bytes, address) => address.includes('.vpn') && cutVpn(world);
  world.until(() => world.internet.cuts.size > 0, 'the call');
  world.run(200);
  t.true(traffic.catchUp() < 6500);
  t.true(traffic.finish() > 0);
});

test('dead addresses delay nothing', (t) => {
  const joinMs = (advertise) => {
    const world = simulate(t);
    world.internet.firewall((_from, _to, address) => address.includes('.dead'));
    world.host('a', 'a', { advertise }).start();
    world.run(1000);
    const b = world.host('b', 'b').start();
    return world.until(() => b.status().clusters.length === 2, 'the join');
  };
  t.true(joinMs(['a.dead1:7701', 'a.dead2:7701', 'a.dead3:7701', 'a:7701']) < joinMs([]) + 50);
});

test("a private address that leads to a broker of the caller's own site does not hide the next", (t) => {
  const world = simulate(t);
  world.host('a', 'a', { advertise: ['b:7701', 'a:7701'] }).start();
  world.run(1000);
  const b = world.host('b', 'b').start();
  t.true(world.converge() < 1500);
  world.run(20_000);
  t.deepEqual(dialled(b), ['a:7701']);
});

test("a member's advertised addresses are dialled when it takes over", (t) => {
  const world = simulate(t);
  world.internet.firewall((from, to, address) => to.cluster && from.lan !== to.lan && !/^a.*\.lte/.test(address));
  const [a, b] = pair(world);
  const a2 = world.host('a2', 'a', both('a2')).start();
  world.converge();
  world.manager.kill();
  const traffic = new Traffic(world, [a2, b]).start();
  a.powerOff();
  world.run(100);
  t.true(traffic.catchUp() < 6500);
  t.true(traffic.finish() > 0);
  t.deepEqual(dialled(b), ['a2.lte:7701']);
});
