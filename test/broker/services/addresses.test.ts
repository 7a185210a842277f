import test from 'ava';
import mqtt from 'mqtt-packet';
import { Message } from '../../../broker/message.ts';
import { destinationOf, topicOf } from '../../../topics/services.ts';
import { crossings } from '../../simulator/traffic.ts';
import { simulate } from '../../simulator/world.ts';
import { failuresOf, instance, send, senderOf } from './fixtures.ts';

const counts = (clients) => clients.map(({ received }) => received.splice(0).length);

test('each form of address reaches whom it names, and nobody else', (t) => {
  const world = simulate(t);
  const { a1, a2, b1, b2, c1 } = world.build({ a: 2, b: 2, c: 1 });
  const all = [instance(world, a2, 's', 'a'), instance(world, b1, 's', 'b1'), instance(world, b2, 's', 'b2')];
  const snoop = world.subscriber(b2, '#', 1);
  const [atA, atC] = [world.client(a1), world.client(c1)];
  for (const [client, topic, code, expected] of [
    [atA, '$service/s', 0, [1, 0, 0]],
    [atA, '$service/s/.', 0, [1, 0, 0]],
    [atC, '$service/s/.', 0x10, [0, 0, 0]],
    [atA, '$service/s/b', 0, [0, 1, 0]],
    [atA, '$service/s/b', 0, [0, 0, 1]],
    [atA, '$service/s/c', 0x10, [0, 0, 0]],
    [atC, '$service/s/b/b2', 0, [0, 0, 1]],
    [atC, '$service/s/a/b2', 0x10, [0, 0, 0]],
    [atA, '$service/s/./a', 0, [1, 0, 0]],
    [atC, '$service/s/*', 0, [1, 1, 0]],
    [atA, '$service/other', 0x10, [0, 0, 0]],
    ...['', '/', '/s/', '/s//x', '/s/*/x', '/-', '/-/a'].map((rest) => [atA, `$service${rest}`, 0x90, [0, 0, 0]]),
    ...['$presence/s', '$notices', '$inbox/s/x/a/y'].map((topic) => [atA, topic, 0x87, [0, 0, 0]]),
  ]) {
    t.deepEqual([send(world, client, topic), counts(all)], [code, expected], topic);
  }
  t.deepEqual(counts([snoop, atA, atC]), [0, 0, 0]);
});

test('four instances get an even share, each in order, at every QoS', (t) => {
  const world = simulate(t);
  const { a1, b1, b2 } = world.build({ a: 1, b: 2 });
  const workers = [b1, b1, b1, b2].map((host, number) => instance(world, host, 'work', `w${number}`, { qos: 2 }));
  const sender = world.client(a1);
  for (const qos of [0, 1, 2]) {
    for (let number = 0; number < 100; number++) sender.publish('$service/work', String(number), qos);
    world.run(1000);
    for (const { payloads } of workers) t.true(payloads.every((text, index) => text - payloads[0] === 4 * index));
    t.deepEqual(counts(workers), [25, 25, 25, 25]);
  }
  t.deepEqual(sender.received, []);
});

test('a message enters only the cluster that was chosen', (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  for (const host of [b1, c1]) instance(world, host, 's', 'one');
  t.deepEqual(crossings(world, a1, '$service/s/c', 0), ['a>c']);
});

test('the nearest cluster is the one with the shortest round trip, from the first message on, and as that changes', (t) => {
  const world = simulate(t);
  const delaysMs = { root: 40, b: 60, c: 5 };
  world.internet.wan.delayOf = (...ends) =>
    ends.some(({ cluster }) => cluster === 'a')
      ? (delaysMs[ends.find((end) => end.cluster !== 'a').cluster] ?? 10)
      : 10;
  const { root1, a2, b1, c1 } = world.build({ root: 1, a: 2, b: 1, c: 1 });
  const all = [root1, b1, c1].map((host) => instance(world, host, 's', 'one'));
  const sender = world.client(a2);
  send(world, sender, '$service/s', 'x', { qos: 0 });
  t.deepEqual(counts(all), [0, 0, 1]);

  delaysMs.c = 100;
  world.run(10_000);
  send(world, sender, '$service/s');
  world.run(1000);
  counts(all);
  send(world, sender, '$service/s');
  t.deepEqual(counts(all), [1, 0, 0]);

  all[0].leave();
  world.run(500);
  send(world, sender, '$service/s');
  t.deepEqual(counts(all), [0, 1, 0]);
});

