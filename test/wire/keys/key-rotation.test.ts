import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import test from 'ava';
import { NetworkKey } from '../../../wire/keys/key.ts';
import { describeKeys } from '../../../wire/keys/keyring.ts';
import { SecureStreams } from '../../../wire/keys/secure-streams.ts';
import { mqttClient } from '../../support/mqtt.ts';
import { runBroker, runManager } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { keyFileOf, keyringOf } from './keyrings.ts';

const twoKeys = () => [NetworkKey.generate(), NetworkKey.generate()];

async function serve(t, keys) {
  const accepted = [];
  const streams = new SecureStreams(keys, () => {});
  const listening = await streams.listen({ host: '127.0.0.1', port: 0 }, {}, (stream) => accepted.push(stream));
  t.teardown(() => listening.close());
  return { ...listening.endpoint, accepted };
}

/** Gives the stream, or why there is none. */
function dial(keys, { host, port }) {
  return new Promise((resolve) => {
    new SecureStreams(keys, () => {}).dial(`${host}:${port}`, {
      connected: (stream) => resolve(stream.resume()),
      failed: resolve,
    });
  });
}

test('a host that has only the old key can call and be called while that key is accepted', async (t) => {
  const [old, fresh] = twoKeys();
  const [home, away] = [keyringOf(t, fresh, old), keyringOf(t, old)];
  t.false((await dial(away, await serve(t, home))).destroyed);
  t.false((await dial(home, await serve(t, away))).destroyed);
  home.hold(fresh);
  t.is(await dial(away, await serve(t, home)), 'it has another network key');
  t.is(await dial(home, await serve(t, away)), 'it has another network key');
});

test('removing a key ends the links that were made with it, in both directions, and no others', async (t) => {
  const [old, fresh] = twoKeys();
  const home = keyringOf(t, fresh, old);
  const server = await serve(t, home);
  const kept = await dial(keyringOf(t, fresh), server);
  const ended = [await dial(keyringOf(t, old), server), await dial(home, await serve(t, keyringOf(t, old)))];
  await until(() => server.accepted.length === 2, 'both calls');
  home.hold(fresh);
  await until(() => ended.every(({ destroyed }) => destroyed), 'the old links to end');
  kept.write('still here');
  t.is(String(await once(server.accepted[0], 'data')), 'still here');
});

test('a TLS session that began under a removed key cannot be resumed', async (t) => {
  const [old, fresh] = twoKeys();
  const home = keyringOf(t, fresh, old);
  const { host, port, accepted } = await serve(t, home);
  const [session] = await once(await dial(keyringOf(t, old), { host, port }), 'session');
  home.hold(fresh);
  const again = connect({ host, port, session, rejectUnauthorized: false }).on('error', () => {});
  await until(() => again.resume().destroyed, 'the refusal');
  t.is(accepted.length, 1);
});

test('two clusters change their key under traffic with no loss or election, and the old key is shut out', async (t) => {
  const [old, fresh] = twoKeys();
  const group = `239.255.77.79:${20_000 + (process.pid % 10_000)}`;
  async function start(run, settings, ...keys) {
    const { file, write } = keyFileOf(t, ...keys);
    return Object.assign(await run(t, { ...settings, keyFile: file }), { write });
  }
  const broker = (name, ...keys) => start(runBroker, { name, cluster: name[0], group }, ...keys);
  async function give(programs, ...keys) {
    const line = describeKeys(keys.map((key) => new NetworkKey(key).fingerprint));
    for (const { write } of programs) write(...keys);
    await until(() => programs.every(({ lines }) => lines.includes(line)), line);
  }
  const sees = (brokers, clusters) =>
    until(() => brokers.every((one) => String(one.status().clusters) === clusters), `clusters ${clusters}`, 30_000);

  const manager = await start(runManager, {}, old);
  const a1 = await broker('a1', old);
  const [a2, b1, stale] = await Promise.all(['a2', 'b1', 'c1'].map((name) => broker(name, old)));
  const b2 = await broker('b2', old);
  const brokers = [a1, a2, b1, b2];
  await sees(brokers, 'a,b,c');
  const places = () =>
    brokers.map((one) => one.status()).map(({ id, role, members, parent }) => ({ id, role, members, parent }));
  const before = places();
  const linesBefore = brokers.map(({ lines }) => lines.length);

  const clients = await Promise.all([a2, b2].map(({ mqtt }) => mqttClient(t, mqtt)));
  await Promise.all(clients.map((client, index) => client.subscribeAsync(`to/${index}`, { qos: 1 })));
  const sent = [];
  let publishing = true;
  t.teardown(() => {
    publishing = false;
  });
  const traffic = (async () => {
    while (publishing) {
      const number = String(sent.length);
      sent.push(number);
      await Promise.all(clients.map((client, index) => client.publishAsync(`to/${1 - index}`, number, { qos: 1 })));
      await sleep(2);
    }
  })();

  // Half of the hosts at a time, so that both clusters and the link between them pass through every mixed state.
  for (const keys of [[old, fresh], [fresh, old], [fresh]]) {
    await give([a1, b2], ...keys);
    await give([manager, a2, b1], ...keys);
  }
  await sees(brokers, 'a,b');
  await sees([stale], 'c');
  publishing = false;
  await traffic;
  await until(() => clients.every(({ received }) => received.length >= sent.length), 'every message');
  for (const { received } of clients)
    t.deepEqual(
      received.map(({ payload }) => String(payload)),
      sent,
    );
  t.deepEqual(places(), before);
  const news = brokers.flatMap(({ lines }, index) => lines.slice(linesBefore[index]));
  t.deepEqual(
    news.filter((line) => !/ key|cluster c\b/.test(line)),
    [],
  );
  t.true(a2.lines.some((line) => line.startsWith(`127.0.0.1 uses key ${new NetworkKey(fresh).fingerprint}`)));
  const registered = () => manager.status().clusters.filter(({ connected }) => connected);
  await until(() => String(registered().map(({ name }) => name)) === 'a,b', 'the manager to have a and b alone');

  const [intruder, newcomer] = await Promise.all([broker('a3', old), broker('d1', fresh)]);
  t.deepEqual(intruder.status().members, ['a3']);
  t.deepEqual(a1.status().members, ['a1', 'a2']);
  await intruder.stop();

  // The newcomer finds the manager by its new fingerprint. The site that missed it all needs only the file.
  await give([stale], fresh);
  await sees([...brokers, stale, newcomer], 'a,b,c,d');
});
