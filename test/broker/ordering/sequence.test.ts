import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import {
  ALL,
  lettersDuring,
  network,
  numberOf,
  numbersOf,
  ordering,
  range,
  settle,
  TOPIC,
  transaction,
} from './setup.ts';

test('a broker alone orders, and only it sets the number', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 }, { manager: null });
  const modern = world.subscriber(a1, ALL, 1);
  const old = world.subscriber(a1, ALL, 1, { version: 4 });
  const everything = world.subscriber(a1, '#', 1);
  world.publish(a1, TOPIC, 'one', 1, { userProperties: { 'skerry-sequence': '99', unit: 'bar' } });
  world.publish(a1, '$ordered/y', 'two', 2);
  world.run(10);
  t.deepEqual({ ...modern.received[0].properties.userProperties }, { 'skerry-sequence': '1', unit: 'bar' });
  t.deepEqual(numbersOf(modern), [1, 2]);
  t.deepEqual(old.payloads, ['one', 'two']);
  t.deepEqual(everything.payloads, []);
});

test('subscribers at all sites see one sequence, which keeps the order of each publisher', (t) => {
  const { world, at } = network(t, { a: 3, b: 2, c: 1 });
  const publishers = world.brokers.map((host) => world.client(host));
  for (const number of range(30)) {
    for (const client of publishers) client.publish(`$ordered/${number % 3}`, `${client.id} ${number}`, number % 3);
    world.run(3);
  }
  world.run(1000);
  for (const subscriber of Object.values(at)) {
    t.deepEqual(numbersOf(subscriber), range(180, 1));
    t.deepEqual(subscriber.payloads, at.a1.payloads);
  }
  for (const { id } of publishers) {
    const own = at.a1.payloads.filter((payload) => payload.startsWith(`${id} `));
    t.deepEqual(
      own,
      range(30).map((number) => `${id} ${number}`),
    );
  }
});

test('nothing is said or stored while nobody uses them', (t) => {
  const world = simulate(t);
  const { a2, b1 } = world.build({ a: 2, b: 1 });
  const letters = lettersDuring(world, () => {
    world.subscriber(b1, '#', 1);
    world.publish(a2, 'plain', 'x');
    world.run(10_000);
  });
  t.deepEqual(letters, []);
  for (const host of world.brokers) {
    t.is(ordering(host), null);
    t.deepEqual(host.rows("SELECT name FROM facts WHERE name IN ('vote', 'sequence')"), []);
  }
});

test('an idle token rests, and is asked for', (t) => {
  const { world, at, a2, c1 } = network(t, { a: 2, b: 1, c: 1 });
  world.publish(a2, TOPIC, 'first');
  world.run(3000);
  t.deepEqual(
    lettersDuring(world, () => world.run(10_000)),
    [],
  );
  const again = lettersDuring(world, () => world.publish(a2, TOPIC, 'from the same place'));
  t.false(again.includes('want') || again.includes('call'));
  t.true(lettersDuring(world, () => world.publish(c1, TOPIC, 'from elsewhere')).includes('want'));
  world.run(100);
  t.is(at.b1.received.length, 3);
});

test('a flood takes only its turn, in its cluster and among the clusters', (t) => {
  const { world, at, a2, a3, b1 } = network(t, { a: 3, b: 1, c: 1 });
  const [flood, ...quiet] = [a2, a3, b1].map((host) => world.client(host));
  for (const _ of range(200)) flood.publish(TOPIC, Buffer.alloc(50_000), 1);
  world.until(() => at.c1.received.length > 0, 'the flood');
  for (const client of quiet) client.publish('$ordered/quiet', '', 1);
  world.until(() => at.c1.received.length === 202, 'all');
  const places = at.c1.received.filter(({ topic }) => topic === '$ordered/quiet').map(numberOf);
  t.true(Math.max(...places) < 100, `they have the numbers ${places}`);
});

test('the voters are the representatives, made up to three', (t) => {
  const votersOf = (sizes) => ordering(network(t, sizes).a1).voters;
  t.deepEqual(votersOf({ a: 2, b: 2, c: 2, d: 1 }), ['a/a1', 'b/b1', 'c/c1', 'd/d1']);
  t.deepEqual(votersOf({ a: 4 }), ['a/a1', 'a/a2', 'a/a3']);
  t.deepEqual(votersOf({ a: 1, b: 3 }), ['a/a1', 'b/b1', 'b/b2']);
});

test('a member that joins, leaves or fails changes only the ring of its cluster', (t) => {
  const { world, at, a2, b2 } = network(t, { a: 2, b: 2, c: 1 });
  const letters = lettersDuring(world, () => {
    world.publish(a2, TOPIC, 'with the token');
    a2.powerOff();
    b2.stop();
    const a3 = world.host('a3', 'a').start();
    world.publish(a3, TOPIC, 'after it');
    world.run(5000);
  });
  t.false(letters.includes('prepare'));
  t.deepEqual(at.c1.payloads, ['with the token', 'after it']);
});

test('a new subscriber gets all from its SUBACK on, and nothing that is kept for others', (t) => {
  const { world, at, a1, c1 } = network(t, { a: 1, b: 1, c: 1 });
  const d1 = world.host('d1', 'd').start();
  world.converge();
  c1.powerOff();
  world.run(15_000);
  world.publish(a1, TOPIC, 'kept');
  const late = world.subscriber(d1, ALL, 1);
  world.publish(a1, TOPIC, 'new');
  c1.start();
  settle(world);
  world.run(500);
  t.deepEqual(late.payloads, ['new']);
  t.deepEqual(at.c1.payloads, ['kept', 'new']);
});

