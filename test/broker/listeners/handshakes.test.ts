import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import test from 'ava';
import { Handshakes } from '../../../broker/listeners/handshakes.ts';
import { makeCertificates } from '../../support/certificates.ts';
import { sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { loopbackServer, pem } from './clients.ts';

async function open(t, server, socket, event = 'connection') {
  t.teardown(() => socket.destroy());
  socket.on('error', () => {}).resume();
  await once(server, event);
  return socket;
}

test('a socket that dribbles and never finishes is closed at the deadline', async (t) => {
  const handshakes = new Handshakes({ deadlineMs: 100, most: 10 });
  const server = createServer((socket) => handshakes.begin(socket.on('error', () => {}).resume()));
  const socket = await open(t, server, connect(await loopbackServer(t, server)));
  await until(() => socket.destroyed || !socket.write('x'), 'the close');
  t.true(socket.destroyed);
});

test('the oldest unfinished handshake makes room for a new one, and a finished one is left alone', async (t) => {
  const { ca, cert, key } = makeCertificates(sandbox(t).directory);
  const handshakes = new Handshakes({ deadlineMs: 60_000, most: 2 });
  const server = createTlsServer(pem({ cert, key }), (socket) => handshakes.finish(socket.pipe(socket)));
  server.prependListener('connection', (socket) => handshakes.begin(socket));
  const endpoint = await loopbackServer(t, server);

  const finished = await open(t, server, connectTls({ ...endpoint, ...pem({ ca }) }), 'secureConnection');
  const idle = [];
  for (let count = 0; count < 3; count++) idle.push(await open(t, server, connect(endpoint)));
  await until(() => idle[0].destroyed, 'the oldest to close');
  finished.write('echo');
  await once(finished, 'data');
  t.false(idle[1].destroyed || idle[2].destroyed);
});
