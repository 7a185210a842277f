import test from 'ava';
import { leftover } from '../../simulator/convergence.ts';
import { simulate } from '../../simulator/world.ts';
import { failuresOf, instance, noticesOf, send } from './fixtures.ts';

function setUp(t, options = {}, sizes = { a: 2, b: 2 }) {
  const world = simulate(t);
  const hosts = world.build(sizes);
  const server = instance(world, hosts.b2 ?? hosts.a2, 'server', 's', options);
  const caller = world.client(hosts.a2, { persistent: true });
  return { world, server, caller, ...hosts };
}

const vanish = (client) => Object.assign(client, { absent: true }).drop();

test('a message that finds its instance gone brings a notice that says which message it was', (t) => {
  const { world, server, caller } = setUp(t);
  const correlationData = Buffer.of(0xff, 0, 0xfe);
  server.leave();
  caller.publish('$service/server/b', 'x'.repeat(100), 1, {
    correlationData,
    userProperties: { JMSMessageID: 'ID:7' },
  });
  caller.publish('$service/server', 'fleeting', 0);
  world.run(1000);
  const reliable = caller.received.find(({ qos }) => qos === 1);
  t.deepEqual(JSON.parse(reliable.payload), {
    type: 'undelivered',
    reason: 'gone',
    text: 'the instance had logged out',
    topic: '$service/server/b',
    address: '$service/server/b/s',
    messageId: 'ID:7',
    excerpt: 'x'.repeat(64),
  });
  t.deepEqual(reliable.properties.correlationData, correlationData);
  send(world, caller, '$service/server', 'later', { qos: 0 });
  t.deepEqual(failuresOf(caller).sort(), ['gone fleeting', `gone ${'x'.repeat(64)}`, 'offline later']);
});

for (const [where, sizes] of [
  ['another cluster', { a: 2, b: 2 }],
  ['the same broker', { a: 2 }],
]) {
  test(`an instance at ${where} dies: its senders learn what it had, and what it had not`, (t) => {
    const { world, server, caller } = setUp(t, { receiveMaximum: 1 }, sizes);
    send(world, caller, '$service/server', 'taken');
    server.mute = true;
    for (const payload of ['sent', 'queued']) send(world, caller, '$service/server', payload);
    vanish(server);
    world.run(1000);
    t.deepEqual(failuresOf(caller), ['unacknowledged sent', 'gone queued']);
  });
}

test('a persistent instance is offline while it is away, and keeps what it was given', (t) => {
  const { world, server, caller, b2 } = setUp(t, { persistent: true });
  server.mute = true;
  send(world, caller, '$service/server', 'kept');
  vanish(server);
  world.run(500);
  t.is(send(world, caller, '$service/server'), 0x10);
  b2.kill();
  b2.start();
  world.converge();
  t.is(send(world, caller, '$service/server'), 0x10);
  Object.assign(server, { absent: false, mute: false });
  world.run(1000);
  send(world, caller, '$service/server', 'new');
  t.deepEqual(server.payloads, ['kept', 'kept', 'new']);
  t.deepEqual(failuresOf(caller), ['parked kept']);
});

for (const how of ['kill', 'powerOff']) {
  test(`what a broker had queued for an instance is not lost in silence (${how})`, (t) => {
    const { world, server, caller, b2 } = setUp(t);
    send(world, caller, '$service/server', 'taken');
    server.mute = true;
    send(world, caller, '$service/server', 'stored');
    world.run(2000);
    b2[how]();
    send(world, caller, '$service/server', 'logged');
    world.until(() => caller.received.length === 2, 'notices', 3000);
    world.run(3000);
    t.deepEqual(failuresOf(caller), ['unreachable stored', 'unreachable logged']);
    t.is(leftover(world.running), undefined);
  });
}

test('a broker that restarts before it is missed is not taken to have what it had', (t) => {
  const { world, server, caller, b2 } = setUp(t);
  server.mute = true;
  send(world, caller, '$service/server', 'stored');
  b2.kill();
  b2.start();
  world.run(3000);
  t.deepEqual(failuresOf(caller), ['unreachable stored']);
});

test('a short outage only delays a message, and a long one withdraws it for good', (t) => {
  const { world, server, caller, b1, b2 } = setUp(t);
  // The cluster's messages are held for this one.
  world.subscriber(b1, 'other', 1);
  for (const [payload, outageMs] of [
    ['delayed', 4000],
    ['withdrawn', 15_000],
  ]) {
    const heal = world.isolate(b1, b2);
    t.is(send(world, caller, '$service/server', payload), 0);
    world.run(outageMs);
    heal();
    world.converge();
    world.run(3000);
  }
  send(world, caller, '$service/server', 'after');
  t.deepEqual(server.payloads, ['delayed', 'after']);
  t.deepEqual(failuresOf(caller), ['unreachable withdrawn']);
});

