import test from 'ava';
import { SLICE_FILTERS } from '../../../broker/routing/tables/chores.ts';
import { simulate } from '../../simulator/world.ts';

const FILTERS = SLICE_FILTERS + 1000;
const TOPICS = Array.from({ length: FILTERS }, (_, number) => `plant/${1e5 + number}`);
const PLAIN = { qos: 1, noLocal: false, keepsRetain: false, replays: false, identifier: 0 };

/** A persistent client with all of the filters. They go straight into the table, and it waits for one more. */
function subscribeToAll(world, host, subscription = PLAIN) {
  const client = world.client(host, { persistent: true });
  const { sessions, table } = host.broker.data;
  host.process.run(() => {
    for (const topic of TOPICS) table.subscribe(sessions.clients.get(client.id), topic, subscription);
  });
  world.subscribe(client, TOPICS[0], 1);
  return client;
}

const stored = (host) => host.rows('SELECT filter FROM brokers_table UNION ALL SELECT filter FROM groups_table').length;

/** Lists the tables' messages that reach a broker. Those that pass the test are lost. */
function overhear(host, loses = () => false) {
  const { books } = host.broker.router;
  const receive = books.receive.bind(books);
  const messages = [];
  books.receive = (partner, message, overheard) => {
    messages.push(message);
    if (!loses(message)) receive(partner, message, overheard);
  };
  return messages;
}

test('a large record travels in parts, is mended if one is lost, and is not sent again for a few changes', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  let parts = 0;
  const messages = overhear(b1, ({ type }) => type === 'part' && ++parts === 2);
  const client = subscribeToAll(world, a1);
  t.is(stored(b1), FILTERS);
  t.is(a1.counters.unconfirmedSubscriptions, 0);
  t.true(messages.every((message) => JSON.stringify(message).length < 40_000));

  messages.length = 0;
  const heal = world.isolate(b1);
  client.subscribe('more', 1);
  world.run(10_000);
  heal();
  world.until(() => stored(b1) === FILTERS + 1, 'the change', 5000, 200);
  t.deepEqual(new Set(messages.flatMap(({ filters = [] }) => filters)), new Set(['more']));
});

test('a large record counts until all of its successor does, also across a crash', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const subscriber = subscribeToAll(world, a1);
  const [local, remote] = [world.client(a2), world.client(b1)];
  for (const host of [a2, b1]) host.syncMs = 30;
  a1.kill();
  a1.start();
  let sent = 0;
  function publishUntil(condition, awaited) {
    const step = () => {
      for (const publisher of [local, remote]) publisher.publish(TOPICS.at(-1), `${sent++}`, 1);
      return condition();
    };
    world.until(step, awaited, 10_000, 20);
  }
  publishUntil(() => !b1.broker.router.books.tables.chores.idle, 'b1 to be busy with the new record');
  world.until(() => remote.unacknowledged === 0, 'the acknowledgements', 1000, 1);
  b1.kill();
  const heal = world.isolate(b1);
  b1.start();
  world.until(() => remote.connected, 'the publisher to be back');
  remote.publish(TOPICS.at(-1), `${sent++}`, 1);
  world.until(() => remote.unacknowledged === 0, 'the acknowledgement');
  heal();
  world.until(() => subscriber.received.length === sent, 'every message');
  world.run(1000);
  t.deepEqual([stored(a2), stored(b1)], [FILTERS, FILTERS]);
});

test('a starting broker holds publishes until all of a large record is in its index', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const subscriber = subscribeToAll(world, a1);
  for (const host of [world.host('a2', 'a'), world.host('b1', 'b')]) {
    host.syncMs = 50;
    world.client(host.start()).publish(TOPICS.at(-1), host.name, 1);
  }
  world.run(3000);
  t.deepEqual(subscriber.payloads.sort(), ['a2', 'b1']);
});

test('retained messages are pulled for all of many filters when their cluster returns', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const heal = world.isolate(b1);
  world.run(10_000);
  world.publish(b1, TOPICS.at(-1), 'kept', 1, { retain: true });
  const subscriber = subscribeToAll(world, a1, { ...PLAIN, replays: true });
  heal();
  world.until(() => subscriber.received.length > 0, 'the retained message');
  t.deepEqual(subscriber.payloads, ['kept']);
});

test('a child that is busy sending a large record does not ask for another at each digest', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.internet.wan.bytesPerMs = 6.25;
  const messages = overhear(b1);
  subscribeToAll(world, b1);
  world.run(6000);
  subscribeToAll(world, a1);
  world.run(70_000);
  t.deepEqual([stored(a1), stored(b1)], [FILTERS, FILTERS]);
  // The digest that went before its first part has fetched a second copy.
  t.true(messages.flatMap(({ filters = [] }) => filters).length <= 2 * FILTERS);
});

test('a copy that lacks its filters retires nothing', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  world.subscriber(a1, 'x', 1, { persistent: true });
  const heal = world.isolate(b1);
  a1.kill();
  a1.start();
  world.run(5000);
  // The disk has only the header of the record that a1 has just written. The next is not complete when b1 returns.
  a1.kill();
  a1.start();
  Object.defineProperty(a1.broker.router.books.tables.chores, 'idle', { value: false });
  const messages = overhear(b1, ({ filters = [] }) => filters.includes('x'));
  heal();
  world.until(() => messages.some(({ type }) => type === 'synced'), 'the tables');
  world.run(100);
  t.is(stored(b1), 1);
});

test('a shared group keeps its seat while a change of attendance waits among many filters', (t) => {
  const world = simulate(t);
  const { a1, a2, b1 } = world.build({ a: 2, b: 1 });
  const member = world.subscriber(a1, '$share/g/job', 1, { persistent: true });
  const publishers = [a2, b1].map((host) => world.client(host));
  for (const host of [a2, b1]) host.syncMs = 30;
  // The first slice ends between the mark that goes and the one that comes.
  const { books, groups } = a1.broker.router;
  a1.process.run(() => {
    for (const topic of TOPICS.slice(0, SLICE_FILTERS - 1)) books.setInterest(topic, 0);
    groups.setSeat('$share/g/job', { attendance: 'waiting', interest: 4001 });
  });
  for (let sent = 0; sent < 20; sent++) {
    for (const publisher of publishers) publisher.publish('job', `${sent}`, 1);
    world.run(10);
  }
  world.run(2000);
  t.is(member.received.length, 40);
});
