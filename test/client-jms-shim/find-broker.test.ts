import { once } from 'node:events';
import { createServer } from 'node:net';
import test from 'ava';
import { nanoid } from 'nanoid';
import { ConnectionError, connect, findBroker, NoBrokerError } from '../../client-jms-shim/index.ts';
import { advertise, MQTT_SERVICE } from '../../wire/discovery/discovery.ts';
import { LOOPBACK } from '../../wire/net/address.ts';
import { runBroker } from '../support/running.ts';

// Other brokers may be advertising on loopback, so a test that needs a certain one names a cluster of its own.
const loopbackOnly = { interfaces: [], timeoutMs: 10_000 };

function advertiseCluster(t, port) {
  const cluster = `test-${nanoid()}`;
  const service = { name: 'a1', host: LOOPBACK, port, txt: { cluster, broker: 'a1' } };
  const advertised = advertise(MQTT_SERVICE, service, (error) => t.fail(error.message));
  t.teardown(() => advertised.close());
  return cluster;
}

async function closedPort() {
  const server = createServer().listen(0, LOOPBACK);
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

test("the broker on this host's usual port comes before any that is advertised", async (t) => {
  const [usual, advertised] = await Promise.all([runBroker(t), runBroker(t)]);
  advertiseCluster(t, advertised.mqtt.port);
  t.deepEqual(await findBroker({ ...loopbackOnly, localPort: usual.mqtt.port }), usual.mqtt);
});

test('with nothing on the usual port, a broker that is advertised on loopback is found', async (t) => {
  advertiseCluster(t, (await runBroker(t)).mqtt.port);
  const localPort = await closedPort();
  const found = await findBroker({ ...loopbackOnly, localPort });
  t.is(found.host, LOOPBACK);
  t.not(found.port, localPort);
});

test('a connection without an address goes to a broker of the cluster that it asks for', async (t) => {
  const [wanted, other] = await Promise.all([runBroker(t), runBroker(t)]);
  advertiseCluster(t, other.mqtt.port);
  const cluster = advertiseCluster(t, wanted.mqtt.port);
  await using connection = await connect({ discovery: { ...loopbackOnly, cluster, localPort: other.mqtt.port } });
  t.deepEqual(connection.broker, wanted.mqtt);
});

test('a search that finds nothing says where it looked and what to do', async (t) => {
  await t.throwsAsync(findBroker({ cluster: nanoid(), interfaces: ['127.0.0.2'], timeoutMs: 200 }), {
    instanceOf: NoBrokerError,
    message: /answers by mDNS on 127\.0\.0\.1, 127\.0\.0\.2: start one with "skerry broker"/,
  });
});

test('a search can be aborted', async (t) => {
  const controller = new AbortController();
  const search = findBroker({ ...loopbackOnly, cluster: nanoid(), signal: controller.signal });
  controller.abort(new Error('enough'));
  await t.throwsAsync(search, { message: 'enough' });
});

test('an address where nothing listens is named, and no other broker is tried', async (t) => {
  await t.throwsAsync(connect(`${LOOPBACK}:${await closedPort()}`), {
    instanceOf: ConnectionError,
    message: /cannot connect to the broker at 127\.0\.0\.1:\d+ \(ECONNREFUSED/,
  });
});
