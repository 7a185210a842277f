import { once } from 'node:events';
import test from 'ava';
import packets from 'mqtt-packet';
import { runBroker } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { bareListeners, CONNECT, openWebSocket } from './clients.ts';

const MIB = 2 ** 20;
const total = (buffers) => buffers.reduce((sum, { length }) => sum + length, 0);

/** Both ends of a WebSocket, and what the broker's end has `read`. */
async function pair(t, settings = {}) {
  const { ws, arrivals, lines } = await bareListeners(t, { wsPort: 0, ...settings });
  const client = await openWebSocket(t, ws);
  const [{ stream }] = arrivals;
  const read = [];
  stream.on('data', (bytes) => read.push(bytes));
  return { client, stream, read, lines };
}

test('packets may be split over frames or packed into one [MQTT-6.0.0-2]', async (t) => {
  const client = await openWebSocket(t, (await runBroker(t, { wsPort: 0 })).ws);
  const answers = [];
  const parser = packets.parser().on('packet', ({ cmd }) => answers.push(cmd));
  client.on('message', (bytes) => parser.parse(bytes));
  for (const byte of CONNECT) client.send(Buffer.of(byte));
  const ping = packets.generate({ cmd: 'pingreq' });
  client.send(Buffer.concat([ping, ping, ping.subarray(0, 1)]), { fin: false });
  client.send(Buffer.alloc(0));
  client.send(ping.subarray(1));
  await until(() => answers.length === 4, 'the answers');
  t.deepEqual(answers, ['connack', 'pingresp', 'pingresp', 'pingresp']);
});

test('a text frame closes the connection, and nothing after it is read [MQTT-6.0.0-1]', async (t) => {
  const { client, read, lines } = await pair(t);
  client.send('text');
  client.send(CONNECT);
  t.is(await client.closed, 1003);
  t.deepEqual(read, []);
  t.regex(lines[0], /from 127\.0\.0\.1: it sent text/);
});

test('any path will do, the subprotocol is MQTT, and nothing is compressed [MQTT-6.0.0-3] [MQTT-6.0.0-4]', async (t) => {
  const { ws } = await bareListeners(t, { wsPort: 0 });
  const open = (protocols, path) => openWebSocket(t, ws, { protocols, path, perMessageDeflate: true });
  t.like(await open(['chat', 'mqttv3.1', 'mqtt'], '/mqtt'), { protocol: 'mqtt', extensions: '' });
  t.like(await open(['mqttv3.1'], '/a/b?c'), { protocol: 'mqttv3.1' });
  t.like(await open([], '/'), { protocol: '' });
  await t.throwsAsync(open(['chat'], '/'), { message: /400/ });
});

test('a message that is too large is refused by its header alone', async (t) => {
  const { client, stream } = await pair(t, { maxPacketBytes: 1024 });
  const closed = once(stream, 'close');
  client._socket.write(Buffer.from([0x82, 0xff, 0, 0, 0, 0, 0, 0x20, 0, 0, 1, 2, 3, 4]));
  t.is(await client.closed, 1009);
  await closed;
});

test('a large message is not taken in until the door has answered', async (t) => {
  const { client, stream, read } = await pair(t);
  client.send(Buffer.alloc(8 * MIB));
  await until(() => stream.socket.isPaused() && stream.socket.bytesRead > 2 * MIB, 'reading to stop');
  t.true(stream.socket.bytesRead < 3 * MIB);
  stream.write(Buffer.of(0));
  await until(() => total(read) === 8 * MIB, 'the message');
});

test('a client that does not read shows as a backlog, and ending sends all of it', async (t) => {
  const { client, stream } = await pair(t);
  const fill = () => {
    client.pause();
    for (let count = 0; count < 32; count++) stream.write(Buffer.alloc(MIB));
    t.false(stream.write(Buffer.alloc(0)));
    t.true(stream.writableLength > MIB);
  };
  fill();
  client.resume();
  await once(stream, 'drain');
  t.is(stream.writableLength, 0);
  fill();
  stream.end();
  client.resume();
  t.is(await client.closed, 1000);
  t.is(total(client.received), 64 * MIB);
});

test('a paused stream reads nothing, also while it writes, and loses nothing', async (t) => {
  const { client, stream, read } = await pair(t);
  stream.pause();
  for (let count = 0; count < 32; count++) client.send(Buffer.alloc(MIB / 2));
  stream.write(Buffer.of(0));
  await until(() => client.received.length === 1 && stream.socket.readableLength > 0, 'bytes to wait');
  t.deepEqual(read, []);
  stream.resume();
  await until(() => total(read) === 16 * MIB, 'all of the bytes');
});
