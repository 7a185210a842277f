// Runs inside a namespace. A socket stays in the namespace where it was made, so this process connects and hands
// the socket to the test, which can then be a client on every host at once, with one clock.
import { connect } from 'node:net';

const TIMEOUT_MS = 3000;

process.on('message', ({ id, host, port }) => {
  const socket = connect({ host, port, timeout: TIMEOUT_MS });
  socket.once('connect', () => process.send({ id }, socket.setTimeout(0)));
  socket.once('timeout', () => socket.destroy(new Error('ETIMEDOUT')));
  socket.once('error', (error) => process.send({ id, failure: error.code ?? error.message }));
});
