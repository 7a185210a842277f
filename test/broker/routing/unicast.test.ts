import test from 'ava';
import { simulate } from '../../simulator/world.ts';

/** The seal, and the headers of UDP and IP. */
const OVERHEAD_BYTES = 75;

const idsOf = (hosts) => hosts.map((host) => host.status().id);
const linesOf = (host, pattern) => host.lines.filter((line) => pattern.test(line));
const numbers = (count) => Array.from({ length: count }, (_, number) => String(number));

/** Each gives the numbers of those that broker `number` names. */
const NAMING = {
  'all name the first, which names nobody': (number) => (number === 1 ? [] : [1]),
  'each names the one before': (number) => (number === 1 ? [] : [number - 1]),
  'the first names all': (number, all) => (number === 1 ? all : []),
  'all name all, themselves and a dead one': (_, all) => [...all, 99],
};
const [STAR, CHAIN, , SHARED] = Object.values(NAMING);

/** Hosts a1, a2... on a LAN without multicast. None has started. */
function subnet(world, size, naming, options = {}) {
  const all = numbers(size).map((number) => Number(number) + 1);
  world.internet.cutMulticast((from) => from.cluster === 'a');
  return all.map((number) =>
    world.host(`a${number}`, 'a', { ...options, peer: naming(number, all).map((other) => `a${other}:7701`) }),
  );
}

function startInTurn(world, hosts) {
  for (const host of hosts) {
    host.start();
    world.converge();
  }
  return hosts;
}

/** Lists the datagrams of the hosts that start from now on. */
function tap({ internet }) {
  const datagrams = [];
  const { attach } = internet;
  internet.attach = (from, incarnation) => {
    const network = attach.call(internet, from, incarnation);
    for (const way of ['unicast', 'multicast']) {
      const send = network[way];
      network[way] = (payload, to) => {
        datagrams.push({ from, to, bytes: payload.length + OVERHEAD_BYTES });
        send(payload, to);
      };
    }
    return network;
  };
  return datagrams;
}

const bytesOf = (datagrams) => datagrams.reduce((sum, { bytes }) => sum + bytes, 0);

/** Every host publishes to every host, at QoS 0, which only the LAN channel repairs. */
function chatter(t, world, hosts) {
  const subscribers = hosts.map((host) => world.subscriber(host, '#', 0));
  const publishers = hosts.map((host) => world.client(host));
  let count = 0;
  return {
    run(durationMs) {
      for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs += 100, count++) {
        for (const publisher of publishers) publisher.publish(publisher.host.name, String(count));
        world.run(100);
      }
    },
    verify() {
      world.run(1000);
      for (const { received } of subscribers) {
        for (const { name } of hosts) {
          const payloads = received.filter(({ topic }) => topic === name).map(({ payload }) => String(payload));
          t.deepEqual(payloads, numbers(count));
        }
      }
    },
  };
}

for (const [title, naming] of Object.entries(NAMING)) {
  test(`brokers that start in one second form one cluster without multicast if ${title}`, (t) => {
    for (let seed = 1; seed <= 4; seed++) {
      const world = simulate(t, seed);
      const hosts = subnet(world, 5, naming);
      world.isolate(...hosts);
      const together = seed % 2 === 1;
      for (const host of hosts) world.timeline.after(world.random.between(0, together ? 50 : 1000), () => host.start());
      world.run(1000);
      world.converge(2000);
      if (together) t.is(hosts.flatMap((host) => linesOf(host, /founding/)).length, 1);
    }
  });
}

test('a broker joins through any member, and nobody counts the lack of multicast as a problem', (t) => {
  const world = simulate(t);
  const hosts = startInTurn(world, subnet(world, 4, CHAIN));
  world.run(2000);
  t.deepEqual(idsOf(hosts), [1, 2, 3, 4]);
  t.is(hosts.flatMap((host) => linesOf(host, /founding/)).length, 1);
  t.like(hosts[0].status(), { unicast: ['a2', 'a3', 'a4'] });
  for (const host of hosts) t.deepEqual(host.status().problems, []);
});