test('representatives may die at both ends, and every message arrives once and in order', (t) => {
  const { world, server, caller, a1, b1 } = setUp(t);
  const sent = Array.from({ length: 80 }, (_, number) => String(number));
  for (const payload of sent) {
    if (payload === '10') b1.kill();
    if (payload === '40') a1.powerOff();
    t.is(send(world, caller, '$service/server', payload), 0);
  }
  t.deepEqual([server.payloads, caller.payloads], [sent, []]);
});

test("an acknowledged message outlives the sender's broker, and is delivered or told of", (t) => {
  const { world, server, caller, a2, b1, b2 } = setUp(t);
  const [gone, lost] = [instance(world, b2, 'gone', 'g'), instance(world, b1, 'lost', 'l')];
  const heal = world.isolate(a2);
  for (const name of ['server', 'gone', 'lost']) t.is(send(world, caller, `$service/${name}`, name), 0);
  a2.powerOff();
  gone.leave();
  b1.stop();
  world.run(3000);
  heal();
  a2.start();
  world.run(15_000);
  t.deepEqual([server.payloads, lost.payloads], [['server'], []]);
  t.deepEqual(failuresOf(caller), ['gone gone', 'unreachable lost']);
});

test('a message that expires in the log, or in the queue, brings a notice', (t) => {
  const { world, server, caller, a2 } = setUp(t);
  const heal = world.isolate(a2);
  send(world, caller, '$service/server', 'in the log', { userProperties: { 'skerry-ttl-ms': '100' } });
  a2.powerOff();
  heal();
  a2.start();
  world.run(3000);
  server.stopReading();
  for (let count = 0; count < 2; count++) send(world, caller, '$service/server', Buffer.alloc(2 * 2 ** 20));
  send(world, caller, '$service/server', 'in the queue', { expiryS: 1 });
  world.run(2000);
  server.goOnReading();
  world.run(1000);
  t.deepEqual([server.received.length, failuresOf(caller)], [2, ['expired in the log', 'expired in the queue']]);
});

test('a message that its instance refuses, or cannot be given, brings a notice', (t) => {
  const { world, server, caller } = setUp(t, { maximumPacketSize: 300 });
  send(world, caller, '$service/server', 'x'.repeat(100_000));
  server.reasonCode = 0x83;
  send(world, caller, '$service/server', 'refused');
  t.deepEqual(failuresOf(caller), [`rejected ${'x'.repeat(64)}`, 'rejected refused']);
});

test('an instance that unsubscribes first fails nobody', (t) => {
  const { world, server, caller, b1 } = setUp(t);
  const other = instance(world, b1, 'server', 'other');
  for (let number = 0; number < 200; number++) {
    caller.publish('$service/server', String(number), 1);
    if (number === 50) server.unsubscribe('$service/server', () => server.leave());
    world.run(1);
  }
  world.run(1000);
  t.deepEqual(noticesOf(caller), []);
  t.is(new Set([...server.payloads, ...other.payloads]).size, 200);
});

test('an instance that has stalled has its senders refused, and others go on', (t) => {
  const { world, server, caller, b2 } = setUp(t);
  const other = instance(world, b2, 'other', 'o');
  const codes = [];
  caller.on('acknowledged', (_, code) => codes.push(code));
  server.mute = true;
  const correlationData = Buffer.alloc(60_000);
  for (let number = 0; number < 300; number++) caller.publish('$service/server', '', 1, { correlationData });
  world.until(() => codes.length === 300, 'PUBACK');
  const taken = codes.indexOf(0x97);
  t.is(taken, 279);
  t.is(send(world, caller, '$service/other'), 0);
  world.until(() => other.received.length === 1, 'the other service');
  // It may have stalled for want of this reply.
  caller.publish(`$service/server/b/${server.id}`, '', 1, { correlationData });
  world.until(() => codes.length === 302, 'PUBACK');
  t.is(codes.at(-1), 0);
  vanish(server);
  world.until(() => caller.received.length === taken + 1, 'a notice for each');
});

