import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';

test("a device's birth arrives before its data on another topic, while the fan-out trees change", (t) => {
  const world = simulate(t);
  const { a1, ...others } = world.build({ a: 1, b: 1, c: 1, d: 1, e: 1, f: 1 }, { fanOut: 1 });
  const [steady, ...fickle] = Object.values(others).map((host) => world.subscriber(host, '#', 1));
  const device = world.client(a1);
  const sent = [];
  for (const number of numerals(100)) {
    const client = world.random.pick(fickle);
    if (world.random.chance(0.5)) client.unsubscribe('#');
    else client.subscribe('#', 1);
    device.publish(`birth/${number}`, `birth ${number}`, 1, { retain: true });
    device.publish(`data/${number}`, `data ${number}`, 1);
    sent.push(`birth ${number}`, `data ${number}`);
    world.run(10);
  }
  world.run(3000);
  t.deepEqual(steady.payloads, sent);
});

test('a subscriber with a Receive Maximum of 5 drains a backlog through ten reconnects, without overrun or gap', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const subscriber = world.subscriber(a1, 'x', 1, { persistent: true, receiveMaximum: 5 });
  subscriber.leave();
  const publisher = world.client(b1);
  for (const number of numerals(500)) publisher.publish('x', number, 1);
  world.run(1000);
  for (let round = 1; round <= 10; round++) {
    const goal = subscriber.received.length + 30;
    const tire = () => Object.assign(subscriber, { mute: subscriber.received.length >= goal });
    Object.assign(subscriber.on('message', tire), { mute: false }).moveTo(round % 2 ? a2 : a1);
    world.run(1000);
    t.is(subscriber.off('message', tire).received.length, goal + 5);
  }
  Object.assign(subscriber, { mute: false }).drop();
  world.run(2000);
  t.deepEqual(
    subscriber.received.filter(({ dup }) => !dup).map(({ payload }) => String(payload)),
    numerals(500),
  );
});

test('past the limits of connections and subscriptions a client is refused with the reason', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 }, { maxConnections: 2, maxSubscriptions: 2 });
  const [first] = ['first', 'second'].map((id) => Object.assign(world.client(a1, { id }), { absent: true }));
  const answers = [];
  for (const filter of ['a', 'b', 'c', 'a']) first.subscribe(filter, 1, ({ granted }) => answers.push(...granted));
  for (const version of [5, 4]) {
    Object.assign(world.arrive(a1, { version }), { absent: true }).on('refused', (reason) => answers.push(reason));
    world.run(100);
  }
  t.deepEqual(answers.sort(), [1, 1, 1, 0x97, 0x97, 3].sort());
  t.true(world.client(a1, { id: 'second' }).connected);
});