test('without multicast, elections keep their deadlines and a leave is heard at once', (t) => {
  const world = simulate(t);
  const [a1, a2, a3, a4, a5, a6] = startInTurn(world, subnet(world, 6, STAR));
  const { b1 } = world.build({ b: 1 });
  a1.kill();
  world.until(() => b1.status().tree[0].representative === 'a2', 'the news', 2000);
  world.converge();
  a2.kill();
  a3.kill();
  world.until(() => a6.status().representative === 'a4', 'the election', 2500);
  world.converge();
  a4.stop();
  world.until(() => a6.status().representative === 'a5', 'the handover', 100);
  t.deepEqual(idsOf([a5, a6]), [5, 6]);
  t.deepEqual(linesOf(b1, /is lost/), []);
});

test('halves that name nobody alive in each other merge after a long split', (t) => {
  const world = simulate(t);
  const [a1, a2, a3, a4, a5, a6] = startInTurn(world, subnet(world, 6, STAR));
  a1.kill();
  const heal = world.isolate(a4, a5, a6);
  world.run(5000);
  world.skip(7 * 24 * 3600_000);
  t.like(a6.status(), { representative: 'a4', members: ['a4', 'a5', 'a6'] });
  heal();
  world.converge(6000);
  t.deepEqual(idsOf([a2, a3]), [2, 3]);
  t.is(a6.status().representative, 'a2');
});

test('halves that have never met merge when only an ordinary member names the other', (t) => {
  for (const [namer, named] of [
    [2, 4],
    [4, 2],
  ]) {
    const world = simulate(t);
    const hosts = subnet(world, 4, (number) =>
      [number === 2 ? 1 : [], number === 4 ? 3 : [], number === namer ? named : []].flat(),
    );
    const heal = world.isolate(hosts[2], hosts[3]);
    for (const host of hosts) {
      host.start();
      world.run(1000);
    }
    heal();
    world.converge(5000);
    t.is(hosts[0].status().members.length, 4);
  }
});

test('the broker that all name restarts without founding, and all restart without it', (t) => {
  const world = simulate(t);
  const [a1, ...others] = startInTurn(world, subnet(world, 3, STAR));
  a1.kill();
  world.run(5000);
  world.skip(3600_000);
  a1.start();
  world.converge(500);
  t.like(a1.status(), { id: 4, representative: 'a2' });
  t.is(linesOf(a1, /founding/).length, 1);

  for (const host of world.brokers) host.powerOff();
  for (const host of others) host.start();
  world.converge(10_000);
  a1.kill();
  a1.wipe();
  a1.start();
  world.converge(10_000);
});

test('a broker that has lost its data, and founds before it is called, unseats nobody', (t) => {
  for (const size of [2, 4]) {
    const world = simulate(t, size);
    const [a1, a2, ...others] = startInTurn(world, subnet(world, size, STAR));
    a1.kill();
    a1.wipe();
    world.run(5000);
    world.skip(3600_000);
    const heal = world.isolate(a1);
    a1.start();
    world.until(() => a1.status().id === 1, 'the founding');
    heal();
    world.converge(5000);
    t.like(a1.status(), { id: size + 1, representative: 'a2' });
    for (const host of [a2, ...others]) t.is(linesOf(host, /representative is a1/).length, 1);
  }
});

test('a new broker whose switch port is slow to forward unseats nobody, unless that is a reserve', (t) => {
  for (const representative of [true, false]) {
    const world = simulate(t);
    const { a1 } = world.build({ a: 2 }, { representative });
    a1.kill();
    world.converge();
    const a3 = world.host('a3', 'a');
    const heal = world.isolate(a3);
    a3.start();
    world.run(1000);
    world.skip(30_000);
    heal();
    world.converge(2000);
    world.run(1000);
    t.like(a3.status(), { id: 3, representative: representative ? 'a2' : 'a3' });
  }
});

