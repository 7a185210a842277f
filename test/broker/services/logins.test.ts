import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { addRule, addUser, SHA512 } from '../access/fixtures.ts';
import { change, logIn } from '../access/simulated.ts';
import { instance, listsOf, noticesOf, send, senderOf, tryFilter } from './fixtures.ts';

const tryLogin = (world, host, service, id) => tryFilter(world, world.client(host, { id }), `$service/${service}`);
const online = (host, service) => host.broker.router.services.instances(service).map((one) => one.instance);

/** Only a1 has the list. */
function withList(t, services, sizes = { a: 2, b: 1, c: 1 }) {
  const world = simulate(t);
  const hosts = world.build(sizes);
  hosts.a1.kill();
  hosts.a1.situation.services = services.map((listing) => ({ exclusive: false, ...listing }));
  hosts.a1.start();
  world.converge();
  world.run(500);
  return { world, ...hosts };
}

test('what is no login is refused, with the reason', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const client = world.client(a1);
  for (const [code, filters] of [
    [0xa2, ['$service/#', '$service/+', '$service/s/#', '$service/s/+/x']],
    [
      0x8f,
      [
        '$service',
        '$service/',
        '$service/s/a',
        `$service/${'x'.repeat(129)}`,
        '$service/a\nb',
        '$inbox/s',
        '$presence',
        '$presence/s/a',
      ],
    ],
    [0x9e, ['$share/g/$service/s', '$share/g/$presence/s']],
    [1, ['$service/-', '$notices', '$inbox/#', '$services/#', '$presence/#']],
  ]) {
    for (const filter of filters) t.is(tryFilter(world, client, filter).code, code, filter);
  }
  t.regex(tryFilter(world, client, '$service/#').text, /names one service/);
  t.is(tryFilter(world, client, '$service/s', { 'skerry-selector': 'a = 1' }).code, 0x83);
  t.is(tryLogin(world, a1, 's', 'x'.repeat(257)).code, 0x83);
  t.deepEqual(a1.broker.router.services.names, []);
});

test('after SUBACK every broker sends to the instance, also when its login had to wait', (t) => {
  const world = simulate(t);
  const { a2, b2 } = world.build({ a: 2, b: 2 });
  const sender = world.client(a2);
  for (let round = 0; round < 4; round++) {
    const client = instance(world, b2, 's', `i${round}`);
    t.deepEqual(online(a2, 's'), [client.id]);
    t.is(send(world, sender, '$service/s'), 0);
    client.leave();
  }
});

test('a list refuses other names in its cluster, and ties a service to a cluster everywhere', (t) => {
  const { world, a2, b1, c1 } = withList(t, [{ name: 'free' }, { name: 'tied', cluster: 'b' }]);
  const codes = (service) => [a2, b1, c1].map((host) => tryLogin(world, host, service).code);
  t.deepEqual(
    [codes('free'), codes('tied'), codes('other')],
    [
      [1, 1, 1],
      [0x87, 1, 0x87],
      [0x87, 1, 1],
    ],
  );
  t.regex(tryLogin(world, c1, 'tied').text, /ties tied to cluster b/);
  t.regex(tryLogin(world, a2, 'other').text, /not in the list/);
});

test('a listed service that is missing shows as offline', (t) => {
  const { world, b1 } = withList(t, [{ name: 'missing' }]);
  const watcher = world.subscriber(b1, '$presence/#', 0);
  world.run(10);
  t.deepEqual(listsOf(watcher, 'missing'), [[]]);
});

test('an exclusive service refuses a second copy anywhere, and takes a successor at once', (t) => {
  const { world, a2, b1, c1 } = withList(t, [{ name: 'one', exclusive: true }]);
  instance(world, b1, 'one', 'first').absent = true;
  for (const host of [a2, b1, c1]) {
    const { code, text } = tryLogin(world, host, 'one');
    t.deepEqual([code, text], [0x87, 'one is exclusive, and first in cluster b has it: stop one of the two']);
  }
  const again = world.client(b1, { id: 'first' });
  t.is(tryFilter(world, again, '$service/one').code, 1);
  let gone = false;
  again.unsubscribe('$service/one', () => (gone = true));
  world.until(() => gone, 'UNSUBACK');
  t.is(tryLogin(world, c1, 'one').code, 1);
});

test('a service that is listed for two clusters may have one copy in each', (t) => {
  const { world, a1, a2, b1, c1 } = withList(
    t,
    ['a', 'b'].map((cluster) => ({ name: 'each', cluster, exclusive: true })),
  );
  t.deepEqual(
    [a1, b1, a2, b1, c1].map((host) => tryLogin(world, host, 'each').code),
    [1, 1, 0x87, 0x87, 0x87],
  );
});

test('of copies that race, one is let in', (t) => {
  const { world, a2, b1, c1 } = withList(t, [{ name: 'one', exclusive: true }]);
  const codes = [];
  const clients = [a2, b1, c1].map((host) => world.client(host));
  for (const client of clients) client.subscribe('$service/one', 1, ({ granted }) => codes.push(...granted));
  world.run(2000);
  t.deepEqual(codes.sort(), [1, 0x87, 0x87]);
  for (const host of world.brokers) t.is(online(host, 'one').length, 1);
});