test('the first message goes to the nearest cluster over slow links too', (t) => {
  const world = simulate(t);
  world.internet.wan.delayOf = (...ends) => (ends.some(({ cluster }) => cluster === 'root') ? 400 : 250);
  const { root1, a1, b1 } = world.build({ root: 1, a: 1, b: 1 });
  const all = [root1, b1].map((host) => instance(world, host, 's', 'one'));
  send(world, world.client(a1), '$service/s');
  world.run(1000);
  t.deepEqual(counts(all), [0, 1]);
});

test('a call and its reply go through a relay', (t) => {
  const world = simulate(t);
  world.internet.firewall((from, to) => [from.cluster, to.cluster].sort().join() === 'a,b');
  const { hub1, a1, b1 } = world.build({ hub: 1, a: 1, b: 1 });
  world.run(3000);
  const [server, caller] = [instance(world, b1, 'server', 's'), instance(world, a1, 'caller', 'c')];
  server.on('message', (packet) => server.publish(senderOf(packet), 'pong', 1));
  send(world, caller, '$service/server', 'ping');
  t.deepEqual(caller.payloads, ['pong']);
  t.true(hub1.counters.copiesRelayed >= 2);
});

test('the broker sets the address of the sender, whatever the sender claims', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const server = instance(world, b1, 'server', 's');
  const caller = instance(world, a1, 'first', 'plant/7+#%');
  world.subscribe(caller, '$service/second', 1);
  const correlationData = Buffer.of(0xff, 0, 0xfe);
  const forged = { 'skerry-sender': '$service/admin/a/root', own: 'kept' };
  send(world, caller, '$service/server', 'x', { userProperties: forged, correlationData, retain: true });
  send(world, caller, '$service/server', 'x', { userProperties: { 'skerry-as': 'second' }, responseTopic: 'mine' });
  t.is(send(world, caller, '$service/server', 'x', { userProperties: { 'skerry-as': 'server' } }), 0x87);

  const [first, second] = ['first', 'second'].map((name) => `$service/${name}/a/plant%2F7%2B%23%25`);
  const seen = server.received.map(({ topic, retain, properties }) => [topic, retain, structuredClone(properties)]);
  t.deepEqual(seen, [
    [
      '$service/server',
      false,
      {
        responseTopic: first,
        correlationData: new Uint8Array(correlationData),
        userProperties: { 'skerry-sender': first, own: 'kept' },
      },
    ],
    ['$service/server', false, { responseTopic: 'mine', userProperties: { 'skerry-sender': second } }],
  ]);
  for (const address of [first, second]) send(world, server, address);
  t.deepEqual(
    caller.received.map(({ topic }) => topic),
    ['$service/first', '$service/second'],
  );
});

test('any client id survives the way into an address and back', (t) => {
  for (const instance of ['a', 'a/b', '/', '+', '#', '%', '%2F', '50%25', '*', '.', 'ü\n']) {
    const address = { service: 's', cluster: 'c', instance };
    t.deepEqual(destinationOf(topicOf(address)), address);
  }
  t.is(destinationOf('$service/s/c/plant/7 at 50%').instance, 'plant/7 at 50%');
});

test('a guest can be replied to while it is connected, and no other client can be reached so', (t) => {
  const world = simulate(t);
  const { a2, b1 } = world.build({ a: 2, b: 1 });
  const server = instance(world, b1, 'server', 's');
  const [guest, bystander] = ['guest', 'other'].map((id) => world.client(a2, { id }));
  send(world, guest, '$service/server');
  const address = senderOf(server.received.shift());
  t.regex(address, /^\$service\/-\/a\/.+:guest$/);
  send(world, server, address, 'reply');
  send(world, server, address.replace(/guest$/, 'other'), 'unasked');
  guest.leave();
  send(world, server, address, 'late');
  t.deepEqual([guest.received[0].topic, guest.payloads, bystander.payloads], ['$service/-', ['reply'], []]);
  t.deepEqual(failuresOf(server), ['gone unasked', 'gone late']);
});