test('a broker that founds because no peer answers says so', (t) => {
  const world = simulate(t);
  const [a1] = subnet(world, 2, () => [2]);
  startInTurn(world, [a1]);
  t.deepEqual(linesOf(a1, /founding/), ['founding cluster a, since none was found on the LAN or at a2:7701']);
});

test('a name that leads to a member is not called again and again', (t) => {
  const world = simulate(t);
  const datagrams = tap(world);
  const [a1, a2] = subnet(world, 2, () => []);
  a2.situation.peer = ['a1.example:7701'];
  startInTurn(world, [a1, a2]);
  world.run(3000);
  datagrams.length = 0;
  world.run(30_000);
  t.false(datagrams.some(({ to }) => to === 'a1.example:7701'));
});

test('a stranger at the address of a former member is left alone, and in the end the address is forgotten', (t) => {
  const world = simulate(t);
  const datagrams = tap(world);
  const { a1, a2 } = world.build({ a: 2 }, { manager: null });
  world.internet.cutMulticast();
  a2.kill();
  a2.wipe();
  a2.start();
  world.run(5000);
  a1.kill();
  a1.start();
  world.run(5000);
  t.deepEqual([a1.status().members, a2.status().members], [['a1'], ['a2']]);
  t.is(datagrams.findLast(({ to }) => to).to, 'a2:7701');

  world.skip(31 * 24 * 3600_000);
  datagrams.length = 0;
  world.run(10_000);
  t.false(datagrams.some(({ to }) => to));
});

test('only the latest former members are remembered', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  for (let number = 2; number <= 36; number++) {
    const host = world.host(`a${number}`, 'a').start();
    world.run(10);
    host.stop();
    world.run(50);
  }
  const [{ value }] = a1.rows("SELECT value FROM facts WHERE name = 'members of a'");
  t.deepEqual(
    JSON.parse(value).map(([, lan]) => lan),
    numbers(32).map((index) => `a${36 - Number(index)}:7701`),
  );
});

test('without multicast, a twin and a broker past the size limit are refused', (t) => {
  const world = simulate(t);
  const [a1, a2, a3] = subnet(world, 3, CHAIN, { maxMembers: 2 });
  startInTurn(world, [a1, a2]);
  const twin = world.host('twin', 'a');
  twin.restore(a2.backup());
  twin.start();
  a3.start();
  world.until(() => twin.status().role === 'refused', 'the refusal', 3000);
  t.regex(twin.status().problems[0], /copy of that of its twin a2/);
  for (let round = 0; round < 50; round++) {
    world.run(100);
    t.regex(a3.status().problems[0], /full with 2 brokers/);
  }
  a2.stop();
  world.until(() => a1.status().members.includes('a3'), 'the retry', 3000);
});

test('without multicast, large messages cross a LAN that drops, doubles and reorders', (t) => {
  const world = simulate(t);
  const [a1, a2, a3] = startInTurn(world, subnet(world, 3, STAR));
  const subscribers = [a1, a3].map((host) => world.subscriber(host, 'x', 0));
  const publisher = world.client(a2);
  Object.assign(world.internet.lan, { loss: 0.1, duplication: 0.05, jitterMs: 2 });
  const payloads = [1, 2 ** 20, 1300, 5].map((size, index) => String(index).repeat(size));
  for (const payload of payloads) publisher.publish('x', payload);
  world.until(() => subscribers.every(({ received }) => received.length === 4), 'all messages');
  for (const subscriber of subscribers) t.true(String(subscriber.payloads) === String(payloads));
});

