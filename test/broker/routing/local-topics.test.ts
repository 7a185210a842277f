import test from 'ava';
import mqtt from 'mqtt-packet';
import { Message } from '../../../broker/message.ts';
import { TopicExpression } from '../../../topics/topic-expression.ts';
import { simulate } from '../../simulator/world.ts';

const DAY_MS = 24 * 3600_000;
const RETAIN = { retain: true };
const NO_SUBSCRIBERS = 0x10;

/** Of cluster a, only a2 has the setting. */
function sites(t, sizes = { a: 3, b: 1 }, local = ['plc/#']) {
  const world = simulate(t);
  const hosts = {};
  const written = [];
  for (const [cluster, size] of Object.entries(sizes)) {
    for (let number = 1; number <= size; number++) {
      const name = cluster + number;
      hosts[name] = tap(world.host(name, cluster, name === 'a2' ? { local } : {}), written).start();
      world.until(() => hosts[name].broker.router.ready, `${name} to be ready`);
    }
  }
  world.converge();
  /** All that has crossed any link, and the ledger's values in it, decoded. */
  const crossed = () => {
    const text = written.map((chunks) => Buffer.concat(chunks).toString('latin1')).join('\n');
    return [text, ...[...text.matchAll(/"value":"([^"]*)"/g)].map(([, value]) => atob(value))].join('\n');
  };
  return { world, crossed, ...hosts };
}

function tap(host, written) {
  const own = host.own.bind(host);
  host.own = (end) => {
    const chunks = [];
    const write = end.write.bind(end);
    written.push(chunks);
    end.write = (bytes) => chunks.push(Buffer.from(bytes)) && write(bytes);
    own(end);
  };
  return host;
}

function restart(world, host, local = host.situation.local) {
  host.kill();
  host.situation = { ...host.situation, local };
  host.start();
  world.converge();
  world.run(1000);
}

function reasonFor(world, host, topic) {
  const client = world.client(host);
  const reasons = [];
  client.on('acknowledged', (_, reason) => reasons.push(reason));
  client.publish(topic, 'x', 1);
  world.until(() => reasons.length > 0, 'PUBACK');
  return reasons[0];
}

function currentAt(world, host, topic) {
  const answers = [];
  host.process.run(() => host.broker.data.current.fetch(topic, (message) => answers.push(message?.copy())));
  world.until(() => answers.length > 0, 'the current message');
  return answers[0]?.buffer.toString('utf8', answers[0].payloadStart, answers[0].end);
}

function note(world, host, topic, payload) {
  host.process.run(() => host.broker.data.current.note(Message.of(topic, Buffer.from(payload))));
  world.run(500);
}

/** Publishes in each way that there is. Gives the payloads. */
function publishEveryWay(world, host, topic, word) {
  const client = world.client(host);
  for (const qos of [0, 1, 2]) client.publish(topic, `${word} ${qos}`, qos);
  client.publish(topic, `${word} delayed`, 1, { userProperties: { 'skerry-delay-ms': '200' } });
  const part = mqtt.generate({ cmd: 'publish', topic, payload: `${word} part` }, { protocolVersion: 5 });
  client.publish('$transaction', part, 1);
  client.publish(`${topic}/kept`, `${word} kept`, 1, RETAIN);
  client.publish(`${topic}/brief`, `${word} brief`, 1, { ...RETAIN, expiryS: 1 });
  for (const payload of [`${word} deleted`, '']) client.publish(`${topic}/deleted`, payload, 1, RETAIN);
  const dying = world.client(host, { will: { topic, payload: `${word} will`, qos: 1 } });
  Object.assign(dying, { absent: true }).drop();
  world.run(3000);
  return ['', ...['0', '1', '2', 'brief', 'delayed', 'deleted', 'kept', 'part', 'will'].map((way) => `${word} ${way}`)];
}

test('neither the name nor the payload of a local topic crosses a link, however it is published', (t) => {
  const { world, crossed, a1, a2, a3, b1 } = sites(t);
  const near = world.subscriber(a2, '#', 2);
  const far = ['#', '$share/g/#'].map((filter) => world.subscriber(b1, filter, 2));
  const kept = [a1, a3].flatMap((host) => publishEveryWay(world, host, 'plc/hidden', 'secret'));
  const shared = publishEveryWay(world, a3, 'open/shown', 'public');
  world.client(a3, { will: { topic: 'plc/hidden', payload: 'secret orphan', qos: 1, retain: true } });
  a3.powerOff();
  world.run(15_000);
  t.deepEqual(near.payloads.sort(), [...kept, ...shared, 'secret orphan'].sort());
  for (const { payloads } of far) t.deepEqual(payloads.sort(), shared);
  t.deepEqual(world.retainedAt(b1), ['open/shown/kept=public kept']);
  t.deepEqual(world.retainedAt(a1, 'plc/#'), ['plc/hidden/kept=secret kept', 'plc/hidden=secret orphan']);
  t.regex(crossed(), /open\/shown\/deleted.*public kept/s);
  t.false(/hidden|secret/.test(crossed()));
  for (const host of [a1, a2]) t.deepEqual(host.status().local, ['plc/#']);
  t.deepEqual(b1.status().local, []);
});

test('nothing is owed to other clusters for a local topic, and PUBACK says so', (t) => {
  const { world, a1, a3, b1 } = sites(t);
  for (const filter of ['#', '$share/g/plc/+']) world.subscriber(b1, filter, 1, { persistent: true });
  t.deepEqual([reasonFor(world, a3, 'plc/x'), reasonFor(world, a3, 'open')], [NO_SUBSCRIBERS, 0]);
  world.run(2000);
  world.isolate(b1);
  world.run(10_000);
  t.is(reasonFor(world, a3, 'plc/x'), NO_SUBSCRIBERS);
  t.deepEqual(a3.status().backlog, {});
  world.subscriber(a1, 'plc/x', 1);
  t.is(reasonFor(world, a3, 'plc/x'), 0);
});

test('each site has its own retained value, whatever a site without the setting does', (t) => {
  const { world, a1, a2, a3, b1 } = sites(t);
  const values = () => [a1, a3, b1].map((host) => world.retainedAt(host).join());
  const standing = world.subscriber(a1, 'plc/state', 1);
  world.publish(b1, 'plc/state', 'b', 1, RETAIN);
  t.deepEqual(values(), ['', '', 'plc/state=b']);
  world.publish(a3, 'plc/state', 'a', 1, RETAIN);
  t.deepEqual(values(), ['plc/state=a', 'plc/state=a', 'plc/state=b']);
  world.publish(b1, 'plc/state', 'newer', 1, RETAIN);
  t.deepEqual(values(), ['plc/state=a', 'plc/state=a', 'plc/state=newer']);
  world.publish(b1, 'plc/state', '', 1, RETAIN);
  t.deepEqual(values(), ['plc/state=a', 'plc/state=a', '']);
  t.deepEqual(standing.payloads, ['b', 'a', 'newer', '']);

  const a4 = world.host('a4', 'a').start();
  world.converge();
  world.skip(31 * DAY_MS);
  for (const host of [a1, a2, a3]) host.powerOff();
  world.converge();
  t.deepEqual(world.retainedAt(a4), ['plc/state=a']);
});

test("a deletion or an expiry of a local topic spares the other sites' values, and is forgotten in time", (t) => {
  const { world, a1, a2, a3, b1 } = sites(t);
  for (const topic of ['plc/deleted', 'plc/brief']) world.publish(b1, topic, 'b', 1, RETAIN);
  world.run(6000);
  world.publish(a1, 'plc/deleted', 'a', 1, RETAIN);
  world.publish(a1, 'plc/brief', 'a', 1, { ...RETAIN, expiryS: 3 });
  t.is(world.retainedAt(a3).length, 2);
  world.publish(a2, 'plc/deleted', '', 1, RETAIN);
  world.run(5000);
  t.deepEqual([world.retainedAt(a3), world.retainedAt(b1)], [[], ['plc/brief=b', 'plc/deleted=b']]);
  world.skip(31 * DAY_MS);
  for (const host of [a1, a2, a3]) t.deepEqual(host.rows("SELECT * FROM ledger WHERE kind <> 'progress'"), []);
});

test("a subscription that races retained publishes of a local topic sees them rise, among another site's", (t) => {
  const { world, a1, a2, a3, b1 } = sites(t);
  for (const host of world.brokers) host.syncMs = 5;
  const [publisher, stranger] = [a3, b1].map((host) => world.client(host));
  const subscribers = [a1, a1, a2, a2, a3].map((host) => world.client(host));
  for (const client of subscribers)
    world.timeline.after(world.random.between(0, 90), () => client.subscribe('plc/n', 1));
  for (let number = 1; number <= 80; number++) {
    if (number <= 40) publisher.publish('plc/n', String(number), 1, RETAIN);
    stranger.publish('plc/n', 'foreign', 1, RETAIN);
    world.run(2);
  }
  world.run(1000);
  for (const { payloads } of subscribers) {
    const own = payloads.filter((payload) => payload !== 'foreign').map(Number);
    t.deepEqual(
      own,
      own.map((_, index) => 41 - own.length + index),
    );
    t.is(own.at(-1), 40);
  }
});

test('the current message of a local topic is that of its own site', (t) => {
  const { world, crossed, a1, a3, b1 } = sites(t);
  note(world, a3, 'plc/event', 'secret');
  t.deepEqual([currentAt(world, a1, 'plc/event'), currentAt(world, b1, 'plc/event')], ['secret', undefined]);
  note(world, b1, 'plc/event', 'other');
  t.deepEqual([currentAt(world, a1, 'plc/event'), currentAt(world, b1, 'plc/event')], ['secret', 'other']);
  t.false(/secret/.test(crossed()));
});

test('subscribers elsewhere are no demand for local topics', (t) => {
  const { world, a1, a3, b1 } = sites(t);
  const demand = () =>
    ['plc/x', 'plc/#', '+/x'].map((filter) => a3.broker.data.demand.exists(TopicExpression.ofFilter(filter)));
  for (const filter of ['plc/#', '$share/g/plc/x']) world.subscriber(b1, filter, 1);
  t.deepEqual(demand(), [false, false, false]);
  world.subscriber(b1, '#', 1);
  t.deepEqual(demand(), [false, false, true]);
  for (const filter of ['plc/#', '$share/g/plc/x']) {
    const near = world.subscriber(a1, filter, 1);
    t.deepEqual(demand(), [true, true, true]);
    near.leave();
    world.run(500);
    t.deepEqual(demand(), [false, false, true]);
  }
});

test("a group's offline member here is waited for, though one elsewhere is connected", (t) => {
  const { world, a1, a3, b1 } = sites(t);
  const far = world.subscriber(b1, '$share/g/#', 1);
  const near = Object.assign(world.subscriber(a1, '$share/g/#', 1, { persistent: true }), { mute: true });
  world.publish(a3, 'plc/x', 'lent');
  world.run(500);
  Object.assign(near, { absent: true, mute: false, received: [] }).drop();
  world.run(500);
  world.publish(a3, 'plc/x', 'queued');
  world.publish(a3, 'open', 'public');
  world.run(3000);
  near.absent = false;
  world.run(1000);
  t.deepEqual([near.payloads, far.payloads], [['lent', 'queued'], ['public']]);
});

test("a group's queue is handed on in the cluster, and leaves it without its local topics", (t) => {
  const { world, a1, a2, a3, b1 } = sites(t);
  const far = world.subscriber(b1, '$share/g/#', 1);
  const first = Object.assign(world.subscriber(a1, '$share/g/#', 1), { mute: true });
  world.publish(a3, 'plc/x', 'secret');
  world.publish(a3, 'open', 'public');
  world.run(500);
  const second = Object.assign(world.subscriber(a2, '$share/g/#', 1), { mute: true });
  for (const member of [first, second]) {
    member.leave();
    world.run(1000);
  }
  t.deepEqual([second.payloads, far.payloads], [['secret', 'public'], ['public']]);
  t.is(a2.counters.dropped, 1);
});

test('what another cluster published under a local name follows its group out of the cluster', (t) => {
  const { world, a1, b1 } = sites(t);
  const first = Object.assign(world.subscriber(a1, '$share/g/#', 1), { mute: true });
  world.publish(b1, 'plc/x', 'foreign');
  world.publish(a1, 'plc/x', 'secret');
  world.run(500);
  const far = world.subscriber(b1, '$share/g/#', 1);
  first.leave();
  world.run(1000);
  t.deepEqual([far.payloads, a1.counters.dropped], [['foreign'], 1]);
});

test("only the local part of a group's queue waits for an offline member, in order and through a restart", (t) => {
  const { world, a1, a3, b1 } = sites(t);
  const near = world.subscriber(a1, '$share/g/#', 1, { persistent: true });
  Object.assign(near, { absent: true }).drop();
  world.run(500);
  for (const number of '12') for (const topic of ['plc/x', 'open']) world.publish(a3, topic, `${topic} ${number}`);
  const far = world.subscriber(b1, '$share/g/#', 1);
  world.run(1000);
  t.deepEqual(far.payloads, ['open 1', 'open 2']);
  far.leave();
  restart(world, a1);
  for (const topic of ['open', 'plc/x']) world.publish(a3, topic, `${topic} 3`);
  near.absent = false;
  world.run(1000);
  t.deepEqual(near.payloads, ['plc/x 1', 'plc/x 2', 'open 3', 'plc/x 3']);
});

test("a lost broker's messages of a local topic are picked again only once the group has a member here", (t) => {
  const { world, a1, a2, a3, b1 } = sites(t);
  const far = world.subscriber(b1, '$share/g/#', 1);
  world.subscriber(a3, '$share/g/#', 1, { persistent: true });
  const publisher = world.client(a1);
  a3.powerOff();
  publisher.publish('plc/x', 'secret', 1);
  publisher.publish('open', 'public', 1);
  world.run(40_000);
  t.deepEqual([far.payloads, a1.counters.handedBack], [['public'], 1]);
  const near = world.subscriber(a2, '$share/g/#', 1);
  world.run(35_000);
  t.deepEqual([near.payloads, far.payloads], [['secret'], ['public']]);
});

test('a member obeys from its first publish, when it is new and when it restarts while the one with the setting is down', (t) => {
  const { world, crossed, a1, a2, a3, b1 } = sites(t);
  world.subscriber(b1, '#', 1, { persistent: true });
  for (const host of [a1, a2, a3]) host.powerOff();
  for (const host of [a3, world.host('a4', 'a')]) {
    const client = world.arrive(host.start());
    for (const payload of ['secret', '']) client.publish('plc/hidden', payload, 1, RETAIN);
    client.publish('open', `from ${host.name}`, 1);
    world.until(() => client.unacknowledged === 0, 'PUBACK');
    world.converge();
    world.run(2000);
    t.true(crossed().includes(`from ${host.name}`));
  }
  t.false(/hidden|secret/.test(crossed()));
});

test('the setting outlasts the holds of the broker that has it, until that is forgotten', (t) => {
  const { world, a1, a2, a3 } = sites(t);
  world.subscriber(a2, 'x', 1);
  a2.powerOff();
  world.converge();
  a1.process.run(() => a1.broker.router.forget('a2'));
  world.run(1000);
  t.deepEqual(a3.status().local, []);
  restart(world, a2);
  world.subscriber(a2, 'x', 1);
  a2.powerOff();
  world.converge();
  world.skip(2 * DAY_MS);
  t.deepEqual(a3.status().local, ['plc/#']);
});

test('adding the setting parts the retained values and keeps the backlog, and removing it joins them again', (t) => {
  const { world, a1, a2, a3, b1, c1 } = sites(t, { a: 3, b: 1, c: 1 }, []);
  world.publish(a1, 'plc/state', 'a', 1, RETAIN);
  world.run(6000);
  world.publish(b1, 'plc/state', 'b', 1, RETAIN);
  const standing = world.subscriber(a3, 'plc/#', 1);
  const owed = world.subscriber(b1, 'plc/event', 1);
  const heal = world.isolate(b1);
  world.publish(a1, 'plc/event', 'promised');
  world.publish(a1, 'plc/only-a', 'a', 1, RETAIN);
  a2.kill();
  a2.situation.local = ['plc/#'];
  a2.start();
  world.until(() => a1.status().local.length > 0, 'the setting');
  world.publish(a1, 'plc/event', 'secret');
  heal();
  world.converge();
  world.run(3000);
  world.publish(b1, 'plc/only-b', 'b', 1, RETAIN);
  t.deepEqual(owed.payloads, ['promised']);
  const states = standing.received.filter(({ topic }) => topic === 'plc/state').map(({ payload }) => String(payload));
  t.deepEqual(states, ['b', 'a']);
  t.is(standing.received.filter(({ topic }) => topic === 'plc/only-a').length, 1);
  for (const host of [a1, a3]) t.deepEqual(world.retainedAt(host), ['plc/only-a=a', 'plc/state=a']);
  t.deepEqual(world.retainedAt(c1), ['plc/only-b=b', 'plc/state=b']);

  restart(world, a2, []);
  for (const host of world.brokers)
    t.deepEqual(world.retainedAt(host), ['plc/only-a=a', 'plc/only-b=b', 'plc/state=b']);
});

test('members that first start in the same moment obey from their first publish, whoever comes to represent', (t) => {
  for (let seed = 1; seed <= 3; seed++) {
    const world = simulate(t, seed);
    const far = world.subscriber(world.build({ b: 1 }).b1, '#', 1);
    const hosts = [1, 2, 3].map((number) =>
      world.host(`a${number}`, 'a', number === (seed % 3) + 1 ? { local: ['plc/#'] } : {}),
    );
    for (const client of hosts.map((host) => world.arrive(host.start()))) {
      for (const topic of ['plc/x', 'open']) client.publish(topic, topic, 1);
    }
    world.until(() => far.payloads.length >= 3, 'the messages');
    t.deepEqual(far.payloads, ['open', 'open', 'open']);
  }
});

test('the setting of a broker without subscribers lasts as long, and ends the same way', (t) => {
  const { world, a1, a2, a3 } = sites(t);
  a2.powerOff();
  world.converge();
  world.skip(40 * DAY_MS);
  restart(world, a3);
  t.like(a3.status(), { local: ['plc/#'], away: ['a/a2'] });
  a1.process.run(() => a1.broker.router.forget('a2'));
  world.run(1000);
  t.deepEqual([a3.status().local, a3.status().away], [[], []]);
});