test('MQTT 3.1.1 clients log in, see who has sent, and learn that nobody is online', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const server = instance(world, b1, 'server', 's', { version: 4 });
  const caller = instance(world, a1, 'caller', 'c', { version: 4 });
  send(world, caller, '$service/server');
  world.subscribe(server, '$inbox/#', 1);
  send(world, caller, '$service/server');
  send(world, caller, '$service/nobody', 'lost');
  t.deepEqual(
    server.received.map(({ topic }) => topic),
    ['$service/server', '$inbox/server/caller/a/c'],
  );
  t.deepEqual(failuresOf(caller), ['offline lost']);
});

test('a local topic keeps messages for a service in their cluster', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 }, { local: ['$service/plc/#'] });
  const far = instance(world, b1, 'plc', 'far');
  const sender = world.client(a1);
  const codes = () => ['', '/b', '/b/far', '/*', '/a'].map((rest) => send(world, sender, `$service/plc${rest}`));
  t.deepEqual(codes(), [0x10, 0x10, 0x10, 0x10, 0x10]);
  const near = instance(world, a1, 'plc', 'near');
  t.deepEqual(codes(), [0, 0x10, 0x10, 0, 0]);
  t.deepEqual(counts([near, far]), [3, 0]);
});

test('transactions, delayed messages and wills reach services too', (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  const workers = ['w1', 'w2'].map((id) => instance(world, b1, 'work', id));
  const caller = instance(world, a1, 'caller', 'c', { will: { topic: '$service/work/b/w1', payload: 'will' } });
  const parts = ['work', 'nobody', 'work'].map((name, number) =>
    mqtt.generate({ cmd: 'publish', topic: `$service/${name}`, payload: String(number) }, { protocolVersion: 5 }),
  );
  t.is(send(world, caller, '$transaction', Buffer.concat(parts)), 0);
  const delayed = { userProperties: { 'skerry-delay-ms': '2000' } };
  t.deepEqual(
    [send(world, caller, '$service/late', 'due', delayed), send(world, caller, '$service/never', 'due', delayed)],
    [0, 0],
  );
  const late = instance(world, b1, 'late', 'l');
  world.run(2500);
  Object.assign(caller, { absent: true }).drop();
  world.run(1000);

  t.deepEqual(
    workers.map(({ payloads }) => payloads),
    [['0', 'will'], ['2']],
  );
  t.deepEqual(late.received.map(senderOf), ['$service/caller/a/c']);
  t.deepEqual(failuresOf(caller), ['offline 1', 'offline due']);
  t.is(send(world, workers[0], senderOf(workers[0].received[1])), 0x10);
});

test("a reply to a guest is not for the next owner of the guest's client id", (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const server = instance(world, a1, 'server', 's');
  const guests = ['first', 'second'].map((payload) => {
    const guest = world.client(a1, { id: 'shared' });
    send(world, guest, '$service/server', payload);
    return Object.assign(guest, { absent: true });
  });
  for (const request of server.received.splice(0)) send(world, server, senderOf(request), request.payload);
  t.deepEqual([guests[1].payloads, failuresOf(server)], [['second'], ['gone first']]);
});

test('the will of a connection that is taken over does not wait for round trips, and so is not lost', (t) => {
  const world = simulate(t);
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  const all = [b1, c1].map((host) => instance(world, host, 's', 'one'));
  world.client(a1, { id: 'same', will: { topic: '$service/s', payload: 'will', qos: 1 } }).absent = true;
  world.client(a1, { id: 'same' });
  world.run(2000);
  t.deepEqual(
    all.flatMap(({ payloads }) => payloads),
    ['will'],
  );
});

test('a message to a service is not kept as the current message of its topic', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const { current } = a1.broker.data;
  const kept = [];
  for (const topic of ['$service/s', 'plain']) {
    a1.process.run(() => current.note(Message.of(topic, Buffer.from('secret'))));
    a1.process.run(() => current.fetch(topic, (message) => kept.push(message?.topic)));
    world.run(500);
  }
  t.deepEqual(kept, [undefined, 'plain']);
});
