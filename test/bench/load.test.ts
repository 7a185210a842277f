import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import test from 'ava';
import packets from 'mqtt-packet';
import { runLoad } from '../../bench/load/load.ts';

const LOAD = { publishers: 1, ahead: 10, warmMs: 0, measureMs: 20 };

/** A broker for one subscriber, which sends what `treat` makes of the third message. */
async function faultyBroker(t, treat) {
  let subscriber: Socket;
  const server = createServer((socket) => {
    const parser = packets.parser().on('packet', (packet) => {
      if (packet.cmd === 'connect') socket.write(packets.generate({ cmd: 'connack', returnCode: 0 }));
      else if (packet.cmd === 'subscribe') {
        subscriber = socket;
        socket.write(packets.generate({ cmd: 'suback', messageId: 1, granted: [0] }));
      } else {
        const sent = packet.payload.readUInt32BE() === 2 ? treat(packet) : [packet];
        for (const one of sent) subscriber.write(packets.generate(one));
      }
    });
    socket.on('data', (bytes) => parser.parse(bytes)).on('error', () => {});
  });
  t.teardown(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { from: server.address().port };
}

for (const [fault, treat, message] of [
  ['lost', () => [], 'message 3 came in the place of 2'],
  ['doubled', (packet) => [packet, packet], 'message 2 came in the place of 3'],
  ['cut', (packet) => [{ ...packet, payload: packet.payload.subarray(0, 9) }], 'message 2 changed its length'],
]) {
  test(`the load generator notices a message that is ${fault}`, async (t) => {
    await t.throwsAsync(runLoad(await faultyBroker(t, treat), LOAD), { message });
  });
}