for (const [title, drops, unicast, atSecond] of [
  ['for all', () => true, ['a2,a3', 'a1,a3', 'a1,a2'], 'this broker does not reach a1, a3'],
  ['for one receiver', (_, to) => to.name === 'a2', ['a2', '', 'a2'], 'a1, a3 does not reach this broker'],
  ['for the first as a sender', (from) => from.name === 'a1', ['a2,a3', '', ''], 'a1 does not reach this broker, a3'],
  ['between two others', (from, to) => from.name === 'a3' && to.name === 'a1', ['', '', 'a1'], 'a3 does not reach a1'],
  [
    'one way between two members',
    (from, to) => from.name === 'a2' && to.name === 'a3',
    ['', 'a3', ''],
    'this broker does not reach a3',
  ],
]) {
  test(`when multicast stops ${title}, the cluster carries on by unicast, says so, and goes back`, (t) => {
    const world = simulate(t);
    const hosts = Object.values(world.build({ a: 3 }));
    const served = () => hosts.map((host) => String(host.status().unicast));
    const traffic = chatter(t, world, hosts);
    traffic.run(500);
    const heal = world.internet.cutMulticast(drops);
    traffic.run(2000);
    t.deepEqual(served(), unicast);
    traffic.run(3000);
    for (const host of hosts) t.regex(String(host.status().problems), /^multicast from .* carries on by unicast/);
    t.true(hosts[1].status().problems[0].startsWith(`multicast from ${atSecond}, so`));

    heal();
    traffic.run(6500);
    traffic.verify();
    t.deepEqual(served(), ['', '', '']);
    t.deepEqual(idsOf(hosts), [1, 2, 3]);
    for (const host of hosts) {
      t.deepEqual(host.status().problems, []);
      t.is(linesOf(host, /multicast/).length, 2);
      t.deepEqual(linesOf(host, /lost|gone/), []);
    }
  });
}

test('an idle cluster notices that multicast has stopped, and brokers that restart then rejoin', (t) => {
  const world = simulate(t);
  const hosts = Object.values(world.build({ a: 3 }));
  world.run(1000);
  world.internet.cutMulticast();
  world.until(() => hosts.every((host) => host.status().unicast.length === 2), 'the fallback', 7000);
  t.deepEqual(idsOf(hosts), [1, 2, 3]);
  for (const victims of [[hosts[2]], [hosts[0]], hosts]) {
    for (const host of victims) host.kill();
    for (const host of victims) host.start();
    world.converge(2000);
  }
  t.is(hosts.flatMap((host) => linesOf(host, /founding/)).length, 2);
});

test('where multicast works, data is sent once, with or without --peer', (t) => {
  const world = simulate(t);
  const datagrams = tap(world);
  const hosts = Object.values(world.build({ a: 4 }, { peer: ['a1:7701'] }));
  const subscribers = hosts.map((host) => world.subscriber(host, 'x', 0));
  // Datagrams that overtake each other are asked for again.
  world.internet.lan.jitterMs = 0;
  datagrams.length = 0;
  world.client(hosts[1]).publish('x', Buffer.alloc(2 ** 20));
  world.until(() => subscribers.every(({ received }) => received.length === 1), 'the message');
  t.true(bytesOf(datagrams.filter(({ from, to }) => from === hosts[1] && to)) < 1000);
});

for (const loss of [0.05, 0.3]) {
  test(`a loss of ${100 * loss}% is not taken for the end of multicast`, (t) => {
    const world = simulate(t);
    const hosts = Object.values(world.build({ a: 3 }));
    const traffic = chatter(t, world, hosts);
    world.internet.lan.loss = loss;
    traffic.run(30_000);
    for (const host of hosts) t.deepEqual(linesOf(host, /multicast/), []);
  });
}

for (const [title, prepare] of [
  ['with multicast', (world) => numbers(11).map((number) => world.host(`a${number}`, 'a'))],
  ['without multicast', (world) => subnet(world, 11, SHARED)],
]) {
  test(`an idle cluster of eleven says little ${title}`, (t) => {
    const world = simulate(t);
    const datagrams = tap(world);
    const hosts = prepare(world);
    for (const host of hosts) host.start();
    world.converge();
    world.run(3000);
    world.skip(600_000);
    datagrams.length = 0;
    world.run(10_000);
    for (const host of hosts) {
      const bytesPerS = bytesOf(datagrams.filter(({ from }) => from === host)) / 10;
      const { role } = host.status();
      t.true(bytesPerS < (role === 'member' ? 900 : 4000), `a ${role} sends ${bytesPerS} bytes a second`);
    }
  });
}