test('a QoS 2 message that is sent again is told again that nobody was online', (t) => {
  const { world, caller } = setUp(t);
  const codes = [];
  caller.on('acknowledged', (_, code) => codes.push(code));
  caller.publish('$service/nobody', 'x', 2);
  caller.drop();
  world.run(1000);
  t.deepEqual(codes, [0x10]);
});

test('sessions and messages keep numbers of their own, however far network time has leapt', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  a1.broker.context.calendar.hear(2 ** 53);
  world.run(2000);
  a1.kill();
  a1.start();
  const server = Object.assign(instance(world, a1, 'server', 's'), { mute: true });
  const callers = [0, 1].map(() => world.client(a1, { persistent: true }));
  for (const caller of callers) send(world, caller, '$service/server', caller.id);
  vanish(server);
  world.run(1000);
  t.deepEqual(
    callers.map(failuresOf),
    callers.map(({ id }) => [`unacknowledged ${id}`]),
  );
});

test('a notice is not for the next owner of a client id', (t) => {
  const { world, server, a2 } = setUp(t);
  const first = world.client(a2, { id: 'shared' });
  server.mute = true;
  send(world, first, '$service/server', 'secret');
  first.leave();
  const second = world.client(a2, { id: 'shared' });
  vanish(server);
  world.run(1000);
  t.deepEqual([second.received, a2.counters.undelivered], [[], 1]);
});

test('a notice is not for the owner of a client id after a restart either', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const first = world.client(a1, { id: 'shared' });
  send(world, first, '$service/nobody', 'secret', { userProperties: { 'skerry-delay-ms': '5000' } });
  vanish(first);
  a1.kill();
  a1.start();
  const second = world.client(a1, { id: 'shared' });
  world.run(6000);
  t.deepEqual([second.received, a1.counters.undelivered], [[], 1]);
});

test('UNSUBACK follows what is queued for a busy instance, and waits 5 s at most', (t) => {
  const { world, server, caller, b2 } = setUp(t, { receiveMaximum: 1 });
  for (let number = 0; number < 500; number++) caller.publish('$service/server', String(number), 1);
  world.until(() => server.received.length > 0, 'the first', 1000, 0.1);
  server.unsubscribe('$service/server', () => server.leave());
  world.run(2000);
  t.deepEqual([server.received.length, failuresOf(caller)], [500, []]);

  const stalled = Object.assign(instance(world, b2, 'stalled', 'x', { receiveMaximum: 1 }), { mute: true });
  for (const payload of ['sent', 'queued']) send(world, caller, '$service/stalled', payload);
  stalled.unsubscribe('$service/stalled', () => stalled.leave());
  world.run(6000);
  t.deepEqual(failuresOf(caller), ['unacknowledged sent', 'gone queued']);
});

test('a message that expires during its delay brings a notice', (t) => {
  const { world, server, caller } = setUp(t, {}, { a: 2 });
  const userProperties = { 'skerry-delay-ms': '500', 'skerry-ttl-ms': '100' };
  t.is(send(world, caller, '$service/server', 'late', { userProperties }), 0);
  world.run(1000);
  t.deepEqual([server.payloads, failuresOf(caller)], [[], ['expired late']]);
});

test('a message that its instance has had is not called expired', (t) => {
  const { world, server, caller } = setUp(t, {}, { a: 2 });
  server.reasonCode = 0x83;
  server.stopReading();
  send(world, caller, '$service/server', 'slow', { expiryS: 1 });
  world.run(2000);
  server.goOnReading();
  world.run(500);
  t.deepEqual([server.payloads, failuresOf(caller)], [['slow'], ['rejected slow']]);
});

test('a QoS 0 message that its instance cannot be given brings a notice', (t) => {
  const { world, caller } = setUp(t, { maximumPacketSize: 300 }, { a: 2 });
  send(world, caller, '$service/server', 'x'.repeat(1000), { qos: 0 });
  t.deepEqual(failuresOf(caller), [`rejected ${'x'.repeat(64)}`]);
});

test("with the disk nearly full, only messages for a persistent instance wait in their origin's log", (t) => {
  const { world, server, caller, b2 } = setUp(t, { persistent: true });
  const clean = instance(world, b2, 'clean', 'c');
  b2.spareBytes = 0;
  for (const name of ['clean', 'server']) send(world, caller, `$service/${name}`, name);
  t.deepEqual([clean.payloads, server.payloads], [['clean'], []]);
  b2.spareBytes = Number.POSITIVE_INFINITY;
  world.until(() => server.received.length === 1, 'the message');
  t.deepEqual(failuresOf(caller), []);
});