for (const persistent of [false, true]) {
  test(`when a partition heals, the later copy is logged out (persistent: ${persistent})`, (t) => {
    const { world, a2, b1 } = withList(t, [{ name: 'one', exclusive: true }]);
    const first = instance(world, a2, 'one', 'first');
    const heal = world.isolate(b1);
    world.until(() => online(b1, 'one').length === 0, 'the cut');
    const second = instance(world, b1, 'one', 'second', { persistent });
    heal();
    world.converge();
    world.run(1000);
    for (const host of world.brokers) t.deepEqual(online(host, 'one'), ['first']);
    t.like(noticesOf(second), [{ type: 'logged-out', service: 'one' }]);
    t.deepEqual([first.farewell, second.farewell], [undefined, persistent ? undefined : 0x98]);
    t.deepEqual(b1.rows('SELECT * FROM clients_table'), []);
  });
}

test('a list that arrives logs out whom it forbids, and one that leaves logs out nobody', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const [listed, stray] = ['listed', 'stray'].map((name) => instance(world, a2, name, name));
  a1.kill();
  a1.situation.services = [{ name: 'listed', exclusive: false }];
  a1.start();
  world.run(3000);
  a1.stop();
  world.run(3000);
  t.deepEqual([noticesOf(listed).length, noticesOf(stray).length, a2.broker.router.services.names], [0, 1, ['listed']]);
});

test('rules cover logging in, sending and presence, and a right that is taken away ends the login', async (t) => {
  const world = simulate(t);
  const { a1, b1 } = world.build({ a: 1, b: 1 });
  for (const name of ['server', 'caller']) change(a1, addUser, name, SHA512);
  change(a1, addRule, 'user server', 'read', '$service/s');
  change(a1, addRule, 'user server', 'write', '$service/-/#');
  change(a1, addRule, 'user caller', 'readwrite', '#');
  change(a1, addRule, 'user caller', 'write', '$service/s/#');
  change(a1, addRule, 'user caller', 'read', '$presence/s');
  world.run(3000);
  const [server, caller] = [await logIn(world, b1, 'server'), await logIn(world, a1, 'caller')];
  const codesOf = ({ packets }, cmd) =>
    packets.filter((packet) => packet.cmd === cmd).map(({ granted, reasonCode }) => granted?.[0] ?? reasonCode);
  for (const filter of ['$service/s', '$service/t', '$presence/s', '$inbox/#']) server.subscribe(filter);
  for (const filter of ['$service/s', '$presence/t', '$presence/+']) caller.subscribe(filter);
  t.deepEqual(
    [codesOf(server, 'suback'), codesOf(caller, 'suback')],
    [
      [1, 0x87, 0x87, 1],
      [0x87, 0x87, 1],
    ],
  );

  for (const topic of ['$service/s', '$service/s/*', '$service/t']) caller.publish(topic);
  server.publish(server.packets.at(-1).properties.responseTopic);
  server.publish('$service/s');
  t.deepEqual(
    [codesOf(caller, 'puback'), codesOf(server, 'puback')],
    [
      [0, 0, 0x87],
      [0, 0x87],
    ],
  );
  t.is(server.topics().length, 2);

  change(a1, addRule, 'user server', 'deny', '$service/s');
  world.run(1000);
  t.deepEqual([server.topics().at(-1), server.closed, online(a1, 's')], ['$notices', true, []]);
  t.deepEqual(caller.topics(), ['$presence/s', '$service/-', '$presence/s']);
});

test('a guest needs no right to get its replies in its inbox', async (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  for (const name of ['server', 'caller']) change(a1, addUser, name, SHA512);
  change(a1, addRule, 'user server', 'readwrite', '$service/#');
  change(a1, addRule, 'user caller', 'write', '$service/s/#');
  const [server, caller] = [await logIn(world, a1, 'server', { clientId: 'one' }), await logIn(world, a1, 'caller')];
  server.subscribe('$service/s');
  caller.subscribe('$inbox/#');
  caller.publish('$service/s');
  server.publish(senderOf(server.packets.at(-1)));
  t.deepEqual(caller.topics(), ['$inbox/-/s/a/one']);
});

test('a list that makes a crowded service exclusive keeps the first, and reads the directory for that one only', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  for (let number = 0; number < 30; number++) instance(world, a1, 's', `i${number}`).absent = true;
  const { services } = a1.broker.router;
  const read = services.instances.bind(services);
  let reads = 0;
  services.instances = (service) => ++reads && read(service);
  const a2 = world.host('a2', 'a');
  a2.situation.services = [{ name: 's', exclusive: true }];
  a2.start();
  world.run(3000);
  t.true(reads < 10, `${reads} reads`);
  t.deepEqual(online(a2, 's'), ['i0']);
});

test('an entry that another broker has already is no news, so a restart there logs out nobody', (t) => {
  const world = simulate(t);
  const { a1, a2, a3, a4 } = world.build({ a: 4 });
  const restart = (host, name) => {
    host.kill();
    host.situation.services = [{ name, exclusive: false }];
    host.start();
    world.run(3000);
  };
  restart(a2, 'rare');
  for (const host of [a3, a4]) restart(host, 'common');
  instance(world, a1, 'rare', 'one');
  a2.stop();
  world.run(1000);
  restart(a3, 'common');
  t.deepEqual(online(a1, 'rare'), ['one']);
});
