import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import test from 'ava';
import packets from 'mqtt-packet';
import { makeCertificates } from '../../support/certificates.ts';
import { RawClient } from '../../support/mqtt.ts';
import { runBroker, sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { clientOn, pem } from './clients.ts';

test('a message crosses between all four listeners, and the ready line names them', async (t) => {
  const { ca, cert, key } = makeCertificates(sandbox(t).directory);
  const broker = await runBroker(t, { mqttsPort: 0, wsPort: 0, wssPort: 0, tlsCert: cert, tlsKey: key });
  const protocols = ['mqtt', 'mqtts', 'ws', 'wss'];
  const clients = await Promise.all(protocols.map((protocol) => clientOn(t, broker, protocol, pem({ ca }))));
  await Promise.all(clients.map((client) => client.subscribeAsync('t', { qos: 1 })));
  const payload = randomBytes(3 * 2 ** 20);
  await Promise.all(clients.map((client) => client.publishAsync('t', payload, { qos: 1 })));
  await until(() => clients.every(({ received }) => received.length === 4), 'the messages');
  t.true(clients.every(({ received }) => received.every((bytes) => payload.equals(bytes))));

  const ready = broker.lines.find((line) => line.startsWith('ready'));
  for (const protocol of protocols) t.true(ready.includes(`127.0.0.1:${broker[protocol].port},`));
});

test('only the plain listener is open unless others are asked for', async (t) => {
  const { mqtts, ws, wss } = await runBroker(t);
  t.deepEqual([mqtts, ws, wss], [undefined, undefined, undefined]);
});

test('a form post to the MQTT or WebSocket port publishes nothing [MQTT-3.1.0-1]', async (t) => {
  const broker = await runBroker(t, { wsPort: 0 });
  const watcher = await RawClient.open(t, broker.mqtt, {});
  await watcher.subscribe('t', 0);
  const body = Buffer.concat([
    packets.generate({ cmd: 'connect', clientId: 'page' }),
    packets.generate({ cmd: 'publish', topic: 't', payload: 'x'.repeat(100) }),
  ]);
  const head = (path) => `POST /${path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length}\r\n\r\n`;
  // Read as MQTT, "PO" begins a packet of 81 bytes, and a page can pad its request so that the body comes next.
  const aligned = head('a'.repeat(81 - head('').length));
  for (const endpoint of [broker.mqtt, broker.ws]) {
    for (const request of [head(''), aligned]) {
      const { socket } = await RawClient.open(t, endpoint);
      socket.removeAllListeners('data').resume();
      socket.write(Buffer.concat([Buffer.from(request), body]));
      await once(socket, 'close');
    }
  }
  t.deepEqual(await watcher.rest(), []);
  t.like(broker.status(), { clients: 1, counters: { published: 0 } });
});
