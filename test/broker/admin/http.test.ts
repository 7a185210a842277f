import { once } from 'node:events';
import { createServer } from 'node:net';
import test from 'ava';
import { hashPassword } from '../../../broker/access/hashes.ts';
import { passFile, readPass } from '../../../wire/http/operator.ts';
import { mqttClient } from '../../support/mqtt.ts';
import { runBroker, runManager } from '../../support/running.ts';
import { until } from '../../support/wait.ts';

const OPERATOR = Symbol('the operator');
const VIEWS = ['/api/network', '/api/fan-out?topic=x', '/api/clients', '/api/tables?table=groups', '/api/lanes'];

function get({ http, data }, path, login = undefined, signal = undefined) {
  const authorization =
    login === OPERATOR ? `Bearer ${readPass(passFile(data)).token}` : `Basic ${btoa(`${login}:secret`)}`;
  const headers = login ? { authorization } : {};
  return fetch(`http://127.0.0.1:${http.port}${path}`, { headers, signal });
}

const read = async (...args) => (await get(...args)).json();
const codes = (server, paths, login) => Promise.all(paths.map(async (path) => (await get(server, path, login)).status));

async function changeUsers(broker, change) {
  const headers = {
    authorization: `Bearer ${readPass(passFile(broker.data)).token}`,
    'content-type': 'application/json',
  };
  const response = await fetch(`http://127.0.0.1:${broker.http.port}/api/access`, {
    method: 'POST',
    headers,
    body: JSON.stringify(change),
  });
  if (!response.ok) throw new Error(await response.text());
}

/** Gives the list that the sightings are added to, with the word "ended" after the last. */
async function watch(t, broker, filter, login = undefined) {
  const stop = new AbortController();
  const { body } = await get(broker, `/api/watch?${new URLSearchParams({ filter })}`, login, stop.signal);
  const seen = Object.assign([], { stop: () => stop.abort() });
  t.teardown(seen.stop);
  (async () => {
    let rest = '';
    for await (const text of body.pipeThrough(new TextDecoderStream())) {
      const events = (rest + text).split('\n\n');
      rest = events.pop();
      seen.push(...events.map((event) => JSON.parse(event.slice('data: '.length))));
    }
    seen.push('ended');
  })().catch(() => {});
  return seen;
}

async function twoSites(t) {
  const manager = await runManager(t);
  const a1 = await runBroker(t, { cluster: 'a', name: 'a1', manager: manager.address });
  const b1 = await runBroker(t, { cluster: 'b', name: 'b1', manager: manager.address });
  await until(() => [a1, b1].every((broker) => broker.status().clusters.length === 2), 'the sites to meet');
  return { manager, a1, b1 };
}

test('clients and the three tables are searched, and a long answer is cut and counted', async (t) => {
  const { manager, a1, b1 } = await twoSites(t);
  const a2 = await runBroker(t, { cluster: 'a', name: 'a2' });
  await (await mqttClient(t, a2.mqtt)).subscribeAsync('$share/crew/jobs', { qos: 1 });
  const pump = await mqttClient(t, a1.mqtt, { clientId: '<b>Pump', clean: false, protocolVersion: 4 });
  await pump.subscribeAsync('pump/#', { qos: 2 });
  await (await mqttClient(t, b1.mqtt)).subscribeAsync(Array.from({ length: 5000 }, (_, index) => `meter/${index}`));

  const client = { id: '<b>Pump', address: '127.0.0.1', connected: true, persistent: true, subscriptions: 1 };
  t.like(await read(a1, '/api/clients?search=pUMP'), { total: 1, rows: [client] });
  t.deepEqual(await read(a1, '/api/clients?search=valve'), { total: 0, rows: [] });
  const table = async (server, query) => (await read(server, `/api/tables?table=${query}`)).rows;
  t.deepEqual(await table(a1, 'brokers'), [{ owner: 'a2', filter: '$share/crew/jobs', qos: 1, present: true }]);
  t.deepEqual(await table(a1, 'groups&search=4999'), [{ owner: 'b', filter: 'meter/4999', qos: 0, present: true }]);
  const { rows, total } = await read(manager, '/api/tables?table=clients&via=b');
  t.deepEqual([rows.length, total], [200, 5000]);
  await pump.endAsync();
  await until(async () => !(await table(a1, 'clients'))[0].present, 'the client to be away');
  t.deepEqual(
    await codes(manager, ['/api/tables?table=users', '/api/fan-out?topic=%23', '/api/watch']),
    [409, 409, 404],
  );
});

test('the live view shows retained and new messages of other sites, samples a flood, and leaves nothing behind', async (t) => {
  const { a1, b1 } = await twoSites(t);
  const publisher = await mqttClient(t, b1.mqtt);
  await publisher.publishAsync('plant/state', 'on\n\ndata: "forged"', { qos: 1, retain: true });
  const seen = await watch(t, a1, 'plant/#');
  await until(() => seen.length === 1, 'the retained message');
  await publisher.publishAsync('plant/log', 'x'.repeat(5000), { qos: 1 });
  await until(() => seen.length === 2, 'the new message');
  t.like(seen, [
    { topic: 'plant/state', retained: true, text: 'on\n\ndata: "forged"' },
    { topic: 'plant/log', retained: false, bytes: 5000, text: 'x'.repeat(1024) },
  ]);

  for (let count = 0; count < 2000; count++) publisher.publish('plant/flood', '');
  publisher.publish('plant/end', 'last');
  await until(() => seen.at(-1).text === 'last', 'the end of the flood');
  t.true(seen.length < 500);
  t.is(
    seen.reduce((sum, { skipped }) => sum + 1 + skipped, 0),
    2003,
  );
  seen.stop();
  await until(async () => (await read(b1, '/api/tables?table=groups')).total === 0, 'its interest to end');
  t.is((await read(a1, '/api/clients')).total, 0);
  t.deepEqual(
    await codes(a1, ['/api/watch', '/api/watch?filter=a%23', '/api/watch?filter=$share/g/x']),
    [409, 409, 409],
  );
});