test('a cluster that has stopped using them gets no more, and keeps nothing', (t) => {
  const { world, at, a1, d1 } = network(t, { a: 1, b: 1, c: 1, d: 1 });
  world.publish(a1, TOPIC, 'for all');
  at.d1.unsubscribe(ALL);
  world.run(70_000);
  t.like(ordering(d1), { voters: ['a/a1', 'b/b1', 'c/c1'], number: null, keptBytes: 0 });
  const before = d1.counters.copiesReceived;
  world.publish(a1, TOPIC, 'for three');
  world.run(1000);
  t.is(d1.counters.copiesReceived, before);
  world.subscribe(at.d1, ALL, 1);
  world.publish(a1, TOPIC, 'for all again');
  world.run(1000);
  t.deepEqual(numbersOf(at.d1), [1, 3]);
});

test('neither QoS 0 nor a priority overtakes in a queue', (t) => {
  const { world, a1 } = network(t, { a: 1 });
  const slow = world.subscriber(a1, ALL, 1, { receiveMaximum: 1 });
  const publisher = world.client(a1);
  for (const number of range(9)) {
    publisher.publish(TOPIC, `${number}`, number % 2, { userProperties: { JMSPriority: `${number}` } });
  }
  world.run(500);
  t.deepEqual(slow.payloads.map(Number), range(9));
});

test("a transaction's messages get consecutive numbers", (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1 });
  const parts = (name) => range(40).map(() => [`$ordered/${name}`, Buffer.alloc(30_000)]);
  const plain = world.subscriber(b1, 'plain', 1);
  world.client(a1).publish('$transaction', transaction([...parts('a'), ['plain', 'too']]), 1);
  world.publish(b1, '$transaction', transaction(parts('b')));
  world.run(1000);
  t.regex(at.a1.received.map(({ topic }) => topic.at(-1)).join(''), /^(a{40}b{40}|b{40}a{40})$/);
  t.deepEqual(plain.payloads, ['too']);
});

test('delays, wills, expiry and No Local work as on any topic', (t) => {
  const { world, at, a1, b1 } = network(t, { a: 1, b: 1 });
  const publisher = world.client(a1, { will: { topic: TOPIC, payload: 'will', qos: 1 } });
  publisher.subscribeToAll([{ topic: ALL, qos: 1, nl: true }], () => {});
  world.run(500);
  const heal = world.isolate(b1);
  publisher.publish(TOPIC, 'delayed', 1, { userProperties: { 'skerry-delay-ms': '1000' } });
  publisher.publish(TOPIC, 'expired', 1, { expiryS: 2 });
  publisher.publish(TOPIC, 'lasting', 1, { expiryS: 100 });
  world.run(10_000);
  heal();
  settle(world);
  world.publish(b1, TOPIC, 'foreign');
  world.run(100);
  t.deepEqual(publisher.payloads, ['foreign']);
  Object.assign(publisher, { absent: true }).drop();
  world.run(500);
  t.deepEqual(at.b1.payloads, ['lasting', 'delayed', 'foreign', 'will']);
  t.deepEqual(numbersOf(at.b1), [2, 3, 4, 5]);
  t.true(at.b1.received[0].properties.messageExpiryInterval <= 90);
});

test('the retained value with the highest number stands everywhere, and nobody gets one twice', (t) => {
  const { world, at, a2, b1, c1 } = network(t, { a: 2, b: 1, c: 1 });
  const d1 = world.host('d1', 'd').start();
  world.converge();
  const publishers = [a2, b1, c1].map((host) => world.client(host));
  const late = [];
  for (const number of range(12)) {
    for (const client of publishers) client.publish(TOPIC, `${client.id} ${number}`, 1, { retain: true });
    late.push(world.subscriber(world.brokers[number % 5], TOPIC, 1));
  }
  world.run(2000);
  for (const subscriber of Object.values(at)) t.deepEqual(numbersOf(subscriber), range(36, 1));
  for (const numbers of late.map(numbersOf)) t.deepEqual(numbers, range(numbers.length, 37 - numbers.length));
  for (const host of world.brokers) t.deepEqual(world.retainedAt(host, ALL), [`${TOPIC}=${at.a1.payloads.at(-1)}`]);
  world.publish(b1, TOPIC, '', 1, { retain: true });
  t.deepEqual(world.retainedAt(d1, ALL), []);
});

test('the members of a shared group each get their share in order', (t) => {
  const world = simulate(t);
  const { a1, b1, b2, c1 } = world.build({ a: 1, b: 2, c: 1 });
  const members = [b1, b2].map((host) => world.subscriber(host, `$share/g/${ALL}`, 1));
  const publishers = [a1, c1].map((host) => world.client(host));
  for (const _ of range(20)) for (const client of publishers) client.publish(TOPIC, '', 1);
  world.run(5000);
  const shares = members.map(numbersOf);
  const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
  for (const share of shares) t.deepEqual(share, sorted(share));
  t.deepEqual(sorted(shares.flat()), range(40, 1));
});
