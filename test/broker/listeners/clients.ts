import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import mqtt from 'mqtt';
import packets from 'mqtt-packet';
import WebSocket from 'ws';
import { openListeners } from '../../../broker/listeners/listeners.ts';
import { brokerSettings } from '../../../broker/settings.ts';
import { Teardown } from '../../../wire/program/teardown.ts';

export const CONNECT = packets.generate({ cmd: 'connect', clientId: 'c', protocolVersion: 4 });

/** `{ ca, cert, key }` as paths become the options of a TLS client. */
export function pem(files) {
  return Object.fromEntries(Object.entries(files).map(([option, file]) => [option, readFileSync(file)]));
}

/** A client of the `mqtt` package on one of a broker's listeners. It notes the payloads that it receives. */
export async function clientOn(t, broker, protocol, options = {}) {
  const client = await mqtt.connectAsync({ ...broker[protocol], protocol, reconnectPeriod: 0, ...options });
  t.teardown(() => client.endAsync(true));
  client.received = [];
  return client.on('message', (_topic, payload) => client.received.push(payload)).on('error', () => {});
}

/** Listeners with no broker behind them. `arrivals` has what they would hand to its door. */
export async function bareListeners(t, settings) {
  const teardown = new Teardown();
  t.teardown(() => teardown.run());
  const [arrivals, lines] = [[], []];
  const log = (line) => lines.push(line);
  const { endpoints, reload } = await openListeners(
    brokerSettings.parse({ mqttPort: 0, ...settings }),
    { debug() {}, info: log, warn: log, error: log },
    teardown,
    (stream, visitor) => arrivals.push({ stream, visitor }),
  );
  return { ...endpoints, reload, arrivals, lines };
}

/** An open WebSocket, with the bytes that it has `received` and a promise of its closing code. */
export async function openWebSocket(t, { host, port }, { protocols = 'mqtt', path = '/', ...options } = {}) {
  const webSocket = new WebSocket(`${options.ca ? 'wss' : 'ws'}://${host}:${port}${path}`, protocols, options);
  t.teardown(() => webSocket.terminate());
  webSocket.received = [];
  webSocket.closed = new Promise((resolve) => webSocket.on('close', resolve));
  webSocket.on('message', (bytes) => webSocket.received.push(bytes)).on('error', () => {});
  await once(webSocket, 'open');
  return webSocket;
}

export async function loopbackServer(t, server = createServer()) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  return { host: '127.0.0.1', port: server.address().port };
}
