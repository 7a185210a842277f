import { randomBytes } from 'node:crypto';
import test from 'ava';
import { SocketWriter } from '../../../broker/data/mqtt/socket-writer.ts';

const RUN_BYTES = 40_000;

/** Passes the end of each buffer, a turn apart, to a client that reads nothing. Gives what waits for it. */
function unsentOf(buffers) {
  const unsent = [];
  const turn = [];
  const stream = {
    writableLength: 1,
    write(bytes) {
      unsent.push(bytes);
      this.writableLength += bytes.length;
    },
  };
  const context = { clock: { defer: (action) => turn.push(action) }, counters: { bytesSent: 0 } };
  const writer = new SocketWriter(context, stream, () => {});
  for (const buffer of buffers) {
    writer.pass(buffer, buffer.length - RUN_BYTES, buffer.length);
    for (const action of turn.splice(0)) action();
  }
  return unsent;
}

test('what waits for a slow client does not keep alive the far larger packets that it came with', (t) => {
  const inputs = Array.from({ length: 4 }, () => randomBytes(2 ** 20));
  const unsent = unsentOf(inputs);
  t.true(Buffer.concat(unsent).equals(Buffer.concat(inputs.map((input) => input.subarray(-RUN_BYTES)))));
  const aliveBytes = unsent.reduce((sum, { buffer }) => sum + buffer.byteLength, 0);
  t.true(aliveBytes < 2 * inputs.length * RUN_BYTES, `${aliveBytes} bytes are alive`);
});

test('slow clients share a long run that is much of its buffer', (t) => {
  const input = randomBytes(2 ** 16);
  t.true(unsentOf([input])[0].buffer === input.buffer);
});