test('with users, a broker and the manager show their data to administrators alone', async (t) => {
  const { manager, a1 } = await twoSites(t);
  const anonymous = await watch(t, a1, 'x');
  const hash = await hashPassword(Buffer.from('secret'));
  for (const name of ['root', 'alice'])
    await changeUsers(a1, { action: 'add-user', name, hash, admin: name === 'root' });
  await until(() => anonymous[0] === 'ended', 'the anonymous view to end');
  const all = (code) => VIEWS.map(() => code);
  for (const [server, paths] of [
    [a1, VIEWS],
    [manager, VIEWS.map((path) => `${path}${path.includes('?') ? '&' : '?'}via=a`)],
  ]) {
    t.deepEqual(await codes(server, paths), all(401));
    t.deepEqual(await codes(server, paths, 'alice'), all(403));
    t.deepEqual(await codes(server, paths, 'root'), all(200));
    t.regex((await get(server, paths[0], 'mallory')).headers.get('www-authenticate'), /^Basic/);
    t.regex((await get(server, '/')).headers.get('content-security-policy'), /default-src 'self'/);
  }
  t.deepEqual(await codes(a1, ['/api/watch?filter=x', '/metrics/network'], 'alice'), [403, 200]);
  const seen = await watch(t, a1, 'x', 'root');
  await changeUsers(a1, { action: 'add-user', name: 'root', admin: false });
  await until(() => seen[0] === 'ended', 'the view to end with the right');
});

test('the manager shows the network through a representative, and its registry while none is connected', async (t) => {
  const { manager, a1, b1 } = await twoSites(t);
  const network = await read(manager, '/api/network?via=b');
  t.like(network, { program: 'manager', viewer: { broker: 'b1' }, clusters: [{ name: 'a' }, { name: 'b' }] });
  t.is(network.links.length, 2);
  t.deepEqual(await codes(manager, ['/api/clients?via=c', '/api/network?via=c']), [503, 200]);
  await Promise.all([a1.stop(), b1.stop()]);
  await until(async () => (await read(manager, '/api/network')).viewer === null, 'the links to end');
  t.true((await read(manager, '/api/network')).clusters.every(({ reachable }) => !reachable));
  t.deepEqual(await codes(manager, ['/api/clients']), [503]);
});

test('the live view keeps to the rules of its user, and shows the operator all', async (t) => {
  const broker = await runBroker(t);
  await changeUsers(broker, {
    action: 'add-user',
    name: 'root',
    hash: await hashPassword(Buffer.from('secret')),
    admin: true,
  });
  for (const [subject, right, filter] of [
    ['everybody', 'write', '#'],
    ['user root', 'read', '$SYS/broker/name'],
  ]) {
    await changeUsers(broker, { action: 'add-rule', subject, rule: { right, filter } });
  }
  t.deepEqual(await codes(broker, ['/api/watch?filter=secret'], 'root'), [403]);
  const [own, all] = [await watch(t, broker, '$SYS/#', 'root'), await watch(t, broker, 'secret', OPERATOR)];
  const publisher = await mqttClient(t, broker.mqtt, { username: 'root', password: 'secret' });
  await publisher.publishAsync('secret', 'x', { qos: 1 });
  await until(() => own.length > 0 && all.length > 0, 'both views to show something');
  t.deepEqual(
    [...own, ...all].map(({ topic }) => topic),
    ['$SYS/broker/name', 'secret'],
  );
});

test('two members of one name are told apart', async (t) => {
  const [first] = [await runBroker(t, { name: 'pi' }), await runBroker(t, { name: 'pi' })];
  await until(() => first.status().members.length === 2, 'both to be members');
  const { viewer, clusters } = await read(first, '/api/network');
  const names = clusters[0].members.map(({ name }) => name);
  t.true(names[0] === viewer.broker && names[0] !== names[1]);
  const metrics = await (await get(first, '/metrics/network')).text();
  t.is(metrics.match(/^skerry_network_broker_clients\{cluster="test",broker="pi~.{4}"\} 0$/gm).length, 2);
});

test('the manager lets nobody in through a site that has not heard of the users', async (t) => {
  const manager = await runManager(t);
  const silent = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  t.teardown(() => silent.close());
  const unreachable = { manager: manager.address, advertise: [`127.0.0.1:${silent.address().port}`] };
  const connected = async () => (await read(manager, '/api/status')).clusters.filter(({ connected }) => connected);
  const a1 = await runBroker(t, { cluster: 'a', ...unreachable });
  await changeUsers(a1, {
    action: 'add-user',
    name: 'root',
    hash: await hashPassword(Buffer.from('secret')),
    admin: true,
  });
  await until(async () => (await connected()).length === 1, 'a to be the root');
  await runBroker(t, { cluster: 'b', ...unreachable });
  await until(async () => (await connected()).length === 2, 'b to register');
  t.deepEqual(await codes(manager, ['/api/clients?via=b', '/api/network?via=b']), [401, 401]);
  t.deepEqual(await codes(manager, ['/api/clients?via=b'], 'root'), [200]);
});
