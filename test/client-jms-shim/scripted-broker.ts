import { once } from 'node:events';
import { createServer } from 'node:net';
import { generate, parser } from 'mqtt-packet';
import { LOOPBACK } from '../../wire/address.ts';
import { until } from '../support/wait.ts';

const MQTT_5 = { protocolVersion: 5 };

/** A broker that answers CONNECT and nothing else, so a test decides what is acknowledged, refused or left waiting. */
export async function scriptedBroker(t, connack = {}) {
  const packets = [];
  const sockets = [];
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.push(socket);
    const reader = parser(MQTT_5).on('packet', (packet) => {
      packets.push(packet);
      if (packet.cmd === 'connect' && broker.connack) broker.send({ cmd: 'connack', reasonCode: 0, ...broker.connack });
    });
    socket.on('data', (bytes) => reader.parse(bytes)).on('error', () => {});
  }).listen(0, LOOPBACK);
  await once(server, 'listening');
  t.teardown(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });

  const broker = {
    url: `mqtt://${LOOPBACK}:${server.address().port}`,
    /** With `null`, CONNECT is not answered either. */
    connack,
    send: (packet) => sockets.at(-1).write(generate(packet, MQTT_5)),
    cut: () => sockets.at(-1).destroy(),
    received: (cmd) => packets.filter((packet) => packet.cmd === cmd),
    /** Waits for a packet of one kind, counting from 1 over all connections. */
    async nth(cmd, count) {
      await until(() => broker.received(cmd).length >= count, `${cmd} number ${count}`);
      return broker.received(cmd)[count - 1];
    },
    async answerSubscribe(count, code = 1) {
      const { messageId } = await broker.nth('subscribe', count);
      broker.send({ cmd: 'suback', messageId, granted: [code] });
    },
    async answerPublish(count, reasonCode = 0) {
      const { messageId } = await broker.nth('publish', count);
      broker.send({ cmd: 'puback', messageId, reasonCode });
    },
    /** A round trip, after which each side has read all that the other wrote before it. */
    async sync(session) {
      const count = broker.received('subscribe').length + 1;
      await Promise.all([session.createConsumer(`sync/${count}`), broker.answerSubscribe(count)]);
    },
  };
  return broker;
}
