import test from 'ava';
import { bridgeShareOf } from '../../../broker/bridge-share.ts';
import { addressOf } from '../../../broker/data/bridges/picks.ts';
import { simulate } from '../../simulator/world.ts';
import { ForeignBroker } from './foreign-broker.ts';
import { configure, publishAll, restart, startBridged, untilConnected } from './simulated.ts';

const REMOTES = {
  'MQTT 5': {},
  'a broker that honours the bridge bit': { v5: false, bit: 'honour' },
  'a broker that takes the bridge bit and echoes': { v5: false, bit: 'ignore' },
  'a plain broker that echoes': { v5: false, rude: true },
};

const told = (packets) => packets.map(({ topic, payload }) => `${topic}=${payload}`);
const retainedAt = (remote) => told([...remote.retained.values()]).sort();

for (const [name, habits] of Object.entries(REMOTES)) {
  test(`${name}: each message crosses once, and equal ones all arrive`, (t) => {
    const world = simulate(t);
    const remote = new ForeignBroker(habits);
    const a1 = startBridged(world, 'a1', remote);
    const subscriber = world.subscriber(a1, '#', 1);
    publishAll(world, a1, 'x', Array(5).fill('on'));
    world.publish(a1, 'x', 'on', 0);
    world.publish(a1, '$private/x', 'hidden');
    world.run(100);
    for (let count = 0; count < 5; count++) remote.emit('x', 'on');
    publishAll(world, a1, 'kept', ['on', 'on'], { retain: true });
    for (let count = 0; count < 2; count++) remote.emit('theirs', 'on', { retain: true });
    world.run(3000);
    t.deepEqual(told(remote.received), [...Array(6).fill('x=on'), 'kept=on', 'kept=on']);
    t.deepEqual(told(subscriber.received).sort(), [
      ...['kept=on', 'kept=on', 'theirs=on', 'theirs=on'],
      ...Array(11).fill('x=on'),
    ]);
  });

  test(`${name}: retained messages cross once, and no replay undoes a newer one`, (t) => {
    const world = simulate(t);
    const remote = new ForeignBroker(habits);
    remote.emit('theirs', '1', { retain: true });
    const a1 = world.host('a1', 'a').start();
    for (const topic of ['ours', 'deleted']) world.publish(a1, topic, '1', 1, { retain: true });
    restart(world, configure(world, a1, remote));
    world.run(2000);
    t.deepEqual(retainedAt(remote), ['deleted=1', 'ours=1', 'theirs=1']);
    const subscriber = world.subscriber(a1, '#', 1, { persistent: true });
    world.run(500);
    t.deepEqual(told(subscriber.received.splice(0)).sort(), retainedAt(remote));

    remote.dropAll();
    world.run(2000);
    restart(world, a1);
    world.run(2000);
    remote.silent = true;
    publishAll(world, a1, 'ours', ['2', '3'], { retain: true });
    world.publish(a1, 'deleted', '', 1, { retain: true });
    world.run(100);
    remote.silent = false;
    remote.dropAll();
    world.run(4000);
    t.deepEqual(told(subscriber.received), ['ours=2', 'ours=3', 'deleted=']);
    t.deepEqual(told(remote.received), ['deleted=1', 'ours=1', 'ours=2', 'ours=3', 'deleted=']);
    t.deepEqual(world.retainedAt(a1), ['ours=3', 'theirs=1']);

    for (const state of [remote.sessions, remote.retained]) {
      remote.dropAll();
      state.clear();
    }
    world.run(6000);
    t.deepEqual(retainedAt(remote), ['ours=3']);
  });

  test(`${name}: retained values and deletions at QoS 0 are made good after an outage`, (t) => {
    const world = simulate(t);
    const remote = new ForeignBroker(habits);
    const a1 = startBridged(world, 'a1', remote);
    function change(payloads) {
      for (const [topic, payload] of Object.entries(payloads)) world.publish(a1, topic, payload, 0, { retain: true });
      world.run(2000);
    }
    change({ same: '1', lost: '1', 'lost-deletion': '1', late: '1', 'late-deletion': '1' });
    remote.emit('theirs', '1', { qos: 0, retain: true });
    world.run(2000);
    remote.silent = true;
    change({ lost: '2', 'lost-deletion': '' });
    Object.assign(remote, { silent: false, down: true, received: [] }).dropAll();
    world.run(100);
    change({ late: '2', 'late-deletion': '' });
    remote.emit('theirs', '2', { qos: 0, retain: true });
    remote.down = false;
    untilConnected(world, a1);
    world.run(2000);
    const expected = ['late=2', 'lost=2', 'same=1', 'theirs=2'];
    t.deepEqual([retainedAt(remote), world.retainedAt(a1)], [expected, expected]);
    t.deepEqual(told(remote.received).sort(), ['late-deletion=', 'late=2', 'lost-deletion=', 'lost=2']);
  });

  test(`${name}: two clusters that bridge to it carry each message once between them`, (t) => {
    const world = simulate(t);
    const remote = new ForeignBroker(habits);
    const hosts = [startBridged(world, 'b1', remote), startBridged(world, 'a1', remote), world.host('c1', 'c').start()];
    world.converge();
    const subscribers = hosts.map((host) => world.subscriber(host, '#', 1));
    for (const host of hosts) {
      world.publish(host, host.name, 'out', 1, { retain: true });
      world.run(300);
    }
    remote.emit('x', 'in');
    world.run(3000);
    t.deepEqual(told(remote.received), ['b1=out', 'a1=out', 'c1=out']);
    for (const { received } of subscribers) t.deepEqual(told(received), [...told(remote.received), 'x=in']);

    hosts[1].powerOff();
    world.run(12_000);
    world.publish(hosts[2], 'y', 'out');
    world.run(300);
    remote.emit('y', 'in');
    world.run(1000);
    t.deepEqual(told(remote.received).slice(3), ['y=out']);
    t.deepEqual(told(subscribers[2].received).slice(4), ['y=out', 'y=in']);
  });
}

test('what comes from one remote goes on to another, under its prefixes, and local topics go to neither', (t) => {
  const world = simulate(t);
  const [old, cloud] = [new ForeignBroker({ v5: false }), new ForeignBroker()];
  const a1 = world.host('a1', 'a', { local: ['plc/#'] });
  configure(world, a1, old, { name: 'old', url: 'mqtt://old', localPrefix: 'old/' });
  configure(world, a1, cloud, { remotePrefix: 'site/' }).start();
  untilConnected(world, a1);
  const subscriber = world.subscriber(a1, '#', 1);
  old.emit('up', '1');
  world.run(100);
  cloud.emit('site/old/down', '2');
  cloud.emit('site/$SYS/x', 'hidden');
  cloud.emit('elsewhere', 'unwanted');
  world.run(100);
  world.publish(a1, 'plc/x', '3', 1, { retain: true });
  world.publish(a1, 'old/$x', '4');
  world.run(2000);
  t.deepEqual(told(cloud.received), ['site/old/up=1', 'site/old/$x=4']);
  t.deepEqual(told(old.received), ['down=2']);
  t.deepEqual(told(subscriber.received), ['old/up=1', 'old/down=2', 'plc/x=3', 'old/$x=4']);
});

test("an answer that copies its request's properties crosses back", (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const a1 = startBridged(world, 'a1', remote);
  const client = world.subscriber(a1, 'answer', 1);
  world.publish(a1, 'request', 'ping');
  world.run(100);
  const [{ properties }] = remote.received;
  remote.emit('elsewhere/request', 'ping', { properties });
  remote.emit('answer', 'ping', { properties });
  world.run(100);
  t.deepEqual([told(client.received), a1.counters.looped], [['answer=ping'], 1]);
});

test('a topic that grows in a loop through another product comes to an end', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker({ v5: false });
  const a1 = startBridged(world, 'a1', remote, { in: [], remotePrefix: 'up/' });
  const relay = world.client(a1);
  remote.judge = ({ topic, payload }) => relay.publish(topic, payload, 1) ?? 0;
  relay.publish('x', '1', 1);
  world.run(2000);
  t.deepEqual(told(remote.received), ['up/x=1', 'up/up/x=1', 'up/up/up/x=1']);
  t.regex(a1.lines.join(), /its topic grows in a loop/);
});

for (const protocol of ['auto', '3.1.1']) {
  test(`a bridge to its own network does not run, with protocol ${protocol}`, (t) => {
    const world = simulate(t);
    const { a1, b1 } = world.build({ a: 1, b: 1 });
    restart(world, configure(world, a1, b1, { protocol, remotePrefix: 'up/' }));
    world.converge();
    const subscriber = world.subscriber(b1, '#', 1);
    world.publish(a1, 'x', '1');
    world.run(5000);
    t.deepEqual(told(subscriber.received), ['x=1']);
    t.regex([...a1.status().problems, ...b1.lines].join(), /this same network|remove protocol/);
  });
}

test('two networks that bridge to each other, with prefixes that would grow, get nothing of their own back', (t) => {
  const world = simulate(t);
  const [a1, z1] = ['a', 'z'].map((name) => world.host(`${name}1`, name, { manager: null, local: ['plc'] }));
  configure(world, a1, z1, { in: [], remotePrefix: 'a/' }).start();
  configure(world, z1, a1, { localPrefix: 'pulled/', name: 'pull', out: [], url: 'mqtt://a' });
  configure(world, z1, a1, { in: [], remotePrefix: 'z/', url: 'mqtt://a' }).start();
  for (const host of [a1, z1]) untilConnected(world, host);
  const [here, there] = [a1, z1].map((host) => world.subscriber(host, '#', 1));
  world.publish(a1, 'x', '1', 1, { retain: true });
  world.publish(a1, 'plc', 'stays');
  world.run(500);
  world.publish(z1, 'y', '2');
  world.run(3000);
  t.deepEqual(told(here.received), ['x=1', 'plc=stays', 'z/y=2']);
  t.deepEqual(told(there.received).sort(), ['a/x=1', 'pulled/x=1', 'y=2']);
});

const STATE = '$SYS/broker/connection/old/state';

/** A client that does what Mosquitto's bridge does on each connection, with so many copies of its retained messages. */
function visit(world, host, retained, copies) {
  const will = { topic: STATE, payload: '0', qos: 1, retain: true };
  const bridge = world.arrive(host, { id: 'old', persistent: true, version: 4, will });
  bridge.on('message', ({ topic, payload }) => retained.set(topic, String(payload)));
  bridge.on('connected', () => {
    bridge.publish(STATE, '1', 1, { retain: true });
    bridge.subscribe('#', 1);
    for (let copy = 0; copy < copies; copy++) {
      for (const [topic, payload] of retained) bridge.publish(topic, payload, 1, { retain: true });
    }
  });
  return bridge;
}

test('the replays of a bridge that comes in are not published again, and do not undo what it has missed', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 }, { local: ['plc'] });
  const subscriber = world.subscriber(a1, '#', 1);
  const state = world.subscriber(a1, STATE, 0);
  world.publish(a1, 'ours', '1', 1, { retain: true });
  world.publish(a1, 'plc', 'stays', 1, { retain: true });
  const retained = new Map([['theirs', 'a']]);
  const bridge = visit(world, a1, retained, 3);
  world.run(20_000);

  bridge.absent = true;
  bridge.drop();
  world.run(100);
  world.publish(a1, 'ours', '2', 1, { retain: true });
  bridge.absent = false;
  world.run(2000);
  for (let count = 0; count < 2; count++) bridge.publish('theirs', 'a', 1, { retain: true });
  world.run(100);
  t.deepEqual(subscriber.payloads, ['1', 'stays', 'a', '2', 'a', 'a']);
  t.deepEqual(Object.fromEntries(retained), { ours: '2', theirs: 'a' });
  t.deepEqual([state.payloads, a1.counters.denied], [['1', '0', '1'], 0]);
});

test('a bridge that comes in is told of a deletion that it has missed', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  for (const topic of ['deleted', 'unseen']) world.publish(a1, topic, '1', 1, { retain: true });
  world.publish(a1, 'unseen', '', 1, { retain: true });
  const retained = new Map();
  const bridge = visit(world, a1, retained, 1);
  world.run(2000);
  Object.assign(bridge, { absent: true }).drop();
  world.run(100);
  world.publish(a1, 'deleted', '', 0, { retain: true });
  bridge.absent = false;
  world.run(2000);
  t.deepEqual([Object.fromEntries(retained), world.retainedAt(a1)], [{ deleted: '' }, []]);
});

test('a client cannot join the group that stands for a bridge', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const a1 = startBridged(world, 'a1', remote);
  const share = bridgeShareOf(addressOf('a', 'cloud', a1.bridges[0]), '#');
  const intruder = world.subscriber(a1, share, 1);
  publishAll(world, a1, 'x', ['1', '2']);
  world.run(100);
  t.deepEqual([intruder.payloads, remote.payloads], [[], ['1', '2']]);
});

test('no client reports the state of another', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const state = world.subscriber(a1, STATE, 0);
  const will = { topic: '$SYS/broker/connection/other/state', payload: '0' };
  world.client(a1, { id: 'other', will }).publish(STATE, '1');
  world.run(100);
  t.deepEqual([state.payloads, a1.counters.denied], [[], 1]);
});
